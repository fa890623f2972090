# SPDX-License-Identifier: MIT

PROXY_HELPERS := $(addprefix $(BUILD)/tests/cli/proxy/,service talker)
TEST_HELPERS += $(PROXY_HELPERS)
HOST_TESTS += tests/cli/proxy/usage.test
SLOW_HOST_TESTS += tests/cli/proxy/crowd.test
GUEST_TESTS += tests/cli/proxy/basics.test
SLOW_GUEST_TESTS += $(addprefix tests/cli/proxy/,ending.test flows.test header.test network.test programs.test \
	reload.test)

$(PROXY_HELPERS): $(BUILD)/%: %.c tests/support/must.h
	@mkdir -p $(@D)
	$(CC) $(BASE_CPPFLAGS) $(CFLAGS) $(WARNINGS) $(LDFLAGS) -o $@ $<
