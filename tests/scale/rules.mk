# SPDX-License-Identifier: MIT

IDLE := $(BUILD)/tests/scale/idle
TEST_HELPERS += $(IDLE)
GUEST_TESTS += tests/scale/thousands.test
SCALE_TESTS += tests/scale/full.test

$(IDLE): $(addprefix tests/scale/,idle.c crowd.c keys.c memory.c) \
		$(wildcard tests/scale/*.h uapi/linux/*.h)
	@mkdir -p $(@D)
	$(CC) $(BASE_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^)
