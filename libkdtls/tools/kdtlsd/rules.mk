# SPDX-License-Identifier: MIT

SBINDIR ?= $(PREFIX)/sbin
UNITDIR ?= $(PREFIX)/lib/systemd/system
# The agent reads /etc/kdtls whatever the prefix, so any other gets the file only as an example.
AGENT_CONFDIR ?= $(if $(filter /usr,$(PREFIX)),/etc/kdtls,$(PREFIX)/share/kdtls)

AGENT := libkdtls/tools/kdtlsd
AGENT_OBJECTS := $(patsubst %.c,$(BUILD)/obj/command/%.o,$(wildcard $(AGENT)/*.c))
AGENT_LINK = $(CC) $(CFLAGS) $(LDFLAGS) -pthread $(AGENT_OBJECTS) $(NETLINK_LIBS)

$(AGENT_OBJECTS): COMMAND_CFLAGS = $(NETLINK_CFLAGS) -pthread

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
