# SPDX-License-Identifier: MIT

SAMPLES := $(BUILD)/tests/samples

# The system's openssl makes these, since only it has the legacy ciphers.
$(SAMPLES)/made: tests/library/samples/make $(PKI)/made
	$< $(PKI) $(@D)

$(addprefix $(LIBRARY_BUILD)/,host_passwords host_folders host_ticket_keys): | $(SAMPLES)/made
TEST_HELPERS += $(SAMPLES)/made
