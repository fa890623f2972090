/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_TX_HANDSHAKE_H
#define _KDTLS_TX_HANDSHAKE_H

#include "sock.h"

/* How long the last flight is retransmitted on demand: two maximum segment lifetimes */
#define KDTLS_LAST_FLIGHT_LIFETIME (240 * HZ)

int kdtls_handshake_send(struct kdtls_sock *dsk, struct kdtls_flow *flow, u32 kind,
			 struct iov_iter *from);
void kdtls_last_flight_resend(struct kdtls_sock *dsk);
void kdtls_last_flight_purge(struct kdtls_sock *dsk);

#endif /* _KDTLS_TX_HANDSHAKE_H */
