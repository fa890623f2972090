# SPDX-License-Identifier: MIT

DEMO := $(BUILD)/tests/demo/demo
TEST_HELPERS += $(DEMO)
GUEST_TESTS += tests/demo/demo.test

$(DEMO): tests/demo/demo.c $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) $(LIBKDTLS_CFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $< $(LIBKDTLS_LIBS)

.PHONY: demo
demo:
	@tests/setup build vm
	@$(MAKE) -s --no-print-directory -j$$(nproc) $(DEMO)
	@echo "Building the module and booting a guest"
	@tests/vm/run -- tests/demo/run </dev/null
