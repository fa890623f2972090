/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_RECV_H
#define _KDTLS_RX_RECV_H

#include "sock.h"

int kdtls_recv(struct kdtls_sock *dsk, struct msghdr *msg, int flags, bool by_agent);
int kdtls_rx_next_len(struct kdtls_sock *dsk);
__poll_t kdtls_rx_poll(struct kdtls_sock *dsk, bool exact);

#endif /* _KDTLS_RX_RECV_H */
