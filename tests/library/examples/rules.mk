# SPDX-License-Identifier: MIT

PKCS11_TEST := tests/library/examples/pkcs11-server.test

GUEST_TESTS += $(filter-out $(PKCS11_TEST),$(wildcard tests/library/examples/*.test))
SLOW_GUEST_TESTS += $(PKCS11_TEST)
TEST_HELPERS += $(PKCS11_EXAMPLE)
