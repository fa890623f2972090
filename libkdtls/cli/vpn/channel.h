/* SPDX-License-Identifier: MIT */
/* One peer of the device, at either end: an established DTLS socket, or a fallback peer. */
#ifndef KDTLS_VPN_CHANNEL_H
#define KDTLS_VPN_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "net/prefix.h"
#include "service/identity.h"
#include "util/macros.h"
#include "util/sockaddr.h"
#include "vpn/liveness.h"
#include "vpn/prober.h"
#include "vpn/record.h"
#include "vpn/tunnel.h"

#define RECORD_BUDGET 32
/* The least time that a replaced channel is kept for packets in flight */
#define MIN_DRAIN (2 * USEC_PER_SEC)

/**
 * struct channel - used by the main thread only; times are from kdtls_now_us()
 * @tunnel: the one that it belongs to
 * @socket: non-blocking. A fallback peer has none, and uses no field after @end_text
 * @peer: the peer's address, for messages
 * @label: what messages put before @peer, such as a client's name, or NULL. Its owner frees it
 * @id: its peer ID on the device, or 0 while it is not attached
 * @max_payload: the largest record that the peer takes
 * @dropped_source: the last source address that was reported as not allowed
 * @dropped_source_at: when that was
 * @close_at: when its draining ends, or 0 if it has not been replaced
 * @end_text: why it has ended, or NULL while it is alive
 * @keepalive: the interval at which both ends send keepalives, or 0 for none
 * @prober: discovers the path MTU while the channel is in use
 * @migrations: DTLS_STAT_MOVES when it was last checked; a change restarts @prober
 * @liveness: when to send keepalives and probes
 * @replies_sent: how many of the records sent were replies, which expect no answer
 * @key_expiring: a key is near its usage limit, so POLLPRI stays set
 * @refused: ICMP has reported that the peer's port is closed, which anyone can forge
 */
struct channel {
	struct tunnel *tunnel;
	int socket;
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];
	char *label;
	__s64 id;
	unsigned int max_payload;
	struct kdtls_prefix dropped_source;
	int64_t dropped_source_at;
	int64_t close_at;
	const char *end_text;
	int64_t keepalive;
	struct prober prober;
	uint64_t migrations;
	struct liveness liveness;
	uint64_t replies_sent;
	bool key_expiring;
	bool refused;
};

static inline bool channel_is_in_use(const struct channel *channel)
{
	return channel->id && !channel->close_at && !channel->end_text;
}

/* Takes ownership of the DTLS socket @fd. A failure ends the channel; close it even so. */
void channel_open(struct channel *channel, struct tunnel *tunnel, int fd);
void channel_close(struct channel *channel);

/* Logs a line that names the peer. */
__printf(2, 3) void channel_log(const struct channel *channel, const char *fmt, ...);
/* The same, with what the handshake has agreed and who the peer is after @text. */
void channel_log_handshake(const struct channel *channel, const char *text, const char *protocol,
			   const char *suite, const struct identity *identity);
const char *channel_protocol(const struct channel *channel);
const char *channel_suite(const struct channel *channel);
uint64_t channel_counter(const struct channel *channel, enum dtls_stat counter);

/* Attaches the socket in place of @old, which may be NULL. Logs and returns false on failure. */
bool channel_attach(struct channel *channel, const struct channel *old,
		    const struct prefix_list *allowed);
/* Attaches a fallback peer instead. Returns its descriptor, or logs and returns -1. */
int channel_attach_fallback(struct channel *channel, const struct prefix_list *allowed);
/* Returns false, and leaves it attached, if descriptors or memory run out. */
bool channel_detach(struct channel *channel);
/* Sets its prefixes. Returns 0 or -errno, which it logs unless it is a lack of resources. */
int channel_allow(struct channel *channel, const struct prefix_list *allowed);

/* Returns false, with errno set, if the send fails. */
bool channel_send(struct channel *channel, const void *record, size_t len);
/*
 * Returns the length of the next record, 0 after the peer's close_notify, or -1. While the channel
 * is not attached, a data record is only peeked at, so that the device still gets it.
 */
ssize_t channel_receive(struct channel *channel, uint8_t record[DTLS_MAX_RECORD]);
/* Sends the @probe back as its reply. */
void channel_reply(struct channel *channel, uint8_t *probe, size_t len);
/* Call this on POLLPRI, and after this end has migrated the connection. */
void channel_handle_pollpri(struct channel *channel);

/* How often channel_tick() must be called, in microseconds */
int64_t tick_interval(const struct tunnel_settings *settings);
/* Sends keepalives and MTU probes, and judges the peer. */
enum liveness_verdict channel_tick(struct channel *channel);

#endif /* KDTLS_VPN_CHANNEL_H */
