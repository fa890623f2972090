# SPDX-License-Identifier: MIT
#
# The entry points of testing. Each folder's rules.mk adds its tests to the lists.

# A folder is read before its subfolders, which may use its variables.
include tests/support/rules.mk
include $(filter-out tests/support/%,$(sort $(wildcard tests/*/rules.mk)))
include $(sort $(wildcard tests/*/*/rules.mk))

HOST_TESTS += $(wildcard tests/*.test)

.PHONY: list-tests test-programs test-setup check check-all check-debug coverage lint format

list-tests:
	@printf '%s\n' $(HOST_TESTS) $(SLOW_HOST_TESTS) $(PACKAGE_TESTS) $(GUEST_TESTS) \
		$(SLOW_GUEST_TESTS) $(SCALE_TESTS) $(STRESS_TESTS)

test-programs: all $(HOST_TESTS) $(GUEST_TESTS) $(SLOW_GUEST_TESTS) $(TEST_HELPERS)

# Run a second make, because the first read its rules before the packages were installed.
test-setup:
	@tests/setup build vm test lint
	@$(MAKE) -s --no-print-directory -j$$(nproc) test-programs

# The socket's tests and one of the library's, as programs of another architecture.
FOREIGN := arm64 i386
foreign_tests = $(addprefix $(BUILD)/$1/tests/,module/test_socket library/guest_sockets)

.PHONY: $(FOREIGN:%=test-programs-%)
$(FOREIGN:%=test-programs-%): test-programs-%: test-setup
	@tests/vm/cross $* all $(call foreign_tests,$*)

# Split the guest tests into three groups of similar length, which run in parallel.
OTHER_GUEST_TESTS = $(filter-out $(SOCKET_TESTS) $(PEERS_TESTS),$(GUEST_TESTS))
guests = --kernel $1 $(OTHER_GUEST_TESTS) --kernel $1 $(PEERS_TESTS) --kernel $1 $(SOCKET_TESTS)

check: test-setup
	@tests/run $(call guests,6.12) --host --lint $(HOST_TESTS)

# The longest runs start first. The test of 100,000 connections needs this memory; the other
# guests never touch it.
check-all: export KDTLS_VM_MEMORY = 2048
check-all: test-setup $(FOREIGN:%=test-programs-%)
	@tests/run --kernel debug --patience 2 $(STRESS_TESTS) $(call guests,debug) \
		--host --patience 4 $(PACKAGE_TESTS) $(SLOW_HOST_TESTS) $(call guests,6.12) \
		--kernel 6.12 $(SCALE_TESTS) --kernel 6.12 --patience 2 $(RECIPE_TESTS) \
		--kernel 6.12 --patience 2 $(OPENCONNECT_INTEROP_TESTS) \
		--kernel 6.12 --patience 2 $(filter-out $(RECIPE_TESTS) $(OPENCONNECT_INTEROP_TESTS),$(SLOW_GUEST_TESTS)) \
		$(foreach kernel,6.1 6.12-rt latest,--kernel $(kernel) $(OTHER_GUEST_TESTS) $(SOCKET_TESTS)) \
		$(foreach arch,$(FOREIGN),--kernel 6.12 --arch $(arch) --patience 2 $(call foreign_tests,$(arch))) \
		--host --lint $(HOST_TESTS)

# The debug guests use a library that is built for gcov. With SUITE=check-all, that whole run
# is measured.
COVERAGE := $(BUILD)/coverage
COVERED_HOST_TESTS = $(patsubst $(BUILD)/%,$(COVERAGE)/%,$(LIBRARY_HOST_TESTS) $(FUZZ_REPLAYS))
SUITE := check-debug

check-debug: test-setup
	@tests/run $(call guests,debug)

coverage: test-setup
	@$(MAKE) -s -j$$(nproc) BUILD=$(COVERAGE) CFLAGS='-O0 --coverage -fprofile-update=atomic' \
		SANITIZE= $(LIBKDTLS:$(BUILD)/%=$(COVERAGE)/%) $(COVERED_HOST_TESTS)
	@rm -rf $(COVERAGE)/guests && mkdir $(COVERAGE)/guests && find $(COVERAGE) -name '*.gcda' -delete
	@tests/run $(COVERED_HOST_TESTS)
	@KDTLS_VM_COVERAGE=$(abspath $(COVERAGE)) $(MAKE) --no-print-directory $(SUITE); \
		status=$$?; tests/coverage $(COVERAGE) && exit $$status

lint:
	tests/lint
	tests/warnings

format:
	tests/lint --format
