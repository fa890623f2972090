# SPDX-License-Identifier: MIT

MANUAL_BUILD := $(BUILD)/tests/manual

$(MANUAL_BUILD)/made: tests/manual/build-examples tests/manual/common.sh \
		$(wildcard libkdtls/man/*.[37]) $(LIBKDTLS)
	CC='$(CC)' $< $(@D) $(dir $(LIBKDTLS))
	touch $@

HOST_TESTS += $(addprefix tests/manual/,pages.test library.test socket.test command.test \
	completion.test)
GUEST_TESTS += tests/manual/examples.test
TEST_HELPERS += $(MANUAL_BUILD)/made
