/* SPDX-License-Identifier: MIT */
/* One established socket of a tunnel, at either end. */
#ifndef KDTLS_TUNNEL_CONNECTION_H
#define KDTLS_TUNNEL_CONNECTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "service/identity.h"
#include "tunnel/control_msg.h"
#include "tunnel/liveness.h"
#include "tunnel/offer.h"
#include "tunnel/offer_channel.h"
#include "tunnel/prober.h"
#include "tunnel/settings.h"
#include "tunnel/tunnel.h"
#include "util/macros.h"
#include "util/sockaddr.h"

#define RECORD_BUDGET 32
/* The least and the most time that a replaced connection is kept for packets in flight */
#define MIN_DRAIN (2 * USEC_PER_SEC)
#define MAX_DRAIN (20 * USEC_PER_SEC)

/* A time on two clocks. Only the wall clock can be set, and runs while the machine is suspended. */
struct timestamp {
	int64_t monotonic;
	time_t wall;
};

/**
 * struct connection - one DTLS connection of a tunnel; times are from kdtls_now_us()
 * @tunnel: the one that it belongs to
 * @socket: non-blocking
 * @peer: the peer's address, for messages
 * @identity: who the peer is
 * @label: what messages put before @peer: at a server, the client's name. NULL is nothing
 * @id: its peer ID on the device, or 0 until it is attached
 * @prober: discovers the path MTU while the connection is in use
 * @migrations: DTLS_STAT_MOVES when it was last checked; a change restarts @prober
 * @liveness: when to send keepalives and probes
 * @peer_keepalive: the interval that the peer has offered, or KEEPALIVE_UNSET
 * @replies_sent: how many of the records sent were replies, which expect no answer
 * @offer_out: this end's offer
 * @offer_sent_at: when its current part was last sent
 * @offer_in: the peer's offer
 * @dropped_source: the last source address that was reported as not allowed
 * @dropped_source_at: when that was
 * @close_at: when its draining ends, or 0 if it has not been replaced
 * @trusted_until: the wall clock time at which the peer's chain or a CRL expires, or 0
 * @renew_by: when it ends because a reload could not check its peer, or 0
 * @opened: when the handshake finished
 * @renew_after: the age in seconds at which this end wants a new connection
 * @overdue: when it was found to be older than LATEST_RENEWAL, or all zero
 * @wants_renewal: it has reached @renew_after
 * @key_expiring: a key is near its usage limit, so POLLPRI stays set
 * @refused: ICMP has reported that the peer's port is closed, which anyone can forge
 * @end_text: why the connection has ended, or NULL while it is alive
 * @reason: that cause as a code for the goodbye message
 */
struct connection {
	struct tunnel *tunnel;
	int socket;
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];
	struct identity identity;
	char *label;
	__s64 id;
	struct prober prober;
	uint64_t migrations;
	struct liveness liveness;
	int64_t peer_keepalive;
	uint64_t replies_sent;
	struct offer_transfer offer_out;
	int64_t offer_sent_at;
	struct offer_transfer offer_in;
	struct kdtls_prefix dropped_source;
	int64_t dropped_source_at;
	int64_t close_at;
	time_t trusted_until;
	int64_t renew_by;
	struct timestamp opened;
	time_t renew_after;
	struct timestamp overdue;
	bool wants_renewal;
	bool key_expiring;
	bool refused;
	const char *end_text;
	enum reason reason;
};

static inline bool connection_is_in_use(const struct connection *connection)
{
	return connection->id && !connection->close_at && !connection->end_text;
}

/*
 * A received record. Unless @is_control is set, only the type in @msg is valid. If it has completed
 * an offer, @has_offer is set, and the caller frees @offer.net.
 */
struct received {
	union {
		struct control_msg msg;
		struct mtu_probe mtu_probe;
		struct offer_part offer_part;
		char bytes[DTLS_MAX_RECORD];
	};
	size_t len;
	bool is_control;
	bool has_offer;
	struct offer offer;
};

/* Takes ownership of @fd. A failure ends the connection, which must be closed all the same. */
void connection_open(struct connection *connection, struct tunnel *tunnel, int fd,
		     const struct kdtls_session *session);
/* Logs a line that names the peer. */
__printf(2, 3) void connection_log(const struct connection *connection, const char *fmt, ...);
/* These add what the handshake has agreed, and who the peer is. */
void connection_log_handshake(const struct connection *connection, const char *text);
void connection_log_up(const struct connection *connection);
const char *connection_protocol(const struct connection *connection);
const char *connection_suite(const struct connection *connection);
/* Ends the connection unless the peer's credential is known to pass the current settings. */
void connection_recheck(struct connection *connection);
/* Marks the connection as ended, without sending or closing anything. */
void connection_end(struct connection *connection, enum reason reason);
/* Sends a goodbye message, closes the socket, and frees what the connection holds. */
void connection_close(struct connection *connection, enum reason reason);

/* Attaches it to the device in place of @old, which may be NULL. A failure ends the connection. */
bool connection_attach(struct connection *connection, const struct connection *old,
		       const struct kdtls_prefix *allowed, size_t count);
/* Sets its allowed prefixes. A failure ends the connection, unless is_resource_error() holds. */
bool connection_allow(struct connection *connection, const struct kdtls_prefix *allowed,
		      size_t count);
uint64_t connection_counter(const struct connection *connection, enum dtls_stat counter);

/* Returns false, with errno set, if the send fails. */
bool connection_send_record(struct connection *connection, const void *record, size_t len);
/* Adds the magic and the mode flag to @msg, and sends it once; it may be lost. */
void connection_send_control(struct connection *connection, struct control_msg *msg);
/*
 * Returns false if no record is queued or the connection has ended. Before it is attached, a data
 * record is only peeked at, so that the device still gets it.
 */
bool connection_receive(struct connection *connection, struct received *received);
/* Sends @offer, until it arrives or is replaced. Returns false if memory runs out. */
bool connection_offer(struct connection *connection, const struct offer_bytes *offer);
/* Replies to @received if that is a probe. */
void connection_reply(struct connection *connection, struct received *received);
/* Call this on POLLPRI, and after this end has migrated the connection. */
void connection_handle_pollpri(struct connection *connection);

/* The keepalive interval that both ends use, in microseconds, or 0 for none */
int64_t connection_keepalive(const struct connection *connection);
/* How often connection_tick() must be called, in microseconds */
int64_t tick_interval(const struct tunnel_settings *settings);
/*
 * Sends keepalives, and ends the connection if the peer is dead, no longer trusted or overdue for a
 * handshake. Returns true if the caller should send a probe.
 */
bool connection_tick(struct connection *connection);

#endif /* KDTLS_TUNNEL_CONNECTION_H */
