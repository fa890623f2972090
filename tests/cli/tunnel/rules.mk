# SPDX-License-Identifier: MIT

PMTU_SEARCH := $(BUILD)/tests/cli/tunnel/pmtu
UNCHECKED_PEER := $(BUILD)/tests/cli/tunnel/unchecked
HOST_TESTS += tests/cli/tunnel/usage.test $(PMTU_SEARCH)
GUEST_TESTS += tests/cli/tunnel/basics.test
SLOW_GUEST_TESTS += $(addprefix tests/cli/tunnel/,traffic.test clients.test lifecycle.test guide.test \
	mtu.test trust.test fd-limit.test)
TEST_HELPERS += $(UNCHECKED_PEER)

$(PMTU_SEARCH): libkdtls/cli/tunnel/pmtu.c libkdtls/cli/tunnel/pmtu.h
$(PMTU_SEARCH) $(UNCHECKED_PEER): $(BUILD)/%: %.c $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) $(BASE_CPPFLAGS) $(LIBKDTLS_CFLAGS) -Ilibkdtls/cli $(CFLAGS) $(WARNINGS) -Wno-unused-parameter $(LDFLAGS) \
		-o $@ $(filter %.c,$^) $(LIBKDTLS_LIBS) -lcmocka
