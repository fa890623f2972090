# SPDX-License-Identifier: MIT

HOST_TESTS += tests/vm/run.test
# First, because it reloads the module.
GUEST_TESTS := tests/vm/guest.test $(GUEST_TESTS)
