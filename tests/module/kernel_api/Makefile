# SPDX-License-Identifier: MIT
#
# Builds kdtls_echo.ko against the kdtls module that is installed for KERNEL.

KERNEL ?= $(shell uname -r)
KDIR ?= /lib/modules/$(KERNEL)/build
KDTLS_MODULE ?= $(shell modinfo -k $(KERNEL) -n kdtls)
KDTLS_SOURCE ?= /usr/src/kdtls-$(shell modinfo -F version $(KDTLS_MODULE))

.PHONY: all kdtls.symvers
all: kdtls.symvers
	$(MAKE) -C $(KDIR) M=$(CURDIR) KDTLS_SOURCE=$(KDTLS_SOURCE) \
		KBUILD_EXTRA_SYMBOLS=$(CURDIR)/$< modules

# DKMS does not keep Module.symvers, but the module itself has the checksums.
kdtls.symvers:
	modprobe --show-exports $(KDTLS_MODULE) >$@
	sed -i 's/$$/\tkdtls\tEXPORT_SYMBOL_GPL\t/' $@
