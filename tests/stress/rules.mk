# SPDX-License-Identifier: MIT
#
# One more program on the socket tests' support. The scripts choose its tests and their size.

STRESS := $(BUILD)/tests/stress/test_stress
STRESS_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/stress/*.c) tests/scale/memory.c)

$(STRESS_OBJECTS): $(BUILD)/%.o: %.c $(OPENSSL_READY)
	@mkdir -p $(@D)
	$(SOCKET_COMPILE)

$(STRESS): $(STRESS_OBJECTS) $(filter $(BUILD)/tests/socket/support/%,$(SOCKET_OBJECTS))
	$(SOCKET_LINK)

-include $(STRESS_OBJECTS:.o=.d)

TEST_HELPERS += $(STRESS)
GUEST_TESTS += tests/stress/brief.test
SLOW_GUEST_TESTS += tests/stress/soak.test
SLOW_HOST_TESTS += tests/stress/secrets.test tests/stress/growth.test
STRESS_TESTS += tests/stress/million.test
