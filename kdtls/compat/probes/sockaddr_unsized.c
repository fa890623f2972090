// SPDX-License-Identifier: GPL-2.0-only
#include <linux/net.h>

const size_t size = sizeof(struct sockaddr_unsized);
