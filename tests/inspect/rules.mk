# SPDX-License-Identifier: MIT

INSPECT_BUILD := $(BUILD)/tests/inspect
INSPECT_PROGRAMS := $(addprefix $(INSPECT_BUILD)/,names namespace exhibit)

$(INSPECT_PROGRAMS): $(INSPECT_BUILD)/%: tests/inspect/%.c $(LIBKDTLS)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE $(LIBKDTLS_CFLAGS) $(CPPFLAGS) $(WARNINGS) -Wno-unused-parameter \
		$(CFLAGS) $(LDFLAGS) -o $@ $< $(INSPECT_LIBS) -lcmocka $(LIBKDTLS_LIBS)

# The system's OpenSSL is the second opinion on the suites' numbers.
$(INSPECT_BUILD)/names: INSPECT_LIBS := -lssl

HOST_TESTS += $(INSPECT_BUILD)/names tests/inspect/file-names.test
GUEST_TESTS += $(INSPECT_BUILD)/namespace tests/inspect/hostile.test tests/inspect/unloaded.test
SLOW_GUEST_TESTS += tests/inspect/command.test
TEST_HELPERS += $(INSPECT_BUILD)/exhibit
