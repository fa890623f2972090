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

ifneq ($(wildcard $(KDIR)/Makefile),)
PRODUCTS += module
endif
