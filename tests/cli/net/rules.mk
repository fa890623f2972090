# SPDX-License-Identifier: MIT

NET_VALUES := $(BUILD)/tests/cli/net/values
OPENRESOLV := $(BUILD)/tests/cli/net/openresolv
HOST_TESTS += $(NET_VALUES)
SLOW_GUEST_TESTS += $(addprefix tests/cli/net/,setup.test full-tunnel.test dns.test guide.test)
TEST_HELPERS += $(OPENRESOLV)

$(NET_VALUES): tests/cli/net/values.c $(addprefix libkdtls/cli/net/,prefix.c prefix.h dns.c dns.h) \
		libkdtls/cli/common/process.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CPPFLAGS) $(LIBKDTLS_CFLAGS) -Ilibkdtls/cli $(CFLAGS) $(WARNINGS) -Wno-unused-parameter $(LDFLAGS) \
		-o $@ $(filter %.c,$^) -lcmocka

# It is only unpacked, since installing it would take over the host's /etc/resolv.conf.
$(OPENRESOLV):
	@mkdir -p $(@D)
	folder=$$(tests/unpack bookworm openresolv) && ln -sfn "$$folder" $@
