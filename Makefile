# SPDX-License-Identifier: MIT

VERSION := 0.1.0
BUILD := build

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wmissing-prototypes -Wshadow
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
# What any user-space file needs to see uapi/ and kdtls/core/.
BASE_CPPFLAGS := -D_GNU_SOURCE -Iuapi -Ikdtls -Ikdtls/core/env/user
CORE_SOURCES := $(wildcard kdtls/core/*.c)

# Each rules.mk adds to these. A test is a program that prints TAP.
PRODUCTS :=
HOST_TESTS :=
GUEST_TESTS :=
TEST_HELPERS :=

.DELETE_ON_ERROR:
.PHONY: all clean
all:

include libkdtls/openssl/rules.mk
include libkdtls/man/rules.mk libkdtls/completion/rules.mk
include $(wildcard kdtls/rules.mk libkdtls/rules.mk tests/*/rules.mk tests/rules.mk)

all: $(PRODUCTS)

clean:
	rm -rf $(BUILD)
