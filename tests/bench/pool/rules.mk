# SPDX-License-Identifier: MIT

POOL_LOAD := $(BUILD)/tests/bench/pool/load
TEST_HELPERS += $(POOL_LOAD)
SLOW_GUEST_TESTS += tests/bench/pool/pool.test

$(POOL_LOAD): tests/bench/pool/load.c tests/support/must.h $(LIBKDTLS)
	@mkdir -p $(@D)
	$(BENCH_LINK) $(LIBKDTLS_CFLAGS) $(LIBKDTLS_LIBS) -lm

.PHONY: bench-pool
bench-pool: $(POOL_LOAD) $(BUILD)/examples/worker-pool
	@tests/vm/run --kernel $(or $(KERNEL),6.12) --icount -- env REQUESTS=$(REQUESTS) tests/bench/pool/run </dev/null
