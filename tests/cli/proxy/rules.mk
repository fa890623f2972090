# SPDX-License-Identifier: MIT

PROXY_HELPERS := $(addprefix $(BUILD)/tests/cli/proxy/,service talker)
TEST_HELPERS += $(PROXY_HELPERS)
HOST_TESTS += tests/cli/proxy/usage.test
SLOW_HOST_TESTS += tests/cli/proxy/crowd.test
GUEST_TESTS += tests/cli/proxy/basics.test
SLOW_GUEST_TESTS += $(addprefix tests/cli/proxy/,ending.test flows.test header.test network.test ports.test \
	programs.test reload.test)

$(PROXY_HELPERS): $(BUILD)/%: %.c tests/support/must.h
	@mkdir -p $(@D)
	$(CC) $(BASE_CPPFLAGS) $(CFLAGS) $(WARNINGS) $(LDFLAGS) -o $@ $<

SLOW_GUEST_TESTS += $(BUILD)/tests/cli/proxy/test_reservations
# The linker drops the functions that need the rest of the command.
$(BUILD)/tests/cli/proxy/test_reservations: tests/cli/proxy/test_reservations.c \
		$(patsubst %,libkdtls/cli/%.c,proxy/ports proxy/udp common/map common/socket) libkdtls/cli/proxy/ports.h
	@mkdir -p $(@D)
	$(CC) $(BASE_CPPFLAGS) -Ilibkdtls/cli $(LIBKDTLS_CFLAGS) $(CFLAGS) $(WARNINGS) -Wno-unused-parameter \
		-ffunction-sections -Wl,--gc-sections $(LDFLAGS) -o $@ $(filter %.c,$^) -lcmocka
