# SPDX-License-Identifier: GPL-2.0-only
#
# make [KDIR=kernel build folder] [O=output folder] builds $(O)/kdtls.ko.

KDIR ?= /lib/modules/$(shell uname -r)/build
O ?= ../build/module/host
# Tests ask for single objects.
GOALS ?= modules

# Kbuild has its own meaning for O, so the variable must not reach it.
override MAKEOVERRIDES := $(filter-out O=%,$(MAKEOVERRIDES))
unexport O

out := $(abspath $(O))
# Some kernels' headers want pahole for type information, which the module can do without.
no_btf := $(if $(shell command -v pahole),,CONFIG_DEBUG_INFO_BTF_MODULES=)

# Before 6.13 Kbuild writes beside the sources, so it gets a tree of links.
.PHONY: all
all:
	@test -d $(KDIR) || { echo "kdtls: no kernel headers in $(KDIR); install them or set KDIR" >&2; exit 1; }
	@mkdir -p $(out)
	@find $(out) -xtype l -delete
	@cp -rsf $(addprefix $(CURDIR)/,Kbuild $(patsubst %/,%,$(wildcard *.[ch] */))) $(out)
	$(MAKE) -C $(KDIR) M=$(out) KDTLS_UAPI=$(abspath ../uapi) $(no_btf) $(GOALS)
