# SPDX-License-Identifier: MIT

SLOW_EXAMPLE_TESTS := $(addprefix tests/library/examples/,pkcs11-server.test worker-pool.test)

GUEST_TESTS += $(filter-out $(SLOW_EXAMPLE_TESTS),$(wildcard tests/library/examples/*.test))
SLOW_GUEST_TESTS += $(SLOW_EXAMPLE_TESTS)
TEST_HELPERS += $(PKCS11_EXAMPLE)

GO_EXAMPLE := $(BUILD)/examples/plain-client-go
TEST_HELPERS += $(GO_EXAMPLE)

$(GO_EXAMPLE): libkdtls/examples/plain-client.go
	tests/support/with-go go build -trimpath -o $@ $<
