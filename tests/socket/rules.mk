# SPDX-License-Identifier: MIT
#
# One program for the guest. It sees uapi/ but not kdtls/core/, so that its
# peer is an independent check, and has no sanitizers, since the guest is slow.

SOCKET_TESTS := $(BUILD)/tests/socket/test_socket
SOCKET_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(sort $(wildcard tests/socket/*.c tests/socket/*/*.c)))
SOCKET_COMPILE = $(CC) -D_GNU_SOURCE -Iuapi $(OPENSSL_CFLAGS) \
	$(shell $(PKG_CONFIG) --cflags libnl-genl-3.0) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<
SOCKET_LINK = $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -pthread -lcmocka -lm $(OPENSSL_LIBS) \
	$(shell $(PKG_CONFIG) --libs libnl-genl-3.0)

$(SOCKET_OBJECTS): $(BUILD)/%.o: %.c $(OPENSSL_READY)
	@mkdir -p $(@D)
	$(SOCKET_COMPILE)

$(SOCKET_TESTS): $(SOCKET_OBJECTS)
	$(SOCKET_LINK)

-include $(SOCKET_OBJECTS:.o=.d)

GUEST_TESTS += $(SOCKET_TESTS)
SLOW_HOST_TESTS += tests/socket/expiry.test tests/socket/scarce.test
