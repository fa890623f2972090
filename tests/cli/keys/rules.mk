# SPDX-License-Identifier: MIT

HOST_TESTS += tests/cli/keys/usage.test
GUEST_TESTS += tests/cli/keys/command.test
SLOW_GUEST_TESTS += tests/cli/keys/formats.test
