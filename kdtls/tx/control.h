/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_TX_CONTROL_H
#define _KDTLS_TX_CONTROL_H

#include "base/state.h"
#include "sock.h"

int kdtls_control_append_ack(struct kdtls_sock *dsk, struct sk_buff *skb, unsigned int following);
void kdtls_control_warn_expiring(struct kdtls_sock *dsk);
void kdtls_tx_lock(struct kdtls_sock *dsk);
bool kdtls_tx_trylock(struct kdtls_sock *dsk);
void kdtls_tx_unlock(struct kdtls_sock *dsk);
void kdtls_tx_unlock_and_lend(struct kdtls_sock *dsk);
void __kdtls_control_kick(struct kdtls_sock *dsk);
void kdtls_control_init(struct kdtls_sock *dsk);
void kdtls_control_want_update(struct kdtls_sock *dsk, bool peer_too);
void kdtls_control_acknowledge(struct kdtls_sock *dsk, struct kdtls_record_number number,
			       bool restart);
void kdtls_control_abort(struct kdtls_sock *dsk, int error, enum kdtls_alert alert);
bool kdtls_control_protocol_error(struct kdtls_sock *dsk, enum kdtls_alert alert);
void kdtls_control_close(struct kdtls_sock *dsk);
void kdtls_control_peer_closed(struct kdtls_sock *dsk);
void kdtls_control_purge(struct kdtls_sock *dsk);

static inline bool kdtls_tx_at_soft_limit(const struct kdtls_sock *dsk)
{
	u64 limit = READ_ONCE(dsk->options.limits.blocks);

	return dsk->tx.blocks >= limit - limit / 4;
}

static inline void kdtls_control_after_send(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->tx.lock);

	if (unlikely(kdtls_test_flag(dsk, KDTLS_FLIGHT_IDLE)))
		kdtls_control_post(dsk, KDTLS_EVENT_TRAFFIC);
	else if (unlikely(kdtls_tx_at_soft_limit(dsk)) &&
		 !kdtls_test_any_flag(dsk, BIT(KDTLS_IN_FLIGHT) | BIT(KDTLS_EXPIRING)))
		kdtls_control_post(dsk, KDTLS_EVENT_FLIGHT);
}

/* Handles the posted events now, or leaves them to the current holder of tx.lock. */
static inline void kdtls_control_kick(struct kdtls_sock *dsk)
{
	if (unlikely(READ_ONCE(dsk->control.events)))
		__kdtls_control_kick(dsk);
}

#endif /* _KDTLS_TX_CONTROL_H */
