# SPDX-License-Identifier: MIT

THROTTLE_TEST := $(BUILD)/tests/cli/common/throttle

$(THROTTLE_TEST): tests/cli/common/throttle.c $(addprefix libkdtls/cli/common/,throttle.c throttle.h)
	@mkdir -p $(@D)
	$(CC) -Ilibkdtls/cli $(CPPFLAGS) $(WARNINGS) -Wno-unused-parameter $(CFLAGS) $(SANITIZE) \
		$(LDFLAGS) -pthread -o $@ $(filter %.c,$^) -lcmocka

HOST_TESTS += $(THROTTLE_TEST)
