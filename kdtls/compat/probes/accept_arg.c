// SPDX-License-Identifier: GPL-2.0-only
#include <net/sock.h>

const struct proto_accept_arg arg = { .flags = 0 };
