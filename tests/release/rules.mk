# SPDX-License-Identifier: MIT

HOST_TESTS += tests/release/conformance.test tests/release/install.test
