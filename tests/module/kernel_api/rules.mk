# SPDX-License-Identifier: MIT

GUEST_TESTS += tests/module/kernel_api/echo.test
