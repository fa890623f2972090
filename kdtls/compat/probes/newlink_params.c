// SPDX-License-Identifier: GPL-2.0-only
#include <net/rtnetlink.h>

const struct rtnl_newlink_params params = { .tb = NULL };
