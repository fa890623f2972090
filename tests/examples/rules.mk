# SPDX-License-Identifier: MIT

GUEST_TESTS += $(wildcard tests/examples/*.test)
