# SPDX-License-Identifier: MIT

BENCH := $(BUILD)/tests/bench/bench
PROFILER := $(BUILD)/tests/bench/plugin.so
TEST_HELPERS += $(BENCH) $(PROFILER)
HOST_TESTS += tests/bench/tables.test
SLOW_HOST_TESTS += tests/bench/profile.test
GUEST_TESTS += tests/bench/cases.test
SLOW_GUEST_TESTS += tests/bench/iperf.test tests/bench/time.test

# Always optimised, whatever CFLAGS says: the peers' figures include this code.
$(BENCH): $(wildcard tests/bench/*.[ch] tests/scale/*.h uapi/linux/*.h) \
		$(addprefix tests/scale/,crowd.c keys.c memory.c) $(OPENSSL_READY) \
		| $(LIBKDTLS) $(BUILD)/tests/pki/made
	mkdir -p $(@D)
	$(CC) $(BASE_CPPFLAGS) $(LIBKDTLS_CFLAGS) $(OPENSSL_CFLAGS) $(CFLAGS) -O2 $(WARNINGS) $(LDFLAGS) \
		-o $@ $(filter %.c,$^) $(OPENSSL_LIBS) $(LIBKDTLS_LIBS)

$(PROFILER): tests/bench/profile/plugin.c tests/bench/profile/qemu.h tests/bench/marks.h
	mkdir -p $(@D)
	$(CC) $(CFLAGS) -O2 $(WARNINGS) $(LDFLAGS) -fPIC -shared -o $@ $<

.PHONY: bench-setup bench profile bench-page
bench-setup:
	@tests/setup build vm test bench
	@$(MAKE) -s --no-print-directory $(BENCH) $(PROFILER) $(BUILD)/bin/kdtls

# The patterns in CASES are not for this shell.
bench: bench-setup
	@set -f; tests/bench/run $(CASES)

profile: bench-setup
	@set -f; tests/bench/profile/run $(CASES)

bench-page: bench-setup
	tests/bench/publish $(BUILD)/bench.json docs/performance.md docs/performance.svg
