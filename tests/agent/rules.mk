# SPDX-License-Identifier: MIT
#
# kdtlsd. units.c has its pure parts under the sanitizers, and the others run the built program.

AGENT_BUILD := $(BUILD)/tests/agent
AGENT_TEST_COMPILE = $(CC) -D_GNU_SOURCE $(LIBKDTLS_CFLAGS) $(CPPFLAGS) $(WARNINGS) \
	-Wno-unused-parameter $(CFLAGS) $(LDFLAGS) -pthread -o $@ $(filter %.c,$^)
AGENT_GUEST_TESTS := $(patsubst tests/agent/%.c,$(AGENT_BUILD)/%,$(wildcard tests/agent/guest_*.c))

$(AGENT_BUILD)/units: tests/agent/units.c $(addprefix $(AGENT)/,route.c route.h settings.c settings.h)
	@mkdir -p $(@D)
	$(AGENT_TEST_COMPILE) $(SANITIZE) -I$(AGENT) -lcmocka

$(AGENT_BUILD)/plain: $(addprefix tests/agent/,plain.c keyring.c keyring.h)
	@mkdir -p $(@D)
	$(AGENT_TEST_COMPILE)

$(AGENT_GUEST_TESTS) $(AGENT_BUILD)/slow_crowd: $(AGENT_BUILD)/%: tests/agent/%.c \
		$(addprefix tests/agent/,keyring.c keyring.h rig.c rig.h) \
		$(addprefix tests/library/,support.c support.h live.c live.h) $(LIBKDTLS) | \
		$(BUILD)/bin/kdtlsd $(BUILD)/tests/pki/made
	@mkdir -p $(@D)
	$(AGENT_TEST_COMPILE) -Itests/library -DPKI='"$(PKI)"' -DKDTLSD='"$(BUILD)/bin/kdtlsd"' \
		-lcmocka $(LIBKDTLS_LIBS)

HOST_TESTS += $(AGENT_BUILD)/units tests/agent/config.test
GUEST_TESTS += $(AGENT_GUEST_TESTS) tests/agent/openssl.test
SLOW_GUEST_TESTS += $(AGENT_BUILD)/slow_crowd
TEST_HELPERS += $(AGENT_BUILD)/plain
