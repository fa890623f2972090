# SPDX-License-Identifier: MIT

PMTU_SEARCH := $(BUILD)/tests/cli/tunnel/pmtu
UNCHECKED_PEER := $(BUILD)/tests/cli/tunnel/unchecked
TUNNEL_CROWD := $(BUILD)/tests/cli/tunnel/crowd
OFFER_TEST := $(BUILD)/tests/cli/tunnel/offers
HOST_TESTS += tests/cli/tunnel/usage.test tests/cli/tunnel/settings.test $(PMTU_SEARCH) $(OFFER_TEST)
SLOW_HOST_TESTS += tests/cli/tunnel/crowd.test
GUEST_TESTS += tests/cli/tunnel/basics.test
SLOW_GUEST_TESTS += $(addprefix tests/cli/tunnel/,traffic.test clients.test lifecycle.test guide.test \
	mtu.test trust.test fd-limit.test reload.test pool.test status.test idle.test credentials.test)
TEST_HELPERS += $(UNCHECKED_PEER) $(TUNNEL_CROWD)

$(PMTU_SEARCH): libkdtls/cli/vpn/pmtu.c libkdtls/cli/vpn/pmtu.h
$(OFFER_TEST): $(addprefix libkdtls/cli/,tunnel/offer.c tunnel/offer_channel.c \
	vpn/offered.c net/prefix.c net/setup.c net/dns.c)
# The linker drops the functions of net/ that need a device.
$(OFFER_TEST): private CFLAGS += $(SANITIZE) $(COMMAND_CFLAGS) -ffunction-sections -Wl,--gc-sections
$(PMTU_SEARCH) $(OFFER_TEST) $(UNCHECKED_PEER) $(TUNNEL_CROWD): $(BUILD)/%: %.c $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) $(BASE_CPPFLAGS) $(LIBKDTLS_CFLAGS) -Ilibkdtls/cli $(CFLAGS) $(WARNINGS) -Wno-unused-parameter $(LDFLAGS) \
		-o $@ $(filter %.c,$^) $(LIBKDTLS_LIBS) -lcmocka

RDS_PEER := $(BUILD)/tests/cli/tunnel/rds
# These are long enough to get a guest of their own.
RECIPE_TESTS := $(addprefix tests/cli/tunnel/,recipe-certificates.test recipe-sites.test recipe-overlays.test)
SLOW_GUEST_TESTS += $(RECIPE_TESTS)
TEST_HELPERS += $(RDS_PEER)

$(RDS_PEER): $(BUILD)/%: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CPPFLAGS) $(CFLAGS) $(WARNINGS) $(LDFLAGS) -o $@ $<
