// SPDX-License-Identifier: GPL-2.0-only
#include <net/inet_sock.h>

const int flag = INET_FLAGS_RECVERR;
