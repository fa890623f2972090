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
#include "tunnel/offer.h"
#include "tunnel/offer_channel.h"
#include "vpn/channel.h"
#include "vpn/settings.h"
#include "vpn/tunnel.h"
#include "vpn/status.h"

/* The most time that a replaced connection is kept for packets in flight */
#define MAX_DRAIN (20 * USEC_PER_SEC)

/* A time on two clocks. Only the wall clock can be set, and runs while the machine is suspended. */
struct timestamp {
	int64_t monotonic;
	time_t wall;
};

/**
 * struct connection - one DTLS connection of a tunnel; times are from kdtls_now_us()
 * @channel: its socket; first, so that the connection can be found from it
 * @identity: who the peer is
 * @peer_keepalive: the interval that the peer has offered, or KEEPALIVE_UNSET
 * @offer_out: this end's offer
 * @offer_sent_at: when its current part was last sent
 * @offer_in: the peer's offer
 * @trusted_until: the wall clock time at which the peer's chain or a CRL expires, or 0
 * @renew_by: when it ends because a reload could not check its peer, or 0
 * @opened: when the handshake finished
 * @renew_after: the age in seconds at which this end wants a new connection
 * @overdue: when it was found to be older than LATEST_RENEWAL, or all zero
 * @wants_renewal: it has reached @renew_after
 * @reason: why it has ended, as a code for the goodbye message
 */
struct connection {
	struct channel channel;
	struct identity identity;
	int64_t peer_keepalive;
	struct offer_transfer offer_out;
	int64_t offer_sent_at;
	struct offer_transfer offer_in;
	time_t trusted_until;
	int64_t renew_by;
	struct timestamp opened;
	time_t renew_after;
	struct timestamp overdue;
	bool wants_renewal;
	enum reason reason;
};

/*
 * A received record. Unless @is_control is set, only the type in @msg is valid. If it has completed
 * an offer, @has_offer is set, and the caller frees @offer.net.
 */
struct received {
	union {
		struct control_msg msg;
		struct offer_part offer_part;
		uint8_t bytes[DTLS_MAX_RECORD];
	};
	size_t len;
	bool is_control;
	bool has_offer;
	struct offer offer;
};

/* Takes ownership of @fd. A failure ends the connection, which must be closed all the same. */
void connection_open(struct connection *connection, struct tunnel *tunnel, int fd,
		     const struct kdtls_session *session);
/* These add what the handshake has agreed, and who the peer is. */
void connection_log_handshake(const struct connection *connection, const char *text);
void connection_log_up(const struct connection *connection);
bool connection_describe(const struct channel *channel, struct peer_status *status);
/* Ends the connection unless the peer's credential is known to pass the current settings. */
void connection_recheck(struct connection *connection);
/* Marks the connection as ended, without sending or closing anything. */
void connection_end(struct connection *connection, enum reason reason);
/* Sends a goodbye message, closes the socket, and frees what the connection holds. */
void connection_close(struct connection *connection, enum reason reason);

/* Attaches it to the device in place of @old, which may be NULL. A failure ends the connection. */
bool connection_attach(struct connection *connection, const struct connection *old,
		       const struct prefix_list *allowed);
/* Sets its allowed prefixes. A failure ends the connection, unless is_resource_error() holds. */
bool connection_allow(struct connection *connection, const struct prefix_list *allowed);

/* Adds the magic and the mode flag to @msg, and sends it once; it may be lost. */
void connection_send_control(struct connection *connection, struct control_msg *msg);
/* Returns false if no record is queued or the connection has ended. */
bool connection_receive(struct connection *connection, struct received *received);
/* Sends @offer, until it arrives or is replaced. Returns false if memory runs out. */
bool connection_offer(struct connection *connection, const struct offer_bytes *offer);
/* Replies to @received if that is a probe. */
void connection_reply(struct connection *connection, struct received *received);

/*
 * Sends keepalives, and ends the connection if the peer is dead, no longer trusted or overdue for a
 * handshake. Returns true if the caller should send a probe.
 */
bool connection_tick(struct connection *connection);

#endif /* KDTLS_TUNNEL_CONNECTION_H */
