# SPDX-License-Identifier: MIT

DEMO := $(BUILD)/tests/interop/demo/demo
TEST_HELPERS += $(DEMO)
GUEST_TESTS += tests/interop/demo/demo.test

$(DEMO): tests/interop/demo/demo.c $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) $(LIBKDTLS_CFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $< $(LIBKDTLS_LIBS)

.PHONY: demo
demo:
	@tests/setup build vm
	@$(MAKE) -s --no-print-directory -j$$(nproc) $(DEMO)
	@echo "Building the module and booting a guest"
	@tests/vm/run -- tests/interop/demo/run </dev/null
