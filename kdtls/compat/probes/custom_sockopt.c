// SPDX-License-Identifier: GPL-2.0-only
#include <linux/net.h>

const int flag = SOCK_CUSTOM_SOCKOPT;
