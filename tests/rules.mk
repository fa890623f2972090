# SPDX-License-Identifier: MIT
#
# The entry points of testing. Included last, when the lists of tests are whole.

HOST_TESTS += $(wildcard tests/*.test)

.PHONY: test-programs test-setup check check-all lint format

test-programs: all $(HOST_TESTS) $(GUEST_TESTS) $(TEST_HELPERS)

# A second make, because the first read its rules before the packages were there.
test-setup:
	@tests/setup build vm test lint
	@$(MAKE) -s --no-print-directory -j$$(nproc) test-programs

# Guests of about equal length, which run side by side.
guests = --kernel $1 $(filter-out $(SOCKET_TESTS) $(PEERS_TESTS),$(GUEST_TESTS)) \
	--kernel $1 $(PEERS_TESTS) --kernel $1 $(SOCKET_TESTS)

check: KERNELS := 6.12
check-all: KERNELS := debug 6.12 6.1
check-all: HOST_TESTS += tests/vm/debug.test
check check-all: test-setup
	@tests/run --lint $(HOST_TESTS) $(foreach kernel,$(KERNELS),$(call guests,$(kernel)))

lint:
	tests/lint
	tests/warnings

format:
	tests/lint --format
