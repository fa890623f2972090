// SPDX-License-Identifier: GPL-2.0-only
#include <net/sock.h>

const struct sockcm_cookie cookie = { .priority = 1 };
