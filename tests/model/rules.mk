# SPDX-License-Identifier: MIT

HOST_TESTS += tests/model/conformance.test tests/model/rekey.test
