# SPDX-License-Identifier: MIT

GUEST_TESTS += $(wildcard tests/library/examples/*.test)
