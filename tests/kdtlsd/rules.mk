# SPDX-License-Identifier: MIT
#
# kdtlsd. units.c tests its parsing and matching under the sanitizers; the others run the program.

AGENT_BUILD := $(BUILD)/tests/kdtlsd
AGENT_TEST_COMPILE = $(CC) -D_GNU_SOURCE $(LIBKDTLS_CFLAGS) $(CPPFLAGS) $(WARNINGS) \
	-Wno-unused-parameter $(CFLAGS) $(LDFLAGS) -pthread -o $@ $(filter %.c,$^)
AGENT_SLOW_TESTS := $(addprefix $(AGENT_BUILD)/slow_,concurrency restart)
AGENT_GUEST_TESTS := $(patsubst tests/kdtlsd/%.c,$(AGENT_BUILD)/%,$(wildcard tests/kdtlsd/guest_*.c))

$(AGENT_BUILD)/units: tests/kdtlsd/units.c \
		$(addprefix $(AGENT)/,handle.h match.c match.h settings.c settings.h) \
		$(addprefix libkdtls/cli/service/,conf.c conf.h) libkdtls/cli/net/prefix.c \
		$(addprefix libkdtls/src/util/,limits.h rendezvous.c sockaddr.c text.c text.h)
	@mkdir -p $(@D)
	$(AGENT_TEST_COMPILE) $(SANITIZE) -I$(AGENT) -Ilibkdtls/cli -lcmocka

$(AGENT_BUILD)/libc_peer: $(addprefix tests/kdtlsd/,libc_peer.c keyring.c keyring.h)
	@mkdir -p $(@D)
	$(AGENT_TEST_COMPILE)

$(AGENT_GUEST_TESTS) $(AGENT_SLOW_TESTS): $(AGENT_BUILD)/%: tests/kdtlsd/%.c \
		$(addprefix tests/kdtlsd/,keyring.c keyring.h fixture.c fixture.h) \
		$(addprefix tests/library/,support.c support.h live.c live.h) $(LIBKDTLS) | \
		$(BUILD)/bin/kdtlsd $(BUILD)/tests/pki/made $(BUILD)/tests/samples/made
	@mkdir -p $(@D)
	$(AGENT_TEST_COMPILE) -Itests/library -DPKI='"$(PKI)"' -DKDTLSD='"$(BUILD)/bin/kdtlsd"' \
		-lcmocka $(LIBKDTLS_LIBS)

HOST_TESTS += $(AGENT_BUILD)/units tests/kdtlsd/config.test
GUEST_TESTS += $(AGENT_GUEST_TESTS) tests/kdtlsd/openssl.test
SLOW_GUEST_TESTS += $(AGENT_SLOW_TESTS)
TEST_HELPERS += $(AGENT_BUILD)/libc_peer
