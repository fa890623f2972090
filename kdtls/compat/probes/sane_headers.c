// SPDX-License-Identifier: GPL-2.0-only
/* Must compile: otherwise every probe fails for some other reason. */
#include <net/sock.h>

const struct proto_ops ops = { .family = PF_INET };
