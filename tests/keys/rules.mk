# SPDX-License-Identifier: MIT

HOST_TESTS += tests/keys/usage.test
GUEST_TESTS += tests/keys/command.test tests/keys/plain.test
SLOW_GUEST_TESTS += tests/keys/formats.test
