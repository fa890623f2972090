/* SPDX-License-Identifier: MIT */
/* Sends padded probes to find a channel's path MTU, in this end's sending direction. */
#ifndef KDTLS_VPN_PROBER_H
#define KDTLS_VPN_PROBER_H

#include <stdint.h>

#include "vpn/record.h"
#include "vpn/pmtu.h"

struct channel;

/**
 * struct prober - the state of probing; times are from kdtls_now_us()
 * @pmtu: the state of the search
 * @applied: the confirmed size and the limit that the device has been given
 * @size: the size of the probe that awaits its reply, or 0
 * @round: counts the probes, but not their retransmissions
 * @bare_replies: to the last two probes, or -1 if another probe may be answered too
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
	int bare_replies;
	uint32_t first_round;
	int64_t timeout;
	int64_t due_at;
	int64_t checked_at;
	uint64_t sent_bytes;
	uint64_t sent_records;
};

/* Starts on a newly attached channel, from the path MTU of @old unless that is NULL. */
void prober_start(struct channel *channel, const struct channel *old);
/* Starts over after the channel has migrated. */
void prober_restart(struct channel *channel);
void prober_tick(struct channel *channel);
void prober_handle_reply(struct channel *channel, const struct mtu_probe *reply);
/* Takes a reply that does not tell which probe it is for, as openconnect sends. */
void prober_handle_bare_reply(struct channel *channel);
/* Call it when sending any other probe that may get such a reply. */
void prober_ignore_bare_replies(struct channel *channel);

#endif /* KDTLS_VPN_PROBER_H */
