// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "common/fail.h"
#include "service/identity.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "tunnel/offer.h"
#include "tunnel/offer_channel.h"
#include "util/clock.h"
#include "util/macros.h"
#include "vpn/channel.h"
#include "vpn/liveness.h"

#define OFFER_TIMEOUT USEC_PER_SEC

/* In seconds: a client renews its connection at a random age between these. */
#define EARLIEST_RENEWAL (2 * 3600)
#define LATEST_RENEWAL (3 * 3600)
/* How long, in seconds, either end waits for the new connection after LATEST_RENEWAL */
#define RENEWAL_GRACE 600
/* It also renews this many seconds before its trust ends, since the peer may have a new chain. */
#define EXPIRY_MARGIN 120
/* How long a connection lasts after a reload, if only a new handshake can check its peer */
#define APPROVAL_GRACE (30 * USEC_PER_SEC)

static const char *const reasons[] = {
	[REASON_LEAVING] = "the peer has closed the connection",
	[REASON_NO_PREFIX] = "refused, as the server has no --allow for this identity",
	[REASON_MODE] = "refused, as only one end has --ethernet; give it to both or neither",
	[REASON_REPLACED] = "another client with this identity has taken over",
	[REASON_ERROR] = "a device has not taken the connection; see both logs",
	[REASON_FULL] = "refused, as the server has no room; raise its limit on open files",
	[REASON_EXPIRED] = "the peer says that this end's certificate chain or its CRL has expired",
	[REASON_TOO_OLD] = "closed, as no new handshake has renewed the connection in time",
	[REASON_UNTRUSTED] = "dropped, as the credentials no longer pass after a reload",
	[REASON_POOL_FULL] = "refused, as the server's --pool has no free address",
};

static size_t control_msg_len(const struct control_msg *msg)
{
	return offsetof(struct control_msg, claims) + msg->claim_count * sizeof(msg->claims[0]);
}

static struct timestamp timestamp_now(void)
{
	return (struct timestamp){ kdtls_now_us(), time(NULL) };
}

/*
 * A step of the wall clock in either direction counts as age too, since it makes the handshake's
 * check of validity dates equally stale.
 */
static time_t seconds_since(const struct timestamp *then)
{
	struct timestamp now = timestamp_now();

	return MAX((now.monotonic - then->monotonic) / USEC_PER_SEC, llabs(now.wall - then->wall));
}

void connection_log_handshake(const struct connection *connection, const char *text)
{
	const struct channel *channel = &connection->channel;

	channel_log_handshake(channel, text, channel_protocol(channel), channel_suite(channel),
			      &connection->identity);
}

void connection_log_up(const struct connection *connection)
{
	char text[IF_NAMESIZE + sizeof(" is up")];

	sprintf(text, "%s is up", connection->channel.tunnel->device->name);
	connection_log_handshake(connection, text);
}

bool connection_describe(const struct channel *channel, struct peer_status *status)
{
	const struct connection *connection = (const struct connection *)channel;

	*status = (struct peer_status){
		.identity = &connection->identity,
		.transport = "DTLS",
		.protocol = channel_protocol(channel),
		.suite = channel_suite(channel),
		.keepalive = channel->keepalive,
		.opened_at = connection->opened.monotonic,
		.trusted_until = connection->trusted_until,
	};
	return true;
}

static void agree_on_keepalive(struct connection *connection, bool is_attached)
{
	int64_t own = connection->channel.tunnel->settings->keepalive;

	if (is_attached)
		connection->channel.keepalive = agreed_keepalive(own, connection->peer_keepalive);
	else /* The peer owes a record. */
		connection->channel.keepalive = own > 0 ? own : DEFAULT_KEEPALIVE;
}

static void end_with_error(struct connection *connection, const char *text)
{
	channel_log(&connection->channel, "%s", text);
	connection_end(connection, REASON_ERROR);
}

static bool identify(struct connection *connection, const struct kdtls_session *session)
{
	const struct tunnel_settings *settings = connection->channel.tunnel->settings;

	if (!identity_read(&connection->identity, session, tunnel_settings_names_count(settings)))
		return false;
	if (!settings->base.is_server ||
	    asprintf(&connection->channel.label, "%s at ", connection->identity.name) >= 0)
		return true;
	connection->channel.label = NULL;
	return false;
}

