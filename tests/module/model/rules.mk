# SPDX-License-Identifier: MIT

SLOW_HOST_TESTS += tests/module/model/rekey.test
