# SPDX-License-Identifier: MIT
#
# One program for each test_*.c, with kdtls/core/ under the sanitizers.

UNIT_BUILD := $(BUILD)/tests/core
UNIT_TESTS := $(patsubst tests/core/%.c,$(UNIT_BUILD)/%,$(wildcard tests/core/test_*.c))
UNIT_SHARED := $(CORE_SOURCES:kdtls/%.c=$(UNIT_BUILD)/%.o) $(UNIT_BUILD)/support.o
UNIT_COMPILE = $(CC) $(BASE_CPPFLAGS) $(OPENSSL_CFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) \
	-Wno-unused-parameter $(SANITIZE) -MMD -MP -c -o $@ $<

$(UNIT_BUILD)/core/%.o: kdtls/core/%.c
	@mkdir -p $(@D)
	$(UNIT_COMPILE)

$(UNIT_BUILD)/%.o: tests/core/%.c $(OPENSSL_READY)
	@mkdir -p $(@D)
	$(UNIT_COMPILE)

$(UNIT_BUILD)/test_vectors: UNIT_LIBS = -ljansson $(OPENSSL_LIBS)
$(UNIT_TESTS): %: %.o $(UNIT_SHARED)
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ -lcmocka -lm $(UNIT_LIBS)

-include $(UNIT_TESTS:=.d) $(UNIT_SHARED:.o=.d)

HOST_TESTS += $(UNIT_TESTS)
