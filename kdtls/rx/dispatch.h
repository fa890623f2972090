/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_DISPATCH_H
#define _KDTLS_RX_DISPATCH_H

#include "sock.h"

/* Whether the arrival of an application record changes nothing in the connection's state. */
static inline bool kdtls_dispatch_is_steady(const struct kdtls_sock *dsk)
{
	unsigned long mask = BIT(KDTLS_CONFIRMED) | BIT(KDTLS_FLIGHT_IDLE) |
			     BIT(KDTLS_PEER_CLOSED) | BIT(KDTLS_ANNOUNCING);

	return (READ_ONCE(dsk->flags) & mask) == BIT(KDTLS_CONFIRMED);
}

void kdtls_dispatch_alert(struct kdtls_sock *dsk, const struct kdtls_reader *reader);
bool kdtls_dispatch_record(struct kdtls_sock *dsk, struct kdtls_reader *reader);

#endif /* _KDTLS_RX_DISPATCH_H */
