# SPDX-License-Identifier: MIT
#
# The library and the module against other implementations.

$(BUILD)/tests/interop/peer: tests/interop/peer.c $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) -DPKI='"$(PKI)"' $(LIBKDTLS_CFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) \
		-o $@ $< $(LIBKDTLS_LIBS)

GUEST_TESTS += tests/interop/openssl.test
TEST_HELPERS += $(BUILD)/tests/interop/peer
