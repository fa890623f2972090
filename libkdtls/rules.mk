# SPDX-License-Identifier: MIT
#
# The library and the examples. A program under $(BUILD) that uses
# the library depends on $(LIBKDTLS), and takes LIBKDTLS_CFLAGS and LIBKDTLS_LIBS.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
UNITDIR ?= $(PREFIX)/lib/systemd/system
# Where the installed command looks for the library; empty where the loader looks anyway.
INSTALL_RPATH ?= $(if $(filter /usr,$(PREFIX)),,$(LIBDIR))

LIBKDTLS := $(BUILD)/lib/libkdtls.so.0
# kdtls/ is for core/timeouts.h, which src/util/limits.h includes.
LIBKDTLS_CFLAGS := -Ilibkdtls -Ilibkdtls/src -Iuapi -Ikdtls
# From up to four folders below $(BUILD), wherever the tree is.
LIBKDTLS_LIBS := $(LIBKDTLS) -Wl,-rpath,'$$ORIGIN/../lib:$$ORIGIN/../../lib:$$ORIGIN/../../../lib:$$ORIGIN/../../../../lib'

LIBKDTLS_SOURCES := $(wildcard libkdtls/src/*/*.c) $(CORE_SOURCES)
LIBKDTLS_OBJECTS := $(LIBKDTLS_SOURCES:%.c=$(BUILD)/obj/library/%.o)
NETLINK_CFLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libnl-genl-3.0))
NETLINK_LIBS = $(shell $(PKG_CONFIG) --libs libnl-genl-3.0)
COUNTER_NAMES := $(shell sed -n 's/^\tDTLS_STAT_\([A-Z_]*\),.*/"\L\1",/p' uapi/linux/kdtls.h)
# Callbacks have the parameters that OpenSSL gives them, used or not.
LIBKDTLS_COMPILE = $(CC) $(BASE_CPPFLAGS) $(LIBKDTLS_CFLAGS) $(OPENSSL_CFLAGS) $(NETLINK_CFLAGS) \
	-DOPENSSL_API_COMPAT=30000 -DKDTLS_VERSION='"$(VERSION)"' \
	$(if $(filter %/inspect.c,$<),-DKDTLS_COUNTER_NAMES='$(COUNTER_NAMES)') \
	$(if $(filter pinned,$(OPENSSL)),-DKDTLS_PRIVATE_OPENSSL) \
	$(CPPFLAGS) $(WARNINGS) -Wno-unused-parameter $(CFLAGS) -pthread -MMD -MP

$(BUILD)/obj/library/%.o: %.c $(OPENSSL_READY)
	@mkdir -p $(@D)
	$(LIBKDTLS_COMPILE) -fPIC -c -o $@ $<

# nodelete: OpenSSL leaves handlers for the exit of threads, which dlclose() would orphan.
$(LIBKDTLS): $(LIBKDTLS_OBJECTS) libkdtls/libkdtls.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -Wl,-soname,$(@F) -Wl,-z,defs -Wl,-z,nodelete \
		-Wl,--version-script=libkdtls/libkdtls.map -o $@ $(LIBKDTLS_OBJECTS) $(OPENSSL_LIBS) \
		$(NETLINK_LIBS)
	ln -sf $(@F) $(@D)/libkdtls.so

EXAMPLES := $(patsubst libkdtls/%.c,$(BUILD)/%,$(wildcard libkdtls/examples/*.c))

$(EXAMPLES): $(BUILD)/%: libkdtls/%.c $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) $(LIBKDTLS_CFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $< \
		$(if $(filter plain-%,$(@F)),,$(LIBKDTLS_LIBS))

# This one needs p11-kit's header, so it is built only for the tests or by name.
PKCS11_EXAMPLE := $(BUILD)/examples/pkcs11-server
$(PKCS11_EXAMPLE): private override CPPFLAGS += $(shell $(PKG_CONFIG) --cflags p11-kit-1)
$(PKCS11_EXAMPLE): private LIBKDTLS_LIBS += -pthread -ldl

# This one needs libsystemd.
SYSTEMD_EXAMPLE := $(BUILD)/examples/restart-server
$(SYSTEMD_EXAMPLE): private LIBKDTLS_LIBS += $(shell $(PKG_CONFIG) --libs libsystemd)

# And this one needs GnuTLS.
GNUTLS_EXAMPLE := $(BUILD)/examples/gnutls-client
$(GNUTLS_EXAMPLE): libkdtls/kdtls-gnutls.h
$(GNUTLS_EXAMPLE): private LIBKDTLS_LIBS += -lgnutls

$(BUILD)/examples/worker-pool: private LIBKDTLS_LIBS += -pthread

PRODUCTS += $(LIBKDTLS) \
	$(filter-out $(PKCS11_EXAMPLE) $(SYSTEMD_EXAMPLE) $(GNUTLS_EXAMPLE),$(EXAMPLES))

# What a package builds: nothing that depends on the build machine's kernel.
.PHONY: programs
programs: $(LIBKDTLS)

.PHONY: install
install: $(LIBKDTLS)
	install -d '$(DESTDIR)$(LIBDIR)/pkgconfig' '$(DESTDIR)$(INCLUDEDIR)/linux'
	install -m 644 libkdtls/kdtls*.h '$(DESTDIR)$(INCLUDEDIR)'
	install -m 644 uapi/linux/*.h '$(DESTDIR)$(INCLUDEDIR)/linux'
	install -m 755 $(LIBKDTLS) '$(DESTDIR)$(LIBDIR)/libkdtls.so.$(VERSION)'
	ln -sf libkdtls.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(notdir $(LIBKDTLS))'
	ln -sf $(notdir $(LIBKDTLS)) '$(DESTDIR)$(LIBDIR)/libkdtls.so'
	set -e; for name in $(notdir $(basename $(wildcard libkdtls/*.pc.in))); do \
		sed -e '/^#/d' -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(LIBDIR)|' \
			-e 's|@INCLUDEDIR@|$(INCLUDEDIR)|' -e 's|@VERSION@|$(VERSION)|' \
			libkdtls/$$name.in >'$(DESTDIR)$(LIBDIR)/pkgconfig'/$$name; \
		chmod 644 '$(DESTDIR)$(LIBDIR)/pkgconfig'/$$name; \
	done

include libkdtls/cli/rules.mk libkdtls/kdtlsd/rules.mk libkdtls/systemd/rules.mk

# Removes whatever a trial installation makes, so that there is no second list.
# The agent's settings stay if they were edited.
.PHONY: uninstall
uninstall:
	rm -rf $(BUILD)/uninstall
	$(MAKE) -s install DESTDIR=$(abspath $(BUILD))/uninstall
	settings='$(AGENT_CONFDIR)/kdtlsd.conf'; cmp -s '$(DESTDIR)'"$$settings" \
		$(BUILD)/uninstall"$$settings" || rm $(BUILD)/uninstall"$$settings"
	find $(BUILD)/uninstall ! -type d -printf '/%P\0' | xargs -0 -I{} rm -fv '$(DESTDIR)'{}
	rm -rf $(BUILD)/uninstall

-include $(LIBKDTLS_OBJECTS:.o=.d)
