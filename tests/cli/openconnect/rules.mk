# SPDX-License-Identifier: MIT

STOCK := $(BUILD)/tests/cli/openconnect/stock
GUEST_TESTS += tests/cli/openconnect/basics.test
# These are long enough to get a guest of their own.
OPENCONNECT_INTEROP_TESTS := $(patsubst %,tests/cli/openconnect/interop-%.test,traffic logins paths restarts crowd)
SLOW_GUEST_TESTS += $(OPENCONNECT_INTEROP_TESTS)
SLOW_GUEST_TESTS += tests/cli/openconnect/guide.test
check-all: $(STOCK)/bookworm $(STOCK)/trixie

# Debian's ocserv and openconnect, each release's in a root of its own
$(STOCK)/bookworm $(STOCK)/trixie:
	@mkdir -p $(@D)
	folder=$$(tests/vm/root $(@F) ocserv openconnect) && ln -sfn "$$folder" $@

include tests/cli/openconnect/guards/rules.mk
