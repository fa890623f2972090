# SPDX-License-Identifier: MIT

SBINDIR ?= $(PREFIX)/sbin
# The agent reads /etc/kdtls whatever the prefix, so any other gets the file only as an example.
AGENT_CONFDIR ?= $(if $(filter /usr,$(PREFIX)),/etc/kdtls,$(PREFIX)/share/kdtls)

AGENT := libkdtls/kdtlsd
AGENT_SOURCES := $(wildcard $(AGENT)/*.c) \
	$(addprefix libkdtls/cli/common/,pki_command.c process.c throttle.c users.c) \
	$(addprefix libkdtls/cli/,net/prefix.c service/conf.c service/notify.c) \
	$(addprefix libkdtls/src/util/,clock.c netlink.c rendezvous.c sockaddr.c text.c)
AGENT_OBJECTS := $(AGENT_SOURCES:%.c=$(BUILD)/obj/kdtlsd/%.o)
AGENT_LINK = $(CC) $(CFLAGS) $(LDFLAGS) -pthread $(AGENT_OBJECTS) $(NETLINK_LIBS)

$(BUILD)/obj/kdtlsd/%.o: %.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Ilibkdtls/cli $(LIBKDTLS_CFLAGS) \
		$(NETLINK_CFLAGS) $(CPPFLAGS) $(WARNINGS) -Wno-unused-parameter $(CFLAGS) -pthread \
		-MMD -MP -c -o $@ $<

$(BUILD)/bin/kdtlsd: $(AGENT_OBJECTS) $(LIBKDTLS)
	@mkdir -p $(@D)
	$(AGENT_LINK) -o $@ $(LIBKDTLS_LIBS)

PRODUCTS += $(BUILD)/bin/kdtlsd
programs: $(BUILD)/bin/kdtlsd

.PHONY: install-agent
install: install-agent
install-agent: $(LIBKDTLS) $(AGENT_OBJECTS)
	install -d '$(DESTDIR)$(SBINDIR)' '$(DESTDIR)$(UNITDIR)' '$(DESTDIR)$(AGENT_CONFDIR)'
	$(AGENT_LINK) -o '$(DESTDIR)$(SBINDIR)/kdtlsd' $(LIBKDTLS) \
		$(if $(INSTALL_RPATH),-Xlinker -rpath='$(INSTALL_RPATH)')
	chmod 755 '$(DESTDIR)$(SBINDIR)/kdtlsd'
	sed 's|@SBINDIR@|$(SBINDIR)|' $(AGENT)/kdtlsd.service.in >'$(DESTDIR)$(UNITDIR)/kdtlsd.service'
	chmod 644 '$(DESTDIR)$(UNITDIR)/kdtlsd.service'
	[ -e '$(DESTDIR)$(AGENT_CONFDIR)/kdtlsd.conf' ] || \
		install -m 644 $(AGENT)/kdtlsd.conf '$(DESTDIR)$(AGENT_CONFDIR)'

-include $(AGENT_OBJECTS:.o=.d)
