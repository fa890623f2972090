# SPDX-License-Identifier: MIT

GUEST_TESTS += tests/kernel_user/echo.test
