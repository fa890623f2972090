# SPDX-License-Identifier: MIT
#
# host_*.c run the program's parsers under the sanitizers. The fuzzers link the same objects.

GUARDS := tests/cli/openconnect/guards
GUARDS_HOST_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard $(GUARDS)/host_*.c))

$(GUARDS_HOST_TESTS): $(BUILD)/%: $(LIBRARY_BUILD)/sanitized/%.o $(MODEL_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ -lcmocka $(OPENSSL_LIBS) $(PARSER_LIBS)

PARSER_OBJECTS := $(patsubst %,$(LIBRARY_BUILD)/sanitized/libkdtls/cli/%.o, \
	$(addprefix openconnect/,cookie form guessing http session_file terms) \
	common/escape common/fail common/map common/users net/dns net/prefix net/setup service/conf vpn/offered)
PARSER_USERS := $(GUARDS_HOST_TESTS) \
	$(patsubst tests/library/fuzz/fuzz_%.c,$(BUILD)/tests/library/fuzz/%,$(wildcard tests/library/fuzz/fuzz_oc_*.c))
$(PARSER_USERS): $(PARSER_OBJECTS)
# The linker drops the functions that need a device, even if the tables of libFuzzer list them.
$(PARSER_USERS): private PARSER_LIBS := -lexpat -lhttp_parser -Wl,--gc-sections,-z,start-stop-gc
$(LIBRARY_BUILD)/sanitized/libkdtls/cli/%.o: CPPFLAGS += $(COMMAND_CFLAGS) -ffunction-sections
$(LIBRARY_BUILD)/sanitized/$(GUARDS)/%.o: CPPFLAGS += -Itests/library -Ilibkdtls/cli $(COMMAND_CFLAGS)
-include $(wildcard $(LIBRARY_BUILD)/sanitized/$(GUARDS)/*.d $(LIBRARY_BUILD)/sanitized/libkdtls/cli/*/*.d)

HOST_TESTS += $(GUARDS_HOST_TESTS) $(GUARDS)/usage.test
SLOW_GUEST_TESTS += $(patsubst %,$(GUARDS)/%.test,client limits processes sessions)
