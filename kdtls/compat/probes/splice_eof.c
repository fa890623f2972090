// SPDX-License-Identifier: GPL-2.0-only
#include <linux/net.h>

const struct proto_ops ops = { .splice_eof = NULL };
