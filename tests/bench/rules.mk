# SPDX-License-Identifier: MIT

BENCH := $(BUILD)/tests/bench/bench
TEST_HELPERS += $(BENCH)
GUEST_TESTS += tests/bench/cases.test

# Always optimised, whatever CFLAGS says: the peers' figures include this code.
$(BENCH): $(wildcard tests/bench/*.[ch] uapi/linux/*.h) $(OPENSSL_READY)
	mkdir -p $(@D)
	$(CC) $(BASE_CPPFLAGS) $(OPENSSL_CFLAGS) $(CFLAGS) -O2 $(WARNINGS) $(LDFLAGS) \
		-o $@ $(filter %.c,$^) $(OPENSSL_LIBS)

.PHONY: bench
bench:
	@tests/setup build vm test
	@$(MAKE) -s --no-print-directory $(BENCH)
	@tests/bench/run $(CASES)
