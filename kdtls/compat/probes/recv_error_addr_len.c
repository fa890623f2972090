// SPDX-License-Identifier: GPL-2.0-only
#include <net/sock.h>
#include <net/inet_common.h>

int (*const receive)(struct sock *sk, struct msghdr *msg, int len, int *addr_len) = inet_recv_error;
