# SPDX-License-Identifier: MIT
#
# The kdtls command, and kdtls-openconnect.

SHARED_SOURCES := libkdtls/cli/help.c libkdtls/cli/syntax.c \
	$(wildcard $(patsubst %,libkdtls/cli/%/*.c,common net service vpn)) \
	$(patsubst %,libkdtls/src/util/%.c,clock hex identity limits netlink rendezvous sockaddr text)
OPENCONNECT_SOURCES := $(wildcard libkdtls/cli/openconnect_*.c libkdtls/cli/openconnect/*.c)
COMMAND_SOURCES := $(sort $(SHARED_SOURCES) \
	$(filter-out $(OPENCONNECT_SOURCES),$(wildcard libkdtls/cli/*.c libkdtls/cli/*/*.c)))
COMMAND_OBJECTS := $(COMMAND_SOURCES:%.c=$(BUILD)/obj/command/%.o)
COMMAND_CFLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libkmod libkeyutils libnl-3.0))
COMMAND_LIBS = $(shell $(PKG_CONFIG) --libs libkmod libkeyutils libnl-3.0) -pthread
COMMAND_LINK = $(CC) $(CFLAGS) $(LDFLAGS) $(COMMAND_OBJECTS) $(COMMAND_LIBS)
OPENCONNECT_OBJECTS := $(patsubst %.c,$(BUILD)/obj/command/%.o,$(OPENCONNECT_SOURCES) $(SHARED_SOURCES))
# TLS is by the system's OpenSSL. The library does not export its own.
OPENCONNECT_LIBS = $(shell $(PKG_CONFIG) --libs libssl libcrypto expat libseccomp libnl-3.0) \
	-lhttp_parser -lpam -pthread
OPENCONNECT_LINK = $(CC) $(CFLAGS) $(LDFLAGS) $(OPENCONNECT_OBJECTS) $(OPENCONNECT_LIBS)

$(BUILD)/obj/command/%.o: %.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Ilibkdtls/cli $(LIBKDTLS_CFLAGS) \
		$(COMMAND_CFLAGS) $(CPPFLAGS) $(WARNINGS) -Wno-unused-parameter $(CFLAGS) \
		-MMD -MP -c -o $@ $<

# dkms.conf holds the one list of the kernel options that the module needs.
REQUIRED_KERNEL_OPTIONS = $(shell sed -n '/^BUILD_EXCLUSIVE_CONFIG=/,/"$$/p' dkms.conf | \
	grep -o 'CONFIG_[A-Z0-9_]*')
$(BUILD)/obj/command/libkdtls/cli/doctor/check.o: dkms.conf
$(BUILD)/obj/command/libkdtls/cli/doctor/check.o: COMMAND_CFLAGS += \
	-DREQUIRED_KERNEL_OPTIONS='$(foreach option,$(REQUIRED_KERNEL_OPTIONS),"$(option)",)'

$(BUILD)/bin/kdtls: $(COMMAND_OBJECTS) $(LIBKDTLS)
	@mkdir -p $(@D)
	$(COMMAND_LINK) -o $@ $(LIBKDTLS_LIBS)

$(BUILD)/bin/kdtls-openconnect: $(OPENCONNECT_OBJECTS) $(LIBKDTLS)
	@mkdir -p $(@D)
	$(OPENCONNECT_LINK) -o $@ $(LIBKDTLS_LIBS)

PRODUCTS += $(BUILD)/bin/kdtls $(BUILD)/bin/kdtls-openconnect
programs: $(BUILD)/bin/kdtls $(BUILD)/bin/kdtls-openconnect

# The programs are linked again, since they must not look for the library beside themselves.
install_program = $1 -o '$(DESTDIR)$(BINDIR)/$2' $(LIBKDTLS) \
	$(if $(INSTALL_RPATH),-Xlinker -rpath='$(INSTALL_RPATH)') && chmod 755 '$(DESTDIR)$(BINDIR)/$2'

.PHONY: install-command
install: install-command
install-command: $(LIBKDTLS) $(COMMAND_OBJECTS) $(OPENCONNECT_OBJECTS)
	install -d '$(DESTDIR)$(BINDIR)'
	$(call install_program,$(COMMAND_LINK),kdtls)
	$(call install_program,$(OPENCONNECT_LINK),kdtls-openconnect)

-include $(sort $(COMMAND_OBJECTS:.o=.d) $(OPENCONNECT_OBJECTS:.o=.d))
