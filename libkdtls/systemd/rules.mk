# SPDX-License-Identifier: MIT
#
# The systemd units of the tunnel and the proxy. Both get the lines of sandbox.in.

.PHONY: install-units
install: install-units
install-units:
	install -d '$(DESTDIR)$(UNITDIR)'
	for unit in kdtls-tunnel@.service kdtls-tunnel-cleanup@.service kdtls-proxy@.service; do \
		sed -e 's|@BINDIR@|$(BINDIR)|' -e '/^@SANDBOX@$$/{r libkdtls/systemd/sandbox.in' -e 'd}' \
			libkdtls/systemd/$$unit.in >'$(DESTDIR)$(UNITDIR)'/$$unit && \
		chmod 644 '$(DESTDIR)$(UNITDIR)'/$$unit || exit; \
	done
