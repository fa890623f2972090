// SPDX-License-Identifier: GPL-2.0-only
#include <net/inet_sock.h>

const int flags[] = { INET_FLAGS_RECVERR6, INET_FLAGS_DONTFRAG };
