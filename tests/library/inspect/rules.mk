# SPDX-License-Identifier: MIT

INSPECT_BUILD := $(BUILD)/tests/library/inspect

$(addprefix $(INSPECT_BUILD)/,names namespace): $(BUILD)/%: %.c $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE $(LIBKDTLS_CFLAGS) $(CPPFLAGS) $(WARNINGS) -Wno-unused-parameter \
		$(CFLAGS) $(LDFLAGS) -o $@ $< $(INSPECT_LIBS) -lcmocka $(LIBKDTLS_LIBS)

# The suites' numbers are checked against the system's OpenSSL.
$(INSPECT_BUILD)/names: INSPECT_LIBS := -lssl

HOST_TESTS += $(INSPECT_BUILD)/names
GUEST_TESTS += $(INSPECT_BUILD)/namespace
