# SPDX-License-Identifier: MIT
#
# The systemd units. The tunnel and kdtls-openconnect share the templates vpn*.in.

# replace_line WORD, FILE: sed's options that replace the line @WORD@ with that file.
replace_line = -e '/^@$1@$$/{r libkdtls/systemd/$2' -e 'd}'

# install_unit TEMPLATE, UNIT, SED_OPTIONS
install_unit = sed -e 's|@BINDIR@|$(BINDIR)|' $(call replace_line,SANDBOX,sandbox.in) $3 \
	libkdtls/systemd/$1@.service.in >'$(DESTDIR)$(UNITDIR)/$2@.service' && \
	chmod 644 '$(DESTDIR)$(UNITDIR)/$2@.service'

# install_vpn_units NAME, SED_OPTIONS
install_vpn_units = $(foreach part,@ -cleanup@, \
	$(call install_unit,vpn$(part:@=),kdtls-$1$(part:@=),-e 's|@VPN@|$1|g' $2) &&) true

TUNNEL_UNIT := -e 's|@COMMAND@|kdtls tunnel|; s|@TITLE@|DTLS tunnel|; s|@STATE@|kdtls|' \
	-e 's|@MANUAL@|man:kdtls(1) man:kdtls-tunnel.conf(5)|; /^@EXTRA@$$/d'
# With a state folder of its own, it shares no lease file with a tunnel, and no tunnel can write a session.
OPENCONNECT_UNIT := -e 's|@COMMAND@|kdtls-openconnect|; s|@TITLE@|OpenConnect VPN|' \
	-e 's|@STATE@|kdtls-openconnect|; s|@MANUAL@|man:kdtls-openconnect(8)|' \
	$(call replace_line,EXTRA,openconnect.in)

.PHONY: install-units
install: install-units
install-units:
	install -d '$(DESTDIR)$(UNITDIR)'
	$(call install_vpn_units,tunnel,$(TUNNEL_UNIT))
	$(call install_vpn_units,openconnect,$(OPENCONNECT_UNIT))
	$(call install_unit,kdtls-proxy,kdtls-proxy)
