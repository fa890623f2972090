# SPDX-License-Identifier: MIT

DEVICE_CALLS := $(BUILD)/tests/tunnel/calls
PMTU_SEARCH := $(BUILD)/tests/tunnel/pmtu
UNCHECKED_PEER := $(BUILD)/tests/tunnel/unchecked
HOST_TESTS += tests/tunnel/usage.test $(PMTU_SEARCH)
GUEST_TESTS += $(DEVICE_CALLS) tests/tunnel/basics.test
SLOW_GUEST_TESTS += $(addprefix tests/tunnel/,traffic.test clients.test life.test guide.test \
	mtu.test trust.test shortage.test)
TEST_HELPERS += $(UNCHECKED_PEER)

$(DEVICE_CALLS): tests/scale/crowd.c tests/scale/keys.c
$(PMTU_SEARCH): libkdtls/tools/tunnel/pmtu.c libkdtls/tools/tunnel/pmtu.h
$(DEVICE_CALLS) $(PMTU_SEARCH) $(UNCHECKED_PEER): $(BUILD)/%: %.c $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) $(BASE_CPPFLAGS) $(LIBKDTLS_CFLAGS) $(CFLAGS) $(WARNINGS) -Wno-unused-parameter $(LDFLAGS) \
		-o $@ $(filter %.c,$^) $(LIBKDTLS_LIBS) -lcmocka
