# SPDX-License-Identifier: MIT

HOST_TESTS += tests/module/model/rekey.test
