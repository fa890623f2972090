/* SPDX-License-Identifier: MIT */
/* Padded probes for the MTU of a connection's path, in the direction in which this end sends. */
#ifndef KDTLS_TUNNEL_PROBER_H
#define KDTLS_TUNNEL_PROBER_H

#include <stdint.h>

#include "notice.h"
#include "pmtu.h"

struct connection;

/**
 * struct prober - times are those of now_us()
 * @pmtu: the search
 * @told: its state as the device knows it
 * @size: of the probe that awaits its answer, or 0
 * @round: counts the probes, but not their retransmissions
 * @first_round: answers to earlier ones are about a path that has changed since
 * @timeout: until the next retransmission
 * @due_at: when that is, or else the next look at the traffic
 * @checked_at: the end of the last search
 * @sent_bytes: the socket's count at that time, or at the last look
 * @sent_records: likewise
 */
struct prober {
	struct pmtu pmtu;
	struct pmtu told;
	unsigned int size;
	uint32_t round;
	uint32_t first_round;
	int64_t timeout;
	int64_t due_at;
	int64_t checked_at;
	uint64_t sent_bytes;
	uint64_t sent_records;
};

/* For a connection that was just attached. Unless @old is NULL, it starts from that one's MTU. */
void prober_start(struct connection *connection, const struct connection *old);
/* For a connection that has moved */
void prober_restart(struct connection *connection);
void prober_tick(struct connection *connection);
void prober_note_answer(struct connection *connection, const struct mtu_probe *answer);

#endif /* KDTLS_TUNNEL_PROBER_H */
