// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "common/deadline.h"
#include "vpn/liveness.h"
#include "vpn/settings.h"

/* A peer cannot make this end send more often. */
#define MIN_ADOPTED USEC_PER_SEC
#define MAX_ADOPTED ((int64_t)MAX_KEEPALIVE_SECONDS * USEC_PER_SEC)

/* One end's choice counts for both. Of two the shorter counts, as that end needs the traffic. */
int64_t agreed_keepalive(int64_t own, int64_t peers)
{
	if (peers > 0)
		peers = MIN(MAX(peers, MIN_ADOPTED), MAX_ADOPTED);
	if (own > 0 && peers > 0)
		return MIN(own, peers);
	return own == KEEPALIVE_UNSET && peers == KEEPALIVE_UNSET ? DEFAULT_KEEPALIVE :
								    MAX(own, peers);
}

bool liveness_keepalive_is_due(struct liveness *liveness, int64_t keepalive, int64_t now)
{
	if (!keepalive || now < liveness->keepalive_sent_at + keepalive)
		return false;
	liveness->keepalive_sent_at = now;
	return true;
}

/* Without keepalives, silence means something only after this end has sent. */
bool liveness_is_in_doubt(const struct liveness *liveness, int64_t keepalive, int64_t now)
{
	int64_t interval = keepalive ?: DEFAULT_KEEPALIVE;
	int64_t since = keepalive ? liveness->last_rx_at : liveness->unanswered_since;

	return since && now - since >= interval + interval / 3;
}

void liveness_check_traffic(struct liveness *liveness, uint64_t records_sent, int64_t now)
{
	if (liveness->last_rx_at >= (liveness->unanswered_since ?: liveness->checked_at))
		liveness->unanswered_since = 0;
	else if (records_sent != liveness->records_sent && !liveness->unanswered_since)
		liveness->unanswered_since = now;
	liveness->records_sent = records_sent;
	liveness->checked_at = now;
}

/*
 * A peer is dead after three intervals of silence. Only the time of probing counts towards the last
 * of them, so a shorter interval or a stall of this process kills nobody unasked.
 */
enum liveness_verdict liveness_judge(struct liveness *liveness, int64_t keepalive, int64_t now)
{
	int64_t interval = keepalive ?: DEFAULT_KEEPALIVE;

	if (!liveness_is_in_doubt(liveness, keepalive, now)) {
		liveness->probing_since = 0;
		return PEER_ALIVE;
	}
	if (liveness->probing_since <= liveness->last_rx_at)
		liveness->probing_since = now;
	return now - liveness->probing_since >= 2 * interval - interval / 3 ? PEER_DEAD :
									      PEER_SUSPECT;
}
