# SPDX-License-Identifier: MIT

HOST_TESTS += tests/cli/usage.test tests/cli/files.test
