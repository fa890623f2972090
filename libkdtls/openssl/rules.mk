# SPDX-License-Identifier: MIT
#
# Chooses the OpenSSL: the system's if it is 4.1.1 or later or with OPENSSL=system,
# and otherwise a private one. Whatever uses OPENSSL_CFLAGS or OPENSSL_LIBS
# depends on OPENSSL_READY.

PKG_CONFIG ?= pkg-config
ifndef OPENSSL
OPENSSL := $(shell $(PKG_CONFIG) --atleast-version=4.1.1 libssl 2>/dev/null && echo system || echo pinned)
endif
OPENSSL_READY := $(BUILD)/openssl.$(OPENSSL)

ifeq ($(OPENSSL),system)
OPENSSL_CFLAGS := $(shell $(PKG_CONFIG) --cflags libssl libcrypto)
OPENSSL_LIBS := $(shell $(PKG_CONFIG) --libs libssl libcrypto)

$(OPENSSL_READY):
	mkdir -p $(BUILD)/bin
	rm -f $(BUILD)/openssl.* $(BUILD)/bin/openssl
	ln -s "$$(command -v openssl)" $(BUILD)/bin/openssl
	touch $@
else ifeq ($(OPENSSL),pinned)
OPENSSL_CFLAGS := -isystem $(BUILD)/openssl/include
OPENSSL_LIBS := $(BUILD)/openssl/lib/libssl.a $(BUILD)/openssl/lib/libcrypto.a -pthread -ldl

# Naming another source replaces the copy. Naming none, as under sudo, keeps it.
ifneq ($(filter-out $(file <$(OPENSSL_READY)),$(OPENSSL_SRC)),)
.PHONY: $(OPENSSL_READY)
endif

$(OPENSSL_READY): libkdtls/openssl/build libkdtls/openssl/Cargo.lock
	mkdir -p $(BUILD)/bin
	rm -f $(BUILD)/openssl.*
	prefix=$$(OPENSSL_SRC='$(OPENSSL_SRC)' $<) && ln -sfn "$$prefix" $(BUILD)/openssl
	ln -sf ../openssl/bin/openssl $(BUILD)/bin/openssl
	echo '$(OPENSSL_SRC)' >$@
else
$(error OPENSSL is '$(OPENSSL)'; choose system or pinned)
endif

PRODUCTS += $(OPENSSL_READY)
