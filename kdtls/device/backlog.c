// SPDX-License-Identifier: GPL-2.0-only
/*
 * Bounds a peer's encrypted packets in the queues below its socket by the time that they take to
 * leave. A send buffer's worth lasts seconds on a slow link, and in a FIFO no flow can pass it.
 * What does not fit waits in the peer's queue, which is fair.
 */
#include "device/device.h"

#define TARGET_MS 50
/* Of truesize: a few packets */
#define MIN_LIMIT SZ_8K

void kdtls_peer_backlog_init(struct kdtls_device_peer *peer)
{
	peer->backlog.limit = MIN_LIMIT;
}

static unsigned int kdtls_peer_backlog_limit(const struct kdtls_device_peer *peer)
{
	return min_t(unsigned int, READ_ONCE(peer->backlog.limit),
		     READ_ONCE(peer->dsk->inet.sk.sk_sndbuf));
}

/* Whether a worker that found no room may go on. Needs no lock. */
bool kdtls_peer_backlog_is_low(const struct kdtls_device_peer *peer)
{
	return sk_wmem_alloc_get(&peer->dsk->inet.sk) <= kdtls_peer_backlog_limit(peer) / 2;
}

/* Sets the limit to what leaves in TARGET_MS, at the rate since the backlog was full. */
static void kdtls_peer_backlog_adapt(struct kdtls_peer_backlog *backlog, unsigned int bytes)
{
	u64 drained = backlog->full_bytes - min(bytes, backlog->full_bytes);
	u64 limit = div_u64(drained * TARGET_MS, jiffies_to_msecs(jiffies - backlog->full_at) + 1);

	WRITE_ONCE(backlog->limit, clamp_t(u64, limit, MIN_LIMIT, INT_MAX));
	WRITE_ONCE(backlog->full_bytes, 0);
}

/* Whether another packet may be encrypted. Call it only if there is one. */
bool kdtls_peer_backlog_has_room(struct kdtls_device_peer *peer)
{
	struct kdtls_peer_backlog *backlog = &peer->backlog;
	struct kdtls_sock *dsk = peer->dsk;
	unsigned int bytes = sk_wmem_alloc_get(&dsk->inet.sk);

	kdtls_assert_owned(&dsk->tx);

	/* Packets that are held for a path check say nothing about the link. */
	if (unlikely(dsk->paths.holding)) {
		WRITE_ONCE(backlog->full_bytes, 0);
		return true;
	}
	if (unlikely(backlog->full_bytes)) {
		if (!kdtls_peer_backlog_is_low(peer))
			return false;
		kdtls_peer_backlog_adapt(backlog, bytes);
	}
	if (dsk->tx.batch.skb)
		bytes += dsk->tx.batch.skb->truesize;
	if (likely(bytes < kdtls_peer_backlog_limit(peer)))
		return true;
	WRITE_ONCE(backlog->full_bytes, bytes);
	backlog->full_at = jiffies;
	return false;
}
