# SPDX-License-Identifier: MIT
#
# The kdtls command.

COMMAND_SOURCES := $(wildcard libkdtls/cli/*.c libkdtls/cli/*/*.c) \
	$(patsubst %,libkdtls/src/util/%.c,clock hex identity limits netlink rendezvous sockaddr text)
COMMAND_OBJECTS := $(COMMAND_SOURCES:%.c=$(BUILD)/obj/command/%.o)
COMMAND_CFLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libkmod libkeyutils libnl-3.0))
COMMAND_LIBS = $(shell $(PKG_CONFIG) --libs libkmod libkeyutils libnl-3.0) -pthread
COMMAND_LINK = $(CC) $(CFLAGS) $(LDFLAGS) $(COMMAND_OBJECTS) $(COMMAND_LIBS)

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

PRODUCTS += $(BUILD)/bin/kdtls
programs: $(BUILD)/bin/kdtls

# The command is linked again, since it must not look for the library beside itself.
.PHONY: install-command
install: install-command
install-command: $(LIBKDTLS) $(COMMAND_OBJECTS)
	install -d '$(DESTDIR)$(BINDIR)'
	$(COMMAND_LINK) -o '$(DESTDIR)$(BINDIR)/kdtls' $(LIBKDTLS) \
		$(if $(INSTALL_RPATH),-Xlinker -rpath='$(INSTALL_RPATH)')
	chmod 755 '$(DESTDIR)$(BINDIR)/kdtls'

-include $(COMMAND_OBJECTS:.o=.d)
