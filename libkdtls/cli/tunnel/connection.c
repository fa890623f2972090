// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "common/fail.h"
#include "common/map.h"
#include "common/socket.h"
#include "net/device.h"
#include "service/identity.h"
#include "service/report.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "tunnel/liveness.h"
#include "tunnel/offer.h"
#include "tunnel/offer_channel.h"
#include "tunnel/prober.h"
#include "tunnel/settings.h"
#include "tunnel/tunnel.h"
#include "util/clock.h"
#include "util/identity.h"
#include "util/macros.h"
#include "util/sockaddr.h"

#define CIPHER_BLOCK 16
#define TICKS_PER_INTERVAL 6
#define MAX_TICK (USEC_PER_SEC / 2)
#define TRAFFIC_CHECK_INTERVAL USEC_PER_SEC
#define OFFER_TIMEOUT USEC_PER_SEC
#define MAX_MESSAGE 2048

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

void connection_log(const struct connection *connection, const char *fmt, ...)
{
	char text[MAX_MESSAGE];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	warnx("%s%s: %s", connection->label ?: "", connection->peer, text);
}

const char *connection_protocol(const struct connection *connection)
{
	struct dtls_info info = socket_info(connection->socket);

	return report_protocol(&info);
}

const char *connection_suite(const struct connection *connection)
{
	struct dtls_info info = socket_info(connection->socket);

	return report_suite(&info);
}

void connection_log_handshake(const struct connection *connection, const char *text)
{
	const struct identity *identity = &connection->identity;
	const char *label = identity->psk	  ? "identity " :
			    identity->subject	  ? "peer " :
			    identity->fingerprint ? "raw key " :
						    "no identity";
	char who[KDTLS_IDENTITY_SIZE] = "";

	if (identity->psk)
		kdtls_identity_show(identity->psk, who);
	else if (identity->subject)
		kdtls_escape(who, sizeof(who), identity->subject, strlen(identity->subject), NULL);
	else if (identity->fingerprint)
		snprintf(who, sizeof(who), "%s", identity->fingerprint);
	connection_log(connection, "%s, %s, %s, %s%s", text, connection_protocol(connection),
		       connection_suite(connection), label, who);
}

void connection_log_up(const struct connection *connection)
{
	char text[IF_NAMESIZE + sizeof(" is up")];

	sprintf(text, "%s is up", connection->tunnel->device->name);
	connection_log_handshake(connection, text);
}

/* The kernel rekeys, or warns, at 3/4 of 15/16 of the limit, so scale @bytes up to match. */
static int limit_keys(int fd, uint64_t bytes)
{
	struct dtls_key_limits limits = { .blocks = bytes / CIPHER_BLOCK * 4 / 3 * 16 / 15 };

	return setsockopt(fd, SOL_DTLS, DTLS_KEY_LIMITS, &limits, sizeof(limits));
}

static void end_with_error(struct connection *connection, const char *text)
{
	connection_log(connection, "%s", text);
	connection_end(connection, REASON_ERROR);
}

static bool identify(struct connection *connection, const struct kdtls_session *session)
{
	const struct tunnel_settings *settings = connection->tunnel->settings;
	bool names_count = settings->rules.verifiable[BY_NAME] ||
			   (!settings->base.is_server &&
			    !settings->rules.verifiable[BY_FINGERPRINT]);

	if (!identity_read(&connection->identity, session, names_count))
		return false;
	if (!settings->base.is_server ||
	    asprintf(&connection->label, "%s at ", connection->identity.name) >= 0)
		return true;
	connection->label = NULL;
	return false;
}

void connection_open(struct connection *connection, struct tunnel *tunnel, int fd,
		     const struct kdtls_session *session)
{
	const struct tunnel_settings *settings = tunnel->settings;
	int64_t now = kdtls_now_us();

	*connection = (struct connection){
		.tunnel = tunnel,
		.socket = fd,
		.liveness = { .keepalive_sent_at = now, .last_rx_at = now },
		.peer_keepalive = KEEPALIVE_UNSET,
		.trusted_until = kdtls_session_expiry(session),
		.opened = timestamp_now(),
		.renew_after = LATEST_RENEWAL,
	};
	if (!settings->base.is_server)
		connection->renew_after -= random() % (LATEST_RENEWAL - EARLIEST_RENEWAL);
	kdtls_sockaddr_format_peer(fd, connection->peer);
	socket_prepare(fd);
	if (!identify(connection, session))
		end_with_error(connection, "out of memory");
	else if (settings->rekey_after && limit_keys(fd, settings->rekey_after))
		connection->end_text = "cannot limit the use of keys";
}

void connection_close(struct connection *connection, enum reason reason)
{
	struct control_msg goodbye = { .type = TYPE_GOODBYE, .reason = reason };

	connection_send_control(connection, &goodbye);
	close(connection->socket);
	connection->tunnel->refusals += !connection->id && reason != REASON_LEAVING;
	map_remove(&connection->tunnel->attached, MAP_KEY(connection->id));
	offer_transfer_free(&connection->offer_out);
	offer_transfer_free(&connection->offer_in);
	identity_free(&connection->identity);
	free(connection->label);
}

