# SPDX-License-Identifier: MIT
#
# One program, which runs in the guest. It includes uapi/ but not kdtls/core/, so that its
# peer is an independent implementation. It has no sanitizers, since the guest is slow.

SOCKET_TESTS := $(BUILD)/tests/module/test_socket
# Every subfolder is part of it, except those that have their own rules.mk.
SOCKET_SOURCES := $(filter-out $(addsuffix %,$(dir $(wildcard tests/module/*/rules.mk))), \
	$(sort $(wildcard tests/module/*.c tests/module/*/*.c)))
SOCKET_OBJECTS := $(SOCKET_SOURCES:%.c=$(BUILD)/%.o)
SOCKET_COMPILE = $(CC) -D_GNU_SOURCE -Iuapi -Itests/module -I$(BUILD)/tests/module $(OPENSSL_CFLAGS) \
	$(shell $(PKG_CONFIG) --cflags libnl-genl-3.0) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<
SOCKET_LINK = $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -pthread -lcmocka -luring -lm $(OPENSSL_LIBS) \
	$(shell $(PKG_CONFIG) --libs libnl-genl-3.0)

$(SOCKET_OBJECTS): $(BUILD)/%.o: %.c $(OPENSSL_READY)
	@mkdir -p $(@D)
	$(SOCKET_COMPILE)

$(BUILD)/tests/module/refusals.inc: tests/module/parity/refusals.awk libkdtls/man/kdtls.7
	@mkdir -p $(@D)
	awk -f $^ >$@

$(BUILD)/tests/module/parity/parity.o: $(BUILD)/tests/module/refusals.inc

$(SOCKET_TESTS): $(SOCKET_OBJECTS)
	$(SOCKET_LINK)

-include $(SOCKET_OBJECTS:.o=.d)

HOST_TESTS += tests/module/netlink-spec.test tests/module/requirements.test
GUEST_TESTS += $(SOCKET_TESTS) tests/module/device/policy.test
SLOW_HOST_TESTS += tests/module/expiry.test tests/module/low-memory.test
