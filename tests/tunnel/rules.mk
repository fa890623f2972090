# SPDX-License-Identifier: MIT

DEVICE_CALLS := $(BUILD)/tests/tunnel/calls
HOST_TESTS += tests/tunnel/usage.test
GUEST_TESTS += $(DEVICE_CALLS) tests/tunnel/basics.test
SLOW_GUEST_TESTS += $(addprefix tests/tunnel/,traffic.test clients.test life.test guide.test)

$(DEVICE_CALLS): tests/tunnel/calls.c tests/scale/crowd.c tests/scale/keys.c $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) $(BASE_CPPFLAGS) $(LIBKDTLS_CFLAGS) $(CFLAGS) $(WARNINGS) -Wno-unused-parameter $(LDFLAGS) \
		-o $@ $(filter %.c,$^) $(LIBKDTLS_LIBS) -lcmocka
