# SPDX-License-Identifier: MIT

HOST_TESTS += tests/vm/run.test
GUEST_TESTS += tests/vm/guest.test
