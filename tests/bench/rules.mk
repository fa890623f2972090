# SPDX-License-Identifier: MIT

BENCH_BUILD := $(BUILD)/tests/bench
BENCH := $(BENCH_BUILD)/bench
PROFILER := $(BENCH_BUILD)/plugin.so
TEST_HELPERS += $(BENCH) $(PROFILER)
HOST_TESTS += tests/bench/tables.test
SLOW_HOST_TESTS += tests/bench/profile.test
SLOW_GUEST_TESTS += tests/bench/cases.test tests/bench/iperf.test tests/bench/time.test

# Always optimised, whatever CFLAGS says: the peers' figures include this code.
BENCH_CC = $(CC) $(BASE_CPPFLAGS) $(CFLAGS) -O2 $(WARNINGS)
BENCH_LINK = $(BENCH_CC) $(LDFLAGS) -o $@ $(filter %.c %.o,$^)
BENCH_HEADERS := $(wildcard tests/bench/*.h tests/bench/*/*.h)
bench_objects = $(patsubst %,$(BENCH_BUILD)/objects/%.o,$1)

# What every program has. The cases in these need only UDP and library.h.
BENCH_COMMON := $(call bench_objects,$(addprefix support/,conn_pool keys memory) \
	$(addprefix bench/,main clock link measure payload rounds udp iperf tun tun_offload \
	peers/ends peers/records servers/clients servers/library servers/library_share))
BENCH_OWN := $(call bench_objects,$(addprefix bench/,crowd evp kdtls ktls tunnel peers/ssl servers/kdtls \
	servers/kdtls_share) kdtlsd/keyring)

$(BENCH_BUILD)/objects/%.o: tests/%.c $(OPENSSL_READY)
	@mkdir -p $(@D)
	$(BENCH_CC) $(LIBKDTLS_CFLAGS) $(OPENSSL_CFLAGS) -MMD -MP -c -o $@ $<

-include $(BENCH_COMMON:.o=.d) $(BENCH_OWN:.o=.d)

$(BENCH): $(BENCH_COMMON) $(BENCH_OWN) | $(LIBKDTLS) $(BUILD)/tests/pki/made
	$(BENCH_LINK) $(OPENSSL_LIBS) $(LIBKDTLS_LIBS)

# The other libraries take minutes to build, so no test needs these programs.
$(BENCH)-wolfssl: tests/bench/peers/wolfssl.c tests/bench/peers/build $(BENCH_HEADERS) $(BENCH_COMMON)
	prefix=$$(tests/bench/peers/build wolfssl) && \
	$(BENCH_LINK) -isystem "$$prefix/include" "$$prefix/lib/libwolfssl.a" -lm

$(BENCH)-boringssl: tests/bench/peers/ssl.c tests/bench/peers/build $(BENCH_HEADERS) $(BENCH_COMMON) \
		tests/bench/peers/boringssl/Cargo.lock
	prefix=$$(tests/bench/peers/build boringssl) && \
	$(BENCH_LINK) -isystem "$$prefix/include" "$$prefix/lib/libssl.a" "$$prefix/lib/libcrypto.a" -lstdc++

# This one has the system's OpenSSL, and so none of the cases that need library.h.
$(BENCH)-offload: tests/bench/offload.c $(addprefix tests/library/offload/,gnutls.c openssl.c end.h) \
		$(wildcard libkdtls/kdtls-*.h) $(BENCH_HEADERS) $(call bench_objects,support/keys \
		$(addprefix bench/,main clock link measure payload rounds udp)) | $(LIBKDTLS)
	$(BENCH_LINK) -Ilibkdtls -Wno-unused-parameter -lcmocka $(LIBKDTLS_LIBS) \
		$(shell $(PKG_CONFIG) --cflags --libs gnutls libssl libcrypto)

# tests/module/crypto/rules.mk, which is read later, has Kbuild make the module's objects.
$(BENCH)-model: $(wildcard tests/bench/model/*.c) $(BENCH_HEADERS) $(BENCH_COMMON) \
		$(call bench_objects,bench/peers/ssl) $(addprefix $(BUILD)/tests/module/crypto/,vector.o gcc.a)
	$(BENCH_LINK) -no-pie $(filter %.a,$^) $(OPENSSL_LIBS)

$(BENCH_BUILD)/ovpn: tests/bench/ovpn.c tests/support/must.h
	@mkdir -p $(@D)
	kernel=$$(tests/vm/kernel latest) && header=$$(ls "$$kernel"/usr/src/*/include/uapi/linux/ovpn.h) && \
	$(BENCH_LINK) -DOVPN_HEADER="\"$$header\"" $(NETLINK_CFLAGS) $(NETLINK_LIBS)

$(PROFILER): tests/bench/profile/plugin.c tests/bench/profile/qemu.h tests/bench/marks.h
	mkdir -p $(@D)
	$(CC) $(CFLAGS) -O2 $(WARNINGS) $(LDFLAGS) -fPIC -shared -o $@ $<

.PHONY: bench-setup bench bench-time profile bench-page
bench-setup:
	@tests/setup build vm test bench
	@$(MAKE) -s --no-print-directory $(BENCH) $(PROFILER) $(BUILD)/bin/kdtls $(BUILD)/bin/kdtlsd

# bench_with ARGUMENTS_OF_ROWS, SCRIPT: builds only the programs that the chosen rows need.
# set -f keeps this shell from expanding the patterns in CASES.
bench_with = set -f; rows=$$(tests/bench/rows $1) && \
	$(MAKE) -s --no-print-directory $$(echo "$$rows" | tests/bench/programs | sort -u) && $2

bench: bench-setup
	@$(call bench_with,$(CASES),tests/bench/run $(CASES))

bench-time: bench-setup
	@$(call bench_with,--time $(CASES),tests/bench/run-time $(CASES))

profile: bench-setup
	@$(call bench_with,$(or $(CASES),kdtls),tests/bench/profile/run $(or $(CASES),kdtls))

bench-page: bench-setup
	tests/bench/report/publish $(BUILD)/bench.json $(BUILD)/bench-time.json README.md docs/performance.md \
		docs/performance.svg
