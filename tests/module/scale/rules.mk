# SPDX-License-Identifier: MIT

IDLE := $(BUILD)/tests/module/scale/idle
TEST_HELPERS += $(IDLE)
GUEST_TESTS += tests/module/scale/thousands.test
SCALE_TESTS += tests/module/scale/full.test

$(IDLE): tests/module/scale/idle.c $(addprefix tests/support/,conn_pool.c keys.c memory.c) \
		$(wildcard tests/support/*.h uapi/linux/*.h)
	@mkdir -p $(@D)
	$(CC) $(BASE_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^)
