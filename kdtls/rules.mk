# SPDX-License-Identifier: GPL-2.0-only
#
# The module for the running kernel, or for the one in KDIR.

KDIR ?= /lib/modules/$(shell uname -r)/build

.PHONY: module
module:
	$(MAKE) -C kdtls KDIR=$(abspath $(KDIR)) O=$(abspath $(BUILD))/module/host

ifneq ($(wildcard $(KDIR)/Makefile),)
PRODUCTS += module
endif
