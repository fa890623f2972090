// SPDX-License-Identifier: GPL-2.0-only
/* Must not compile: otherwise a wrong function type passes for a right one. */
#include <linux/net.h>

int wrong_release(char nonsense);

const struct proto_ops ops = { .release = wrong_release };
