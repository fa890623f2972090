# SPDX-License-Identifier: MIT

VERSION := 0.2.0
BUILD := build

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wmissing-prototypes -Wshadow
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
# What any user-space file needs to see uapi/ and kdtls/core/.
BASE_CPPFLAGS := -D_GNU_SOURCE -Iuapi -Ikdtls -Ikdtls/core/env/user
CORE_SOURCES := $(wildcard kdtls/core/*.c)

# Each rules.mk adds to these. A test is a program that prints TAP.
PRODUCTS :=
HOST_TESTS :=
SLOW_HOST_TESTS :=
GUEST_TESTS :=
SLOW_GUEST_TESTS :=
TEST_HELPERS :=

.DELETE_ON_ERROR:
.PHONY: all clean
all:

include libkdtls/openssl/rules.mk
include libkdtls/man/rules.mk libkdtls/completion/rules.mk
include kdtls/rules.mk libkdtls/rules.mk tests/rules.mk

all: $(PRODUCTS)

# Packages. Their build uses no network, so OpenSSL is a second source tarball.
PACKAGES := $(BUILD)/packages
TARBALL := $(BUILD)/dist/kdtls-$(VERSION).tar.gz
OPENSSL_TARBALL := $(BUILD)/dist/kdtls-openssl-$(VERSION).tar.gz
DISTRIBUTED := .ci .clang-format LICENSE Makefile README.md dkms.conf docs kdtls libkdtls rpm tests uapi
RELEASE_DATE = $(shell awk '/^\* / { print $$3, $$4, $$5; exit }' rpm/kdtls.spec)

# pack FOLDER, FILES: the same files give the same tarball.
pack = tar -cf $@ -I 'gzip -n' --transform='s,^,$1/,S' --sort=name --exclude-vcs --exclude-backups \
	--owner=0 --group=0 --numeric-owner --mode=go=u,go-w --clamp-mtime \
	--mtime='$(RELEASE_DATE) UTC' $2

.PHONY: dist deb rpm FORCE
dist: $(TARBALL) $(OPENSSL_TARBALL)

$(TARBALL): FORCE
	@mkdir -p $(@D)
	$(call pack,kdtls-$(VERSION),$(DISTRIBUTED))

$(OPENSSL_TARBALL): FORCE
	@tests/setup build
	rm -rf $@.work && mkdir -p $@.work
	libkdtls/openssl/unpack $@.work/source
	$(call pack,openssl,-C $@.work/source $$(LC_ALL=C ls -A $@.work/source))
	rm -rf $@.work

deb rpm: export OPENSSL_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kdtls

deb: dist
	@tests/setup deb
	debian/make-packages $(TARBALL) $(OPENSSL_TARBALL) $(PACKAGES)

rpm: dist
	@tests/setup rpm
	rpm/make-packages $(TARBALL) $(OPENSSL_TARBALL) $(PACKAGES)

clean:
	rm -rf $(BUILD)