void connection_recheck(struct connection *connection)
{
	struct kdtls_config *config = connection->tunnel->settings->base.config;
	struct kdtls_error error;
	__s64 expiry;

	if (connection->end_text)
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
	connection_log(connection, "%s", error.text);
	connection_end(connection,
		       error.kind == KDTLS_ERROR_SYSTEM ? REASON_ERROR : REASON_UNTRUSTED);
}

bool connection_attach(struct connection *connection, const struct connection *old,
		       const struct kdtls_prefix *allowed, size_t count)
{
	struct device *device = connection->tunnel->device;
	struct kdtls_error error;
	__s64 id;

	/* The other end is kdtls too, whose replay window allows for a fair qdisc's reordering. */
	if (setsockopt(connection->socket, SOL_DTLS, DTLS_FLOW_HASH, &(int){ 1 }, sizeof(int))) {
		end_with_error(connection, "the module lacks DTLS_FLOW_HASH; reload it");
		return false;
	}
	if (!device_enter(device)) {
		end_with_error(connection, "cannot reach the device, for lack of files or memory");
		return false;
	}
	id = kdtls_device_replace(device->ifindex, old ? old->id : 0, connection->socket, allowed,
				  count, TYPE_DATA, &error);
	device_leave(device);
	if (id < 0) {
		end_with_error(connection, error.text);
		return false;
	}
	connection->id = id;
	if (!map_set(&connection->tunnel->attached, MAP_KEY(connection->id), connection)) {
		end_with_error(connection, "out of memory");
		return false;
	}
	prober_start(connection, old);
	return true;
}

bool connection_allow(struct connection *connection, const struct kdtls_prefix *allowed,
		      size_t count)
{
	struct device *device = connection->tunnel->device;
	struct kdtls_error error;
	int failed;

	if (!device_enter(device))
		return false;
	failed = kdtls_device_allow(device->ifindex, connection->id, allowed, count, &error);
	device_leave(device);
	if (failed && !is_resource_error(error.errnum))
		end_with_error(connection, error.text);
	return !failed;
}

uint64_t connection_counter(const struct connection *connection, enum dtls_stat counter)
{
	return socket_stats(connection->socket).counters[counter];
}

/* An ICMP error can be forged, so it does not end the connection. */
static void handle_error(struct connection *connection)
{
	int errnum = errno;

	connection->refused |= errnum == ECONNREFUSED;
	if (connection->end_text || errnum == EAGAIN)
		return;
	if (errnum == EKEYEXPIRED)
		connection->end_text = "the key has expired";
	else if (socket_is_dead(connection->socket))
		connection->end_text = "the connection has failed";
}

bool connection_send_record(struct connection *connection, const void *record, size_t len)
{
	/* The first failure may only report an ICMP message about an earlier record. */
	for (int tries = 0; tries < 2; tries++) {
		if (send(connection->socket, record, len, 0) >= 0)
			return true;
		handle_error(connection);
	}
	return false;
}

void connection_send_control(struct connection *connection, struct control_msg *msg)
{
	memcpy(msg->magic, CONTROL_MAGIC, sizeof(msg->magic));
	if (connection->tunnel->settings->ethernet)
		msg->flags |= FLAG_ETHERNET;
	connection_send_record(connection, msg, control_msg_len(msg));
}

void connection_end(struct connection *connection, enum reason reason)
{
	connection->reason = reason < ARRAY_SIZE(reasons) ? reason : REASON_LEAVING;
	connection->end_text = reasons[connection->reason];
}

static bool is_mtu_probe(const struct received *received, enum record_type type)
{
	const struct mtu_probe *probe = &received->mtu_probe;

	return received->len >= sizeof(*probe) && probe->type == type &&
	       !memcmp(probe->magic, MTU_PROBE_MAGIC, sizeof(probe->magic));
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
		connection_send_record(connection, &part, len);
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
	size_t max_total = connection->tunnel->settings->base.is_server ? OFFER_PART_SIZE :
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
	received->has_offer = true;
	return true;
}

