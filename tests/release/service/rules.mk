# SPDX-License-Identifier: MIT

HOST_TESTS += tests/release/service/units.test
SLOW_HOST_TESTS += tests/release/service/boot.test
SLOW_HOST_TESTS += tests/release/service/restart-server.test
TEST_HELPERS += $(SYSTEMD_EXAMPLE)
