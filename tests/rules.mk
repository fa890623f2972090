# SPDX-License-Identifier: MIT
#
# The entry points of testing. Included last, when the lists of tests are whole.

HOST_TESTS += $(wildcard tests/*.test)

.PHONY: test-programs test-setup check check-all lint format

test-programs: all $(HOST_TESTS) $(GUEST_TESTS) $(SLOW_GUEST_TESTS) $(TEST_HELPERS)

# A second make, because the first read its rules before the packages were there.
test-setup:
	@tests/setup build vm test lint
	@$(MAKE) -s --no-print-directory -j$$(nproc) test-programs

# The socket's tests and one of the library's, as programs of another architecture.
FOREIGN := arm64 i386
foreign_tests = $(addprefix $(BUILD)/$1/tests/,socket/test_socket library/guest_sockets)

.PHONY: $(FOREIGN:%=test-programs-%)
$(FOREIGN:%=test-programs-%): test-programs-%: test-setup
	@tests/vm/cross $* all $(call foreign_tests,$*)

# Guests of about equal length, which run side by side.
OTHER_GUEST_TESTS = $(filter-out $(SOCKET_TESTS) $(PEERS_TESTS),$(GUEST_TESTS))
guests = --kernel $1 $(OTHER_GUEST_TESTS) --kernel $1 $(PEERS_TESTS) --kernel $1 $(SOCKET_TESTS)

check: test-setup
	@tests/run $(call guests,6.12) --host --lint $(HOST_TESTS)

# The longest start first. 100,000 connections need the memory; the other guests do not touch it.
check-all: export KDTLS_VM_MEMORY = 2048
check-all: test-setup $(FOREIGN:%=test-programs-%)
	@tests/run $(call guests,debug) --slow $(PACKAGE_TESTS) $(SLOW_HOST_TESTS) $(call guests,6.12) \
		--kernel 6.12 $(SCALE_TESTS) --kernel 6.12 $(SLOW_GUEST_TESTS) \
		$(foreach kernel,6.1 latest,--kernel $(kernel) $(OTHER_GUEST_TESTS) $(SOCKET_TESTS)) \
		$(foreach arch,$(FOREIGN),--kernel 6.12 --arch $(arch) $(call foreign_tests,$(arch))) \
		--host --lint $(HOST_TESTS)

lint:
	tests/lint
	tests/warnings

format:
	tests/lint --format