bool connection_receive(struct connection *connection, struct received *received)
{
	const struct control_msg *msg = &received->msg;
	int fd = connection->socket;
	ssize_t len;

	if (connection->end_text)
		return false;
	len = recv(fd, received->bytes, sizeof(received->bytes), connection->id ? 0 : MSG_PEEK);
	if (len < 0)
		handle_error(connection);
	else if (!len)
		connection_end(connection, REASON_LEAVING);
	if (len <= 0)
		return false;
	if (!connection->id && msg->type != TYPE_DATA)
		recv(fd, received->bytes, sizeof(received->bytes), 0);

	received->len = len;
	received->has_offer = false;
	received->is_control = msg->type != TYPE_DATA &&
			       received->len >= offsetof(struct control_msg, claims) &&
			       !memcmp(msg->magic, CONTROL_MAGIC, sizeof(msg->magic)) &&
			       msg->claim_count <= MAX_CLAIMS &&
			       received->len >= control_msg_len(msg);
	if (msg->type == TYPE_GOODBYE)
		connection_end(connection, received->is_control ? msg->reason : REASON_LEAVING);
	if (is_mtu_probe(received, TYPE_REPLY) && connection_is_in_use(connection))
		prober_handle_reply(connection, &received->mtu_probe);
	if (is_offer_part(received, TYPE_REPLY) &&
	    offer_handle_reply(&connection->offer_out, &received->offer_part))
		send_offer_part(connection);
	if (is_offer_part(received, TYPE_PROBE) && !receive_offer_part(connection, received))
		received->msg.type = TYPE_KEEPALIVE;
	return !connection->end_text;
}

void connection_reply(struct connection *connection, struct received *received)
{
	if (received->msg.type != TYPE_PROBE)
		return;
	/*
	 * Reply without the padding: the return path may have a lower MTU, and has its own probes.
	 */
	if (is_mtu_probe(received, TYPE_PROBE))
		received->len = sizeof(received->mtu_probe);
	if (is_offer_part(received, TYPE_PROBE))
		received->len = OFFER_HEADER_LEN;
	if (received->is_control && connection->offer_out.serial)
		received->msg.flags |= FLAG_OFFER;
	received->msg.type = TYPE_REPLY;
	connection->replies_sent += connection_send_record(connection, received->bytes,
							   received->len);
}

void connection_handle_pollpri(struct connection *connection)
{
	uint64_t migrations = connection_counter(connection, DTLS_STAT_MOVES);

	connection->key_expiring |= !socket_check_migration(connection->socket,
							    connection->label ?: "",
							    connection->peer);
	if (migrations != connection->migrations)
		prober_restart(connection);
	connection->migrations = migrations;
}

int64_t connection_keepalive(const struct connection *connection)
{
	int64_t own = connection->tunnel->settings->keepalive;

	/* Until it is attached, the peer owes a record. */
	if (!connection->id)
		return own > 0 ? own : DEFAULT_KEEPALIVE;
	return agreed_keepalive(own, connection->peer_keepalive);
}

int64_t tick_interval(const struct tunnel_settings *settings)
{
	return settings->keepalive > 0 ? MIN(settings->keepalive / TICKS_PER_INTERVAL, MAX_TICK) :
					 MAX_TICK;
}

/* Data records go straight to the device, so only the kernel knows when the last one arrived. */
static void update_last_rx(struct connection *connection, int64_t now)
{
	struct dtls_info info;
	socklen_t len = sizeof(info);

	if (!getsockopt(connection->socket, SOL_DTLS, DTLS_INFO, &info, &len))
		connection->liveness.last_rx_at = now - (int64_t)info.last_rx_ms * USEC_PER_MSEC;
}

static void check_traffic(struct connection *connection, int64_t now)
{
	struct liveness *liveness = &connection->liveness;
	uint64_t sent = connection_counter(connection, DTLS_STAT_TX_RECORDS) -
			connection->replies_sent;

	if (sent != liveness->records_sent || liveness->unanswered_since)
		update_last_rx(connection, now);
	liveness_check_traffic(liveness, sent, now);
}

static enum liveness_verdict check_liveness(struct connection *connection, int64_t now)
{
	struct liveness *liveness = &connection->liveness;
	int64_t keepalive = connection_keepalive(connection);
	const char record = TYPE_KEEPALIVE;

	if (!connection->id)
		return liveness_judge(liveness, keepalive, now);
	if (liveness_keepalive_is_due(liveness, keepalive, now))
		connection_send_record(connection, &record, sizeof(record));
	if (keepalive)
		liveness->unanswered_since = 0;
	if (!keepalive &&
	    (now >= liveness->checked_at + TRAFFIC_CHECK_INTERVAL || liveness->probing_since))
		check_traffic(connection, now);
	else if (keepalive && liveness_is_in_doubt(liveness, keepalive, now))
		update_last_rx(connection, now);
	return liveness_judge(liveness, keepalive, now);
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
		connection->end_text = "the peer's certificate chain or its CRL has expired";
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

	if (!connection->end_text)
		check_age(connection);
	if (connection->end_text || connection->close_at)
		return false;
	if (connection->key_expiring)
		connection_handle_pollpri(connection);
	if (connection->id)
		prober_tick(connection);
	if (connection->offer_out.bytes && now >= connection->offer_sent_at + OFFER_TIMEOUT)
		send_offer_part(connection);
	verdict = check_liveness(connection, now);
	if (!connection->end_text && verdict == PEER_DEAD)
		connection->end_text = "the peer does not answer";
	return verdict != PEER_ALIVE;
}
