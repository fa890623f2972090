// SPDX-License-Identifier: GPL-2.0-only
/* DTLS_INFO and DTLS_STATS: snapshots that take no lock. */
#include "conn/info.h"
#include "crypto/backend.h"
#include "sock.h"

/* Takes no lock, so the fields may be of slightly different moments. */
void kdtls_info_get(struct kdtls_sock *dsk, struct dtls_info *info)
{
	/* Pairs with kdtls_conn_make_key(). */
	const struct kdtls_cipher *cipher = smp_load_acquire(&dsk->suite.cipher);
	/* Pairs with the barriers before the flags of the alerts are set. */
	unsigned long flags = smp_load_acquire(&dsk->flags);

	memset(info, 0, sizeof(*info));
	info->error = -kdtls_sk_failure(dsk);
	info->state = info->error ? DTLS_STATE_FAILED : READ_ONCE(dsk->state);
	if (cipher) {
		info->role = dsk->suite.role;
		info->cipher = cipher->id;
		info->version = dsk->suite.version;
		info->suite = dsk->suite.number;
		strscpy(info->driver, kdtls_backend_driver(cipher), sizeof(info->driver));
	}
	if (flags & BIT(KDTLS_ALERT_RECEIVED)) {
		info->flags |= DTLS_INFO_ALERT_RECEIVED;
		info->alert_received = READ_ONCE(dsk->alert_received);
	}
	if (flags & BIT(KDTLS_ALERT_SENT)) {
		info->flags |= DTLS_INFO_ALERT_SENT;
		info->alert_sent = READ_ONCE(dsk->alert_sent);
	}
	if (flags & BIT(KDTLS_IN_FLIGHT))
		info->flags |= DTLS_INFO_UNACKNOWLEDGED;
	if (flags & BIT(KDTLS_EXPIRING))
		info->flags |= DTLS_INFO_KEY_EXPIRING;
	if (flags & BIT(KDTLS_MOVED))
		info->flags |= DTLS_INFO_MOVED;
	if (flags & BIT(KDTLS_CIDS))
		info->flags |= DTLS_INFO_CIDS;
	if (flags & BIT(KDTLS_PATH_CHECKS))
		info->flags |= DTLS_INFO_PATH_CHECKS;
	if (flags & BIT(KDTLS_BY_AGENT))
		info->flags |= DTLS_INFO_BY_AGENT;
	if (READ_ONCE(dsk->paths.check))
		info->flags |= DTLS_INFO_CHECKING;
	info->rx_cid_len = READ_ONCE(dsk->cids.len);
	info->tx_cid_len = READ_ONCE(dsk->tx.cid_len);
	info->spare_cids = READ_ONCE(dsk->cids.spare_count);
	info->tickets = READ_ONCE(dsk->rx.tickets.count);
	info->last_rx_ms = min_t(u64, jiffies64_to_msecs(jiffies - READ_ONCE(dsk->rx.last_record)),
				 U32_MAX);
	info->tx_epoch = READ_ONCE(dsk->tx.epoch);
	info->rx_epoch = READ_ONCE(dsk->rx.epoch);
	info->tx_blocks = READ_ONCE(dsk->tx.blocks);
}

void kdtls_stats_get(struct kdtls_sock *dsk, u64 *stats)
{
	unsigned int i;

	for (i = 0; i < __DTLS_STAT_COUNT; i++)
		stats[i] = atomic64_read(&dsk->stats[i]);
}
