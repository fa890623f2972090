/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_TX_TIMER_H
#define _KDTLS_TX_TIMER_H

#include "sock.h"

void kdtls_tx_timer_init(struct kdtls_sock *dsk);
void kdtls_tx_timer_set(struct kdtls_sock *dsk, enum kdtls_deadline which, unsigned long delay);
void kdtls_tx_timer_clear(struct kdtls_sock *dsk, enum kdtls_deadline which);
void kdtls_tx_timer_clear_all(struct kdtls_sock *dsk);
unsigned long kdtls_tx_timer_expire(struct kdtls_sock *dsk);

/* Leaves a deadline that is already set as it is. */
static inline void kdtls_tx_timer_start(struct kdtls_sock *dsk, enum kdtls_deadline which,
					unsigned long delay)
{
	if (!dsk->tx.deadlines[which])
		kdtls_tx_timer_set(dsk, which, delay);
}

#endif /* _KDTLS_TX_TIMER_H */
