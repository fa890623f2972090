# SPDX-License-Identifier: MIT
#
# The tunnel's systemd units.

.PHONY: install-units
install: install-units
install-units:
	install -d '$(DESTDIR)$(UNITDIR)'
	for unit in kdtls-tunnel@.service kdtls-tunnel-cleanup@.service; do \
		sed 's|@BINDIR@|$(BINDIR)|' libkdtls/systemd/$$unit.in >'$(DESTDIR)$(UNITDIR)'/$$unit && \
		chmod 644 '$(DESTDIR)$(UNITDIR)'/$$unit || exit; \
	done
