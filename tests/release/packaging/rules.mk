# SPDX-License-Identifier: MIT
#
# PACKAGE_TESTS run on the host and need the network. Most take minutes.

PACKAGE_TESTS += $(addprefix tests/release/packaging/,debian.test rpm.test checkout.test dkms.test)
HOST_TESTS += $(addprefix tests/release/packaging/,versions.test openssl.test)

BESIDE_LIBSSL := $(addprefix $(BUILD)/tests/release/packaging/,libssl_first libssl_last)
GUEST_TESTS += $(BESIDE_LIBSSL)

SYSTEM_LIBSSL = $(shell $(PKG_CONFIG) --libs libssl libcrypto)
$(BUILD)/tests/release/packaging/libssl_first: ORDER = $(SYSTEM_LIBSSL) $(LIBKDTLS_LIBS)
$(BUILD)/tests/release/packaging/libssl_last: ORDER = $(LIBKDTLS_LIBS) $(SYSTEM_LIBSSL)

$(BESIDE_LIBSSL): tests/release/packaging/beside_libssl.c \
		tests/library/support.c tests/library/support.h $(LIBKDTLS) | $(PKI)/made
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -DPKI='"$(PKI)"' $(LIBKDTLS_CFLAGS) $(CPPFLAGS) $(WARNINGS) \
		-Wno-unused-parameter $(CFLAGS) $(LDFLAGS) -pthread -o $@ $(filter %.c,$^) -lcmocka $(ORDER)
