# SPDX-License-Identifier: MIT

SLOW_GUEST_TESTS += $(addprefix tests/cli/guides/,agent.test faults.test proxy.test)
