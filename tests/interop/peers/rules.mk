# SPDX-License-Identifier: MIT
#
# Tests against other DTLS stacks: programs/ has one peer program for each.

PEERS := tests/interop/peers
PEERS_BUILD := $(BUILD)/$(PEERS)
PEERS_ALL_TESTS := $(patsubst $(PEERS)/%.c,$(PEERS_BUILD)/%,$(wildcard $(PEERS)/test_*.c))
PEERS_SLOW_TESTS := $(PEERS_BUILD)/test_cids
PEERS_TESTS := $(filter-out $(PEERS_SLOW_TESTS),$(PEERS_ALL_TESTS))
PEERS_SUPPORT := $(patsubst $(PEERS)/%.c,$(PEERS_BUILD)/%.o,$(wildcard $(PEERS)/support/*.c))
PEERS_PROGRAMS := $(addprefix $(PEERS_BUILD)/peer-,openssl-4.1 openssl-3.0 pion wolfssl kdtls)
PEERS_CERTIFICATES := $(PEERS_BUILD)/certificates/client.pem
PEERS_CC = $(CC) $(BASE_CPPFLAGS) -DPEERS_BUILD='"$(PEERS_BUILD)"' $(CPPFLAGS) $(WARNINGS) \
	-Wno-unused-parameter $(CFLAGS) -pthread
PEERS_SERVE := $(addprefix $(PEERS)/,programs/serve.c programs/endpoint.h programs/protocol.h \
	support/loopback.c support/loopback.h) tests/support/clock.h
PEERS_LINK = mkdir -p $(@D) && $(PEERS_CC) $(LDFLAGS) -o $@ $(filter %.c %.o,$^)

$(PEERS_BUILD)/peer-openssl-4.1: $(PEERS)/programs/openssl.c $(PEERS_SERVE) $(OPENSSL_READY)
	$(PEERS_LINK) $(OPENSSL_CFLAGS) $(OPENSSL_LIBS)

# The bugs of 4.1.0 are the reason for several of the module's rules. Only check-all builds it.
$(PEERS_BUILD)/peer-openssl-4.1.0: $(PEERS)/programs/openssl.c $(PEERS_SERVE)
	prefix=$$(OPENSSL_SRC= OPENSSL_PIN=$(PEERS)/programs/openssl-4.1.0 libkdtls/openssl/build) && \
	$(PEERS_LINK) -isystem "$$prefix/include" -L"$$prefix/lib" -lssl -lcrypto -ldl

$(PEERS_BUILD)/peer-openssl-3.0: $(PEERS)/programs/openssl.c $(PEERS_SERVE)
	$(PEERS_LINK) -lssl -lcrypto

$(PEERS_BUILD)/peer-kdtls: $(PEERS)/programs/kdtls.c $(PEERS_SERVE) $(LIBKDTLS)
	$(PEERS_LINK) $(LIBKDTLS_CFLAGS) $(LIBKDTLS_LIBS)

# sid's wolfSSL needs sid's C library, and that needs its own loader.
$(PEERS_BUILD)/peer-wolfssl: $(PEERS)/programs/wolfssl.c $(PEERS_SERVE) tests/unpack
	sid=$$(tests/unpack sid libwolfssl-dev) && lib=$$sid/usr/lib/$$($(CC) -print-multiarch) && \
	$(PEERS_LINK) -isystem "$$sid/usr/include" "$$lib/libwolfssl.so" -Wl,--allow-shlib-undefined \
		-Wl,--disable-new-dtags,-rpath,"$$lib",--dynamic-linker,"$$(echo "$$lib"/ld-linux*)"

$(PEERS_BUILD)/peer-pion: $(wildcard $(PEERS)/programs/pion/*)
	mkdir -p $(@D)
	folder=$$($(PEERS)/programs/pion/build) && cp "$$folder/pion" $@

$(PEERS_BUILD)/fd_receiver: $(PEERS)/programs/fd_receiver.c uapi/linux/kdtls.h
	$(PEERS_LINK)

$(PEERS_BUILD)/test_fd_passing: | $(PEERS_BUILD)/fd_receiver
$(PEERS_BUILD)/test_programs: | $(BUILD)/bin/kdtls $(BUILD)/examples/sensor-server

$(PEERS_CERTIFICATES): $(PEERS)/certificates
	$< $(@D)

$(PEERS_BUILD)/%.o: $(PEERS)/%.c $(OPENSSL_READY)
	@mkdir -p $(@D)
	$(PEERS_CC) $(LIBKDTLS_CFLAGS) $(OPENSSL_CFLAGS) -MMD -MP -c -o $@ $<

$(PEERS_ALL_TESTS): %: %.o $(PEERS_SUPPORT) $(CORE_SOURCES) $(LIBKDTLS) | $(PEERS_PROGRAMS) $(PEERS_CERTIFICATES)
	$(PEERS_LINK) $(OPENSSL_LIBS) $(LIBKDTLS_LIBS)

-include $(PEERS_ALL_TESTS:=.d) $(PEERS_SUPPORT:.o=.d)

GUEST_TESTS += $(PEERS_TESTS)
SLOW_GUEST_TESTS += $(PEERS_SLOW_TESTS) $(PEERS)/loss-with-ids.test
SLOW_GUEST_TESTS += $(PEERS)/openssl-4.1.0.test
check-all: $(PEERS_BUILD)/peer-openssl-4.1.0
TEST_HELPERS += $(PEERS_SLOW_TESTS)

.PHONY: peers-setup interop-table loss-sweep
peers-setup:
	@tests/setup build vm test
	@$(MAKE) -s --no-print-directory -j$$(nproc) $(PEERS_TESTS)

interop-table: peers-setup
	@$(PEERS)/rewrite-table $(PEERS_BUILD)/test_matrix docs/interop.md

SEEDS ?= 10
loss-sweep: peers-setup
	@KDTLS_VM_TIMEOUT=$$((300 * $(SEEDS))) tests/vm/run -- \
		env PEERS_SEEDS=$(SEEDS) PEERS_ONLY='*% loss' $(PEERS_BUILD)/test_loss
