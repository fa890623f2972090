# SPDX-License-Identifier: MIT

SLOW_HOST_TESTS += tests/vm/run.test tests/vm/debug.test tests/vm/warnings.test
# First, because it reloads the module.
GUEST_TESTS := tests/vm/guest.test $(GUEST_TESTS)
