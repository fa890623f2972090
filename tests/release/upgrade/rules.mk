# SPDX-License-Identifier: MIT
#
# Tests against the last release.

SLOW_HOST_TESTS += $(addprefix tests/release/upgrade/,interface.test peers.test programs.test)
