# SPDX-License-Identifier: MIT

MANUAL_BUILD := $(BUILD)/tests/release/manual

$(MANUAL_BUILD)/made: tests/release/manual/build-examples tests/release/manual/common.sh \
		$(wildcard libkdtls/man/*.[37]) $(LIBKDTLS)
	CC='$(CC)' $< $(@D) $(dir $(LIBKDTLS))
	touch $@

HOST_TESTS += $(addprefix tests/release/manual/,pages.test library.test socket.test command.test \
	completion.test)
GUEST_TESTS += tests/release/manual/examples.test
TEST_HELPERS += $(MANUAL_BUILD)/made
