# SPDX-License-Identifier: GPL-2.0-only
#
# The module for the running kernel, or for the one in KDIR.

KDIR ?= /lib/modules/$(shell uname -r)/build

KERNEL_RELEASE = $(shell cut -d\" -f2 $(KDIR)/include/generated/utsrelease.h)

.PHONY: module install-module
module:
	$(MAKE) -C kdtls KDIR=$(abspath $(KDIR)) O=$(abspath $(BUILD))/module/host

install-module: module
	install -D -m 644 $(BUILD)/module/host/kdtls.ko \
		$(DESTDIR)/lib/modules/$(KERNEL_RELEASE)/updates/kdtls.ko
	$(if $(DESTDIR),,depmod $(KERNEL_RELEASE))

# The sources that DKMS needs and no more, where it looks for them.
DKMS_DIR = /usr/src/kdtls-$(VERSION)

.PHONY: install-dkms
install-dkms:
	find dkms.conf kdtls uapi/linux -type f ! -name Makefile ! -name rules.mk ! -path '*/env/user/*' \
		-print0 | xargs -0 -I{} install -D -m 644 {} '$(DESTDIR)$(DKMS_DIR)'/{}

ifneq ($(wildcard $(KDIR)/Makefile),)
PRODUCTS += module
endif