void connection_open(struct connection *connection, struct tunnel *tunnel, int fd,
		     const struct kdtls_session *session)
{
	*connection = (struct connection){
		.peer_keepalive = KEEPALIVE_UNSET,
		.trusted_until = kdtls_session_expiry(session),
		.opened = timestamp_now(),
		.renew_after = LATEST_RENEWAL,
	};
	channel_open(&connection->channel, tunnel, fd);
	if (!tunnel->settings->base.is_server)
		connection->renew_after -= random() % (LATEST_RENEWAL - EARLIEST_RENEWAL);
	if (!identify(connection, session))
		end_with_error(connection, "out of memory");
}

void connection_close(struct connection *connection, enum reason reason)
{
	struct control_msg goodbye = { .type = TYPE_GOODBYE, .reason = reason };

	connection_send_control(connection, &goodbye);
	channel_close(&connection->channel);
	connection->channel.tunnel->refusals += !connection->channel.id && reason != REASON_LEAVING;
	offer_transfer_free(&connection->offer_out);
	offer_transfer_free(&connection->offer_in);
	identity_free(&connection->identity);
	free(connection->channel.label);
}

void connection_recheck(struct connection *connection)
{
	struct kdtls_config *config = connection->channel.tunnel->settings->base.config;
	struct kdtls_error error;
	__s64 expiry;

	if (connection->channel.end_text)
		return;
	if (!kdtls_credential_check(connection->identity.credential, config, &expiry, &error)) {
		connection->trusted_until = expiry;
		return;
	}
	/* --verify-command cannot be waited for here, so a new handshake asks it. */
	if (error.kind == KDTLS_ERROR_AGAIN) {
		connection->wants_renewal = true;
		connection->renew_by = connection->renew_by ?: kdtls_now_us() + APPROVAL_GRACE;
		return;
	}
	channel_log(&connection->channel, "%s", error.text);
	connection_end(connection,
		       error.kind == KDTLS_ERROR_SYSTEM ? REASON_ERROR : REASON_UNTRUSTED);
}

bool connection_attach(struct connection *connection, const struct connection *old,
		       const struct prefix_list *allowed)
{
	/* The other end is kdtls too, whose replay window allows for a fair qdisc's reordering. */
	if (setsockopt(connection->channel.socket, SOL_DTLS, DTLS_FLOW_HASH, &(int){ 1 },
		       sizeof(int))) {
		end_with_error(connection, "the module lacks DTLS_FLOW_HASH; reload it");
		return false;
	}
	agree_on_keepalive(connection, true);
	if (channel_attach(&connection->channel, old ? &old->channel : NULL, allowed))
		return true;
	connection_end(connection, REASON_ERROR);
	return false;
}

bool connection_allow(struct connection *connection, const struct prefix_list *allowed)
{
	int errnum = -channel_allow(&connection->channel, allowed);

	if (errnum && !is_resource_error(errnum))
		connection_end(connection, REASON_ERROR);
	return !errnum;
}

void connection_send_control(struct connection *connection, struct control_msg *msg)
{
	memcpy(msg->magic, CONTROL_MAGIC, sizeof(msg->magic));
	if (connection->channel.tunnel->settings->ethernet)
		msg->flags |= FLAG_ETHERNET;
	channel_send(&connection->channel, msg, control_msg_len(msg));
}

void connection_end(struct connection *connection, enum reason reason)
{
	connection->reason = reason < ARRAY_SIZE(reasons) ? reason : REASON_LEAVING;
	connection->channel.end_text = reasons[connection->reason];
}

static bool is_offer_part(const struct received *received, enum record_type type)
{
	const struct offer_part *part = &received->offer_part;

	return received->len >= OFFER_HEADER_LEN && part->type == type &&
	       !memcmp(part->magic, OFFER_MAGIC, sizeof(part->magic));
}

static void send_offer_part(struct connection *connection)
{
	struct offer_part part;
	size_t len = offer_next_part(&connection->offer_out, &part);

	connection->offer_sent_at = kdtls_now_us();
	if (len)
		channel_send(&connection->channel, &part, len);
}

bool connection_offer(struct connection *connection, const struct offer_bytes *offer)
{
	/* An empty offer is only needed to take back an earlier one. */
	if (!offer->len && !connection->offer_out.serial)
		return true;
	if (!offer_send(&connection->offer_out, offer->bytes, offer->len))
		return false;
	send_offer_part(connection);
	return true;
}

