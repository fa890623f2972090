# SPDX-License-Identifier: MIT
#
# Each fuzz_NAME.c is linked twice: to replay its corpus, and by clang with libFuzzer.
# The library's tests are read later, so their objects are named by a second expansion.

FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_REPLAYS := $(FUZZ_NAMES:%=$(BUILD)/tests/fuzz/%)
FUZZ_MAIN := tests/fuzz/replay.c
fuzz_objects = $(patsubst %.c,$(BUILD)/tests/library/sanitized/%.o,$1)

.SECONDEXPANSION:
$(FUZZ_REPLAYS): $(BUILD)/tests/fuzz/%: $(call fuzz_objects,tests/fuzz/fuzz_%.c $(FUZZ_MAIN) \
		libkdtls/tools/kdtlsd/settings.c) $$(MODEL_OBJECTS) | $$(PKI)/made
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ -lcmocka $(OPENSSL_LIBS)

$(BUILD)/tests/fuzz/hellos: $(call fuzz_objects,libkdtls/gate.c)
$(call fuzz_objects,tests/fuzz/%.c): CPPFLAGS += -Itests/library
-include $(wildcard $(BUILD)/tests/library/sanitized/tests/fuzz/*.d)

HOST_TESTS += $(FUZZ_REPLAYS)

TARGETS ?= $(FUZZ_NAMES)
DURATION ?= 600

# OpenSSL comes first, or clang would build a copy of its own.
.PHONY: fuzz
fuzz:
	@tests/setup build test fuzz
	@$(MAKE) -s BUILD=$(BUILD)/fuzz $(BUILD)/fuzz/$(notdir $(OPENSSL_READY))
	@$(MAKE) -s -j$$(nproc) BUILD=$(BUILD)/fuzz CC=clang FUZZ_MAIN= SANITIZE_OPTIMIZE=-O1 \
		SANITIZE='$(SANITIZE) -fsanitize=fuzzer' $(TARGETS:%=$(BUILD)/fuzz/tests/fuzz/%)
	tests/fuzz/run $(BUILD)/fuzz/tests/fuzz $(DURATION) $(TARGETS)
