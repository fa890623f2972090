# SPDX-License-Identifier: MIT

CONNECT_HELPERS := $(addprefix $(BUILD)/tests/cli/connect/,forgery_limit many_clients record_lengths)

$(CONNECT_HELPERS): $(BUILD)/%: %.c $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE $(LIBKDTLS_CFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $< \
		$(LIBKDTLS_LIBS)

TEST_HELPERS += $(CONNECT_HELPERS)
GUEST_TESTS += $(addprefix tests/cli/connect/,basics.test batches.test ciphers.test loss.test)
SLOW_GUEST_TESTS += $(addprefix tests/cli/connect/,batch-limits.test commands.test \
	credentials.test many-clients.test timeouts.test)
