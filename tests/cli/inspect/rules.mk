# SPDX-License-Identifier: MIT

$(BUILD)/tests/cli/inspect/sample_sockets: $(BUILD)/%: %.c tests/support/must.h $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE $(LIBKDTLS_CFLAGS) $(CPPFLAGS) $(WARNINGS) -Wno-unused-parameter \
		$(CFLAGS) $(LDFLAGS) -o $@ $< $(LIBKDTLS_LIBS)

HOST_TESTS += tests/cli/inspect/file-names.test
GUEST_TESTS += tests/cli/inspect/hostile.test tests/cli/inspect/unloaded.test
SLOW_GUEST_TESTS += tests/cli/inspect/command.test
TEST_HELPERS += $(BUILD)/tests/cli/inspect/sample_sockets
