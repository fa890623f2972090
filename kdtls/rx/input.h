/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_INPUT_H
#define _KDTLS_RX_INPUT_H

#include "base/scratch.h"
#include "sock.h"

/* The most records, good or bad, that one hold of rx.lock processes */
#define KDTLS_READER_BUDGET 256

static inline void kdtls_reader_begin(struct kdtls_reader *reader)
{
	reader->scratch = NULL;
	reader->budget = KDTLS_READER_BUDGET;
	reader->gro = NULL;
}

static inline void kdtls_reader_end(struct kdtls_reader *reader)
{
	if (reader->scratch)
		kdtls_scratch_put(reader->scratch);
}

int kdtls_rx_process_record(struct kdtls_sock *dsk, struct kdtls_reader *reader);
bool kdtls_rx_queue_skb(struct kdtls_sock *dsk, struct sk_buff *skb, enum dtls_stat stat);
bool kdtls_rx_has_encrypted(struct kdtls_sock *dsk);
void kdtls_rx_skip_datagram(struct kdtls_rx *rx, const struct kdtls_reader *reader);
void kdtls_rx_drop(struct kdtls_sock *dsk, const struct kdtls_reader *reader,
		   enum dtls_stat reason);
void kdtls_rx_queue_record(struct kdtls_sock *dsk, const struct kdtls_record *record,
			   enum kdtls_charge_class first);
int kdtls_rx_fill(struct kdtls_sock *dsk, struct kdtls_reader *reader,
		  struct kdtls_record_queue *queue);
void kdtls_rx_hold_early(struct kdtls_sock *dsk, const struct kdtls_reader *reader);
void kdtls_rx_release_early(struct kdtls_sock *dsk);
void kdtls_rx_offer_to_device(struct kdtls_sock *dsk);
void kdtls_rx_purge(struct kdtls_sock *dsk);
void kdtls_rx_unlock(struct kdtls_sock *dsk);
long kdtls_rx_work(struct kdtls_sock *dsk);
void kdtls_rx_init(struct kdtls_sock *dsk);

static inline void kdtls_rx_lock(struct kdtls_sock *dsk)
{
	mutex_lock(&dsk->rx.lock);
	kdtls_direct_reclaim(&dsk->rx.direct);
}

static inline bool kdtls_rx_trylock(struct kdtls_sock *dsk)
{
	if (!mutex_trylock(&dsk->rx.lock))
		return false;
	kdtls_direct_reclaim(&dsk->rx.direct);
	return true;
}

#endif /* _KDTLS_RX_INPUT_H */
