/* SPDX-License-Identifier: MIT */
/* Sends padded probes to find a connection's path MTU, in this end's sending direction. */
#ifndef KDTLS_TUNNEL_PROBER_H
#define KDTLS_TUNNEL_PROBER_H

#include <stdint.h>

#include "tunnel/control_msg.h"
#include "tunnel/pmtu.h"

struct connection;

/**
 * struct prober - the state of probing; times are from kdtls_now_us()
 * @pmtu: the state of the search
 * @applied: the confirmed size and the limit that the device has been given
 * @size: the size of the probe that awaits its reply, or 0
 * @round: counts the probes, but not their retransmissions
 * @first_round: replies to earlier rounds describe a path that has changed since
 * @timeout: the retransmission timeout
 * @due_at: when to retransmit, or else when to check the traffic again
 * @checked_at: when the last search ended
 * @sent_bytes: DTLS_STAT_TX_BYTES at the end of that search, or at the last traffic check
 * @sent_records: DTLS_STAT_TX_RECORDS at the same time
 */
struct prober {
	struct pmtu pmtu;
	struct pmtu applied;
	unsigned int size;
	uint32_t round;
	uint32_t first_round;
	int64_t timeout;
	int64_t due_at;
	int64_t checked_at;
	uint64_t sent_bytes;
	uint64_t sent_records;
};

/* Starts on a newly attached connection, from the path MTU of @old unless that is NULL. */
void prober_start(struct connection *connection, const struct connection *old);
/* Starts over after the connection has migrated. */
void prober_restart(struct connection *connection);
void prober_tick(struct connection *connection);
void prober_handle_reply(struct connection *connection, const struct mtu_probe *reply);

#endif /* KDTLS_TUNNEL_PROBER_H */
