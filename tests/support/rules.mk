# SPDX-License-Identifier: MIT

PKI := $(BUILD)/tests/pki

$(PKI)/made: tests/support/certificates $(OPENSSL_READY)
	PATH='$(abspath $(BUILD)/bin)':"$$PATH" $< $(@D)

HOST_TESTS += $(wildcard tests/support/*.test)
TEST_HELPERS += $(PKI)/made
