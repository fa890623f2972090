// SPDX-License-Identifier: GPL-2.0-only
#include <net/sock.h>

const struct proto proto = { .ipv6_pinfo_offset = 0 };
