# SPDX-License-Identifier: MIT

COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions

.PHONY: install-completion
install: install-completion
install-completion:
	install -D -m 644 libkdtls/completion/kdtls.sh '$(DESTDIR)$(COMPLETIONDIR)/kdtls'
	install -m 644 libkdtls/completion/kdtls.sh '$(DESTDIR)$(COMPLETIONDIR)/kdtls-openconnect'
