// SPDX-License-Identifier: GPL-2.0-only
#include <linux/netdevice.h>

const struct net_device dev = { .lltx = true };
