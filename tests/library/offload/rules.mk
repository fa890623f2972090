# SPDX-License-Identifier: MIT
#
# One program for GnuTLS and the system's OpenSSL, and the same for the library's own OpenSSL,
# which has another record layer and DTLS 1.3.

OFFLOAD_BUILD := $(BUILD)/tests/library/offload
OFFLOAD_TESTS := $(OFFLOAD_BUILD)/test_offload $(OFFLOAD_BUILD)/test_offload_pinned
OFFLOAD_OPENSSL = $(shell $(PKG_CONFIG) --cflags --libs libssl libcrypto)

$(OFFLOAD_BUILD)/test_offload_pinned: private OFFLOAD_OPENSSL = $(OPENSSL_CFLAGS) $(OPENSSL_LIBS) \
	-DONLY_OPENSSL
$(OFFLOAD_TESTS): $(wildcard tests/library/offload/*.[ch] libkdtls/kdtls-*.h) | $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -Ilibkdtls -Iuapi $(CPPFLAGS) $(WARNINGS) -Wno-unused-parameter $(CFLAGS) \
		$(LDFLAGS) -pthread -o $@ $(filter %.c,$^) -lcmocka $(LIBKDTLS_LIBS) \
		$(OFFLOAD_OPENSSL) $(shell $(PKG_CONFIG) --cflags --libs gnutls)

GUEST_TESTS += $(OFFLOAD_BUILD)/test_offload
SLOW_GUEST_TESTS += $(OFFLOAD_BUILD)/test_offload_pinned tests/library/offload/example.test
TEST_HELPERS += $(GNUTLS_EXAMPLE)
