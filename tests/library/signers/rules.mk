# SPDX-License-Identifier: MIT

SIGNERS := $(BUILD)/tests/signers

$(SIGNERS)/made: tests/library/signers/make $(PKI)/made
	$< $(PKI) $(@D)

$(LIBRARY_BUILD)/host_signer: | $(SIGNERS)/made
TEST_HELPERS += $(SIGNERS)/made
