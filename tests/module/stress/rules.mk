# SPDX-License-Identifier: MIT
#
# A second program that uses the socket tests' support code. The scripts choose which tests
# run, and their size.

STRESS := $(BUILD)/tests/module/stress/test_stress
STRESS_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/module/stress/*.c) \
	tests/support/memory.c)

$(STRESS_OBJECTS): $(BUILD)/%.o: %.c $(OPENSSL_READY)
	@mkdir -p $(@D)
	$(SOCKET_COMPILE)

$(STRESS): $(STRESS_OBJECTS) $(filter $(BUILD)/tests/module/support/%,$(SOCKET_OBJECTS))
	$(SOCKET_LINK)

-include $(STRESS_OBJECTS:.o=.d)

TEST_HELPERS += $(STRESS)
GUEST_TESTS += tests/module/stress/brief.test
SLOW_GUEST_TESTS += tests/module/stress/soak.test tests/module/stress/limits.test
SLOW_HOST_TESTS += tests/module/stress/secrets.test tests/module/stress/growth.test
STRESS_TESTS += tests/module/stress/million.test
