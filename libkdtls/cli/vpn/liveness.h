/* SPDX-License-Identifier: MIT */
/* Keepalives, and when a silent peer is probed and then given up. This does no I/O. */
#ifndef KDTLS_VPN_LIVENESS_H
#define KDTLS_VPN_LIVENESS_H

#include <stdbool.h>
#include <stdint.h>

/**
 * struct liveness - times are in microseconds
 * @keepalive_sent_at: when the last keepalive was sent, or else when the connection was made
 * @last_rx_at: when the last known record arrived
 * @checked_at: when liveness_check_traffic() last ran
 * @records_sent: its count at that time
 * @unanswered_since: without keepalives: since when a record has had no answer, or 0
 * @probing_since: since when the peer has been probed in vain, or 0
 */
struct liveness {
	int64_t keepalive_sent_at;
	int64_t last_rx_at;
	int64_t checked_at;
	uint64_t records_sent;
	int64_t unanswered_since;
	int64_t probing_since;
};

enum liveness_verdict {
	PEER_ALIVE,
	PEER_SUSPECT, /* probe it */
	PEER_DEAD,
};

/* The interval that both ends use, or 0 for none. Each argument may be KEEPALIVE_UNSET. */
int64_t agreed_keepalive(int64_t own, int64_t peers);

/* Returns whether to send a keepalive now. */
bool liveness_keepalive_is_due(struct liveness *liveness, int64_t keepalive, int64_t now);
/* Whether the verdict depends on records that arrived after @liveness->last_rx_at. */
bool liveness_is_in_doubt(const struct liveness *liveness, int64_t keepalive, int64_t now);
/* Call it regularly without keepalives. @records_sent counts all that expect an answer. */
void liveness_check_traffic(struct liveness *liveness, uint64_t records_sent, int64_t now);
enum liveness_verdict liveness_judge(struct liveness *liveness, int64_t keepalive, int64_t now);

#endif /* KDTLS_VPN_LIVENESS_H */
