# SPDX-License-Identifier: MIT
#
# host_*.c run the library's code under the sanitizers, against a model of the
# kernel. guest_*.c use the built library and the module.

LIBRARY_BUILD := $(BUILD)/tests/library

library_programs = $(patsubst tests/library/%.c,$(LIBRARY_BUILD)/%,$(wildcard tests/library/$1_*.c))
LIBRARY_HOST_TESTS := $(call library_programs,host)
LIBRARY_GUEST_TESTS := $(call library_programs,guest)

MODEL_SOURCES := $(addprefix tests/library/,model.c pair.c support.c) \
	$(filter-out $(addprefix libkdtls/src/,util/clock.c util/netlink.c kernel/% offload/% endpoint/%), \
		$(LIBKDTLS_SOURCES)) $(addprefix libkdtls/src/endpoint/,config_check.c key_payload.c)
MODEL_OBJECTS := $(MODEL_SOURCES:%.c=$(LIBRARY_BUILD)/sanitized/%.o)

# Unoptimized, which compiles several times faster under the sanitizers.
SANITIZE_OPTIMIZE := -O0
$(LIBRARY_BUILD)/sanitized/%.o: %.c $(OPENSSL_READY)
	@mkdir -p $(@D)
	$(LIBKDTLS_COMPILE) $(SANITIZE_OPTIMIZE) $(SANITIZE) -DPKI='"$(PKI)"' -c -o $@ $<

$(LIBRARY_HOST_TESTS): $(LIBRARY_BUILD)/%: $(LIBRARY_BUILD)/sanitized/tests/library/%.o \
		$(MODEL_OBJECTS) | $(PKI)/made
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ -lcmocka $(OPENSSL_LIBS)

$(LIBRARY_BUILD)/host_hello_retry: $(LIBRARY_BUILD)/sanitized/libkdtls/src/endpoint/hello_retry.o
$(LIBRARY_BUILD)/host_no_memory: private override LDFLAGS += \
	$(foreach name,malloc calloc reallocarray strdup strndup,-Xlinker --wrap=$(name))

$(LIBRARY_GUEST_TESTS): $(LIBRARY_BUILD)/%: tests/library/%.c \
		$(addprefix tests/library/,support.c support.h live.c live.h) $(LIBKDTLS) | $(PKI)/made
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -DPKI='"$(PKI)"' $(LIBKDTLS_CFLAGS) $(CPPFLAGS) $(WARNINGS) \
		-DPRIVATE_OPENSSL=$(if $(filter pinned,$(OPENSSL)),1,0) \
		-Wno-unused-parameter $(CFLAGS) $(LDFLAGS) -pthread -o $@ $(filter %.c,$^) -lcmocka \
		$(LIBKDTLS_LIBS)

# The same library on the system's OpenSSL, for system-openssl.test and tests/interop.
.PHONY: system-openssl-build
system-openssl-build:
	$(MAKE) --no-print-directory BUILD=$(BUILD)/system OPENSSL=system \
		$(patsubst $(BUILD)/%,$(BUILD)/system/%,$(BUILD)/bin/kdtls $(LIBRARY_HOST_TESTS))

-include $(wildcard $(MODEL_OBJECTS:.o=.d) $(LIBRARY_BUILD)/sanitized/libkdtls/src/endpoint/hello_retry.d \
	$(LIBRARY_BUILD)/sanitized/tests/library/host_*.d)

HOST_TESTS += $(LIBRARY_HOST_TESTS) tests/library/system-openssl.test
SLOW_HOST_TESTS += tests/library/fleet.test
GUEST_TESTS += $(LIBRARY_GUEST_TESTS)
TEST_HELPERS += system-openssl-build
