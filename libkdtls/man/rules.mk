# SPDX-License-Identifier: MIT

MANDIR ?= $(PREFIX)/share/man

# Each further name in a page's NAME section becomes a link to it.
.PHONY: install-man
install: install-man
install-man:
	set -e; for section in 1 3 5 7 8; do \
		install -d '$(DESTDIR)$(MANDIR)'/man$$section; \
		install -m 644 libkdtls/man/*.$$section '$(DESTDIR)$(MANDIR)'/man$$section; \
	done
	set -e; for page in $(notdir $(wildcard libkdtls/man/*.3)); do \
		for name in $$(sed -n '/^\.SH NAME/,/\\-/p' libkdtls/man/$$page | \
				grep -o 'kdtls_[a-z_]*'); do \
			[ $$name.3 = $$page ] || ln -sf $$page '$(DESTDIR)$(MANDIR)'/man3/$$name.3; \
		done; \
	done
