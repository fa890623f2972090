# SPDX-License-Identifier: MIT
#
# One program for each compiler's objects of the vector code.

VECTOR_BUILD := $(BUILD)/tests/module/crypto
VECTOR_OBJECTS := $(patsubst %,$(VECTOR_BUILD)/%.o,agreement main trace core/cipher core/record)
# Kernel code has absolute addresses.
VECTOR_LINK = -no-pie $(VECTOR_BUILD)/vector.o $(VECTOR_BUILD)/$1.a
VECTOR_COMPILE = $(CC) $(BASE_CPPFLAGS) $(OPENSSL_CFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) \
	-Wno-unused-parameter -MMD -MP -c -o $@ $<

$(VECTOR_BUILD)/core/%.o: kdtls/core/%.c
	@mkdir -p $(@D)
	$(VECTOR_COMPILE)

$(VECTOR_BUILD)/%.o: tests/module/crypto/%.c $(OPENSSL_READY)
	@mkdir -p $(@D)
	$(VECTOR_COMPILE)

$(VECTOR_BUILD)/%.a: tests/module/crypto/objects kdtls/crypto/run.h $(wildcard kdtls/crypto/aes/*)
	tests/module/crypto/objects $* $@

$(VECTOR_BUILD)/test_gcc $(VECTOR_BUILD)/test_clang $(VECTOR_BUILD)/test_arm64: \
$(VECTOR_BUILD)/test_%: $(VECTOR_OBJECTS) $(VECTOR_BUILD)/vector.o $(VECTOR_BUILD)/%.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(VECTOR_OBJECTS) $(call VECTOR_LINK,$*) -lcmocka $(OPENSSL_LIBS)

$(VECTOR_BUILD)/four_lanes.o: kdtls/crypto/aes/width_512.c
	$(subst $(CC),$(CC) -Itests/module/crypto/four_lanes,$(VECTOR_COMPILE)) -O1 -mavx -maes -mpclmul \
		-fno-strict-aliasing -Wno-psabi -Wno-sign-compare

# Its object comes first, so the archive's is not used.
$(VECTOR_BUILD)/test_four_lanes: $(VECTOR_BUILD)/four_lanes.o $(VECTOR_OBJECTS) \
		tests/module/crypto/vector.c $(VECTOR_BUILD)/gcc.a
	$(CC) $(BASE_CPPFLAGS) $(CFLAGS) -DEMULATED_BITS=512 $(LDFLAGS) -no-pie -o $@ $^ -lcmocka $(OPENSSL_LIBS)

-include $(VECTOR_OBJECTS:.o=.d) $(VECTOR_BUILD)/vector.d $(VECTOR_BUILD)/four_lanes.d

HOST_TESTS += $(VECTOR_BUILD)/test_gcc
SLOW_HOST_TESTS += $(addprefix tests/module/crypto/,api.test arm64.test choice.test \
	clang.test four-lanes.test)
