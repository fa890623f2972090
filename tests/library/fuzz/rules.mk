# SPDX-License-Identifier: MIT
#
# Each fuzz_NAME.c is linked twice: to replay its corpus, and by clang with libFuzzer.

FUZZ_NAMES := $(patsubst tests/library/fuzz/fuzz_%.c,%,$(wildcard tests/library/fuzz/fuzz_*.c))
FUZZ_REPLAYS := $(FUZZ_NAMES:%=$(BUILD)/tests/library/fuzz/%)
FUZZ_MAIN := tests/library/fuzz/replay.c
fuzz_objects = $(patsubst %.c,$(BUILD)/tests/library/sanitized/%.o,$1)

$(FUZZ_REPLAYS): $(BUILD)/tests/library/fuzz/%: $(call fuzz_objects,tests/library/fuzz/fuzz_%.c $(FUZZ_MAIN) \
		libkdtls/kdtlsd/pins.c libkdtls/kdtlsd/settings.c libkdtls/cli/service/conf.c) $(MODEL_OBJECTS) | $(PKI)/made
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ -lcmocka $(OPENSSL_LIBS) $(PARSER_LIBS)

$(BUILD)/tests/library/fuzz/hellos: $(call fuzz_objects,libkdtls/src/endpoint/hello_retry.c)
$(BUILD)/tests/library/fuzz/oc_frames: $(call fuzz_objects,libkdtls/cli/openconnect/cstp.c libkdtls/cli/vpn/liveness.c)
$(BUILD)/tests/library/fuzz/oc_chain: $(call fuzz_objects,libkdtls/cli/openconnect/tls.c)
$(BUILD)/tests/library/fuzz/oc_chain: private override LDFLAGS += -Wl,--wrap=kdtls_chain_check
$(call fuzz_objects,tests/library/fuzz/fuzz_oc_%.c): CPPFLAGS += -I$(GUARDS) $(COMMAND_CFLAGS)
$(call fuzz_objects,tests/library/fuzz/%.c): CPPFLAGS += -Itests/library
$(call fuzz_objects,tests/library/fuzz/%.c libkdtls/kdtlsd/%.c libkdtls/cli/%.c): CPPFLAGS += -Ilibkdtls/cli
-include $(wildcard $(BUILD)/tests/library/sanitized/tests/library/fuzz/*.d)

HOST_TESTS += $(FUZZ_REPLAYS)

TARGETS ?= $(FUZZ_NAMES)
DURATION ?= 600

# OpenSSL comes first, or clang would build a copy of its own.
.PHONY: fuzz
fuzz:
	@tests/setup build test fuzz
	@$(MAKE) -s BUILD=$(BUILD)/fuzz $(BUILD)/fuzz/$(notdir $(OPENSSL_READY))
	@$(MAKE) -s -j$$(nproc) BUILD=$(BUILD)/fuzz CC=clang FUZZ_MAIN= SANITIZE_OPTIMIZE=-O1 \
		SANITIZE='$(SANITIZE) -fsanitize=fuzzer' $(TARGETS:%=$(BUILD)/fuzz/tests/library/fuzz/%)
	tests/library/fuzz/run $(BUILD)/fuzz/tests/library/fuzz $(DURATION) $(TARGETS)
