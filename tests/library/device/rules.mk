# SPDX-License-Identifier: MIT

DEVICE_CALLS := $(BUILD)/tests/library/device/calls

$(DEVICE_CALLS): $(BUILD)/%: %.c tests/support/conn_pool.c tests/support/keys.c $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) $(BASE_CPPFLAGS) $(LIBKDTLS_CFLAGS) $(CFLAGS) $(WARNINGS) -Wno-unused-parameter $(LDFLAGS) \
		-o $@ $(filter %.c,$^) $(LIBKDTLS_LIBS) -lcmocka

GUEST_TESTS += $(DEVICE_CALLS)
