# SPDX-License-Identifier: MIT

$(BUILD)/tests/command/crowd: tests/command/crowd.c $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE $(LIBKDTLS_CFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $< \
		$(LIBKDTLS_LIBS)

TEST_HELPERS += $(BUILD)/tests/command/crowd
GUEST_TESTS += tests/command/loss.test
SLOW_GUEST_TESTS += tests/command/waits.test tests/command/crowd.test