/* Returns false if the part is not to be answered, so that the peer sends it again. */
static bool receive_offer_part(struct connection *connection, struct received *received)
{
	size_t max_total = connection->channel.tunnel->settings->base.is_server ? OFFER_PART_SIZE :
										  OFFER_MAX_LEN;
	struct offer_transfer *in = &connection->offer_in;
	enum offer_progress progress = offer_receive(in, &received->offer_part, received->len,
						     max_total);
	int errnum;

	if (progress != OFFER_COMPLETE)
		return progress == OFFER_ACCEPTED;
	errnum = offer_decode(&received->offer, in->bytes, in->len);
	if (errnum == -ENOMEM) {
		offer_undo_part(in, &received->offer_part);
		return false;
	}
	offer_transfer_free(in);
	if (errnum) {
		end_with_error(connection, "the peer has offered settings that are not valid");
		return false;
	}
	connection->peer_keepalive = received->offer.keepalive;
	agree_on_keepalive(connection, connection->channel.id);
	received->has_offer = true;
	return true;
}

bool connection_receive(struct connection *connection, struct received *received)
{
	const struct control_msg *msg = &received->msg;
	ssize_t len = channel_receive(&connection->channel, received->bytes);

	if (!len)
		connection_end(connection, REASON_LEAVING);
	if (len <= 0)
		return false;
	received->len = len;
	received->has_offer = false;
	received->is_control = msg->type != TYPE_DATA &&
			       received->len >= offsetof(struct control_msg, claims) &&
			       !memcmp(msg->magic, CONTROL_MAGIC, sizeof(msg->magic)) &&
			       msg->claim_count <= MAX_CLAIMS &&
			       received->len >= control_msg_len(msg);
	if (msg->type == TYPE_GOODBYE)
		connection_end(connection, received->is_control ? msg->reason : REASON_LEAVING);
	if (is_offer_part(received, TYPE_REPLY) &&
	    offer_handle_reply(&connection->offer_out, &received->offer_part))
		send_offer_part(connection);
	if (is_offer_part(received, TYPE_PROBE) && !receive_offer_part(connection, received))
		received->msg.type = TYPE_KEEPALIVE;
	return !connection->channel.end_text;
}

void connection_reply(struct connection *connection, struct received *received)
{
	if (received->msg.type != TYPE_PROBE)
		return;
	if (is_offer_part(received, TYPE_PROBE))
		received->len = OFFER_HEADER_LEN;
	if (received->is_control && connection->offer_out.serial)
		received->msg.flags |= FLAG_OFFER;
	channel_reply(&connection->channel, received->bytes, received->len);
}

/* A connection that was made within the margin has the peer's newest chain already. */
static bool nears_expiry(const struct connection *connection)
{
	time_t renew_at = connection->trusted_until - EXPIRY_MARGIN;

	return connection->trusted_until && connection->opened.wall < renew_at &&
	       time(NULL) >= renew_at;
}

static void check_age(struct connection *connection)
{
	time_t age = seconds_since(&connection->opened);

	if (connection->trusted_until && time(NULL) >= connection->trusted_until) {
		connection->reason = REASON_EXPIRED;
		connection->channel.end_text =
			"the peer's certificate chain or its CRL has expired";
		return;
	}
	if (connection->renew_by && kdtls_now_us() >= connection->renew_by) {
		connection_end(connection, REASON_UNTRUSTED);
		return;
	}
	connection->wants_renewal |= age >= connection->renew_after || nears_expiry(connection);
	if (age >= LATEST_RENEWAL && !connection->overdue.monotonic)
		connection->overdue = timestamp_now();
	if (connection->overdue.monotonic && seconds_since(&connection->overdue) >= RENEWAL_GRACE)
		connection_end(connection, REASON_TOO_OLD);
}

bool connection_tick(struct connection *connection)
{
	int64_t now = kdtls_now_us();
	enum liveness_verdict verdict;

	if (!connection->channel.end_text)
		check_age(connection);
	if (connection->channel.end_text || connection->channel.close_at)
		return false;
	if (connection->offer_out.bytes && now >= connection->offer_sent_at + OFFER_TIMEOUT)
		send_offer_part(connection);
	agree_on_keepalive(connection, connection->channel.id);
	verdict = channel_tick(&connection->channel);
	if (!connection->channel.end_text && verdict == PEER_DEAD)
		connection->channel.end_text = "the peer does not answer";
	return verdict != PEER_ALIVE;
}
