// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/config.h"
#include "common/deadline.h"
#include "common/fail.h"
#include "common/socket.h"
#include "net/device.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "tunnel/prober.h"
#include "tunnel/settings.h"
#include "util/clock.h"
#include "util/identity.h"
#include "util/macros.h"
#include "util/sockaddr.h"

#define CIPHER_BLOCK 16
/* A peer is dead after this many keepalive intervals of silence. */
#define DEAD_PEER_INTERVALS 3
#define TICKS_PER_INTERVAL 6
#define MAX_TICK (USEC_PER_SEC / 2)

/* In seconds: a client renews its connection at a random age between these. */
#define EARLIEST_RENEWAL (2 * 3600)
#define LATEST_RENEWAL (3 * 3600)
/* How long, in seconds, either end waits for the new connection after LATEST_RENEWAL */
#define RENEWAL_GRACE 600

static const char *const reasons[] = {
	[REASON_LEAVING] = "the peer has closed the connection",
	[REASON_NO_PREFIX] = "refused, as the server has no --allow for this identity",
	[REASON_MODE] = "refused, as only one end has --ethernet; give it to both or neither",
	[REASON_REPLACED] = "another client with this identity has taken over",
	[REASON_ERROR] = "a device has not taken the connection; see both logs",
	[REASON_FULL] = "refused, as the server has no room; raise its limit on open files",
	[REASON_EXPIRED] = "the peer says that this end's certificate chain or its CRL has expired",
	[REASON_TOO_OLD] = "closed, as no new handshake has renewed the connection in time",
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

static void summarize(char summary[SUMMARY_SIZE], const struct kdtls_session *session)
{
	const char *identity = kdtls_session_fact(session, KDTLS_FACT_PSK_IDENTITY);
	const char *subject = kdtls_session_fact(session, KDTLS_FACT_PEER_SUBJECT);
	const char *label = identity ? "identity " : subject ? "peer " : "no identity";
	char who[KDTLS_IDENTITY_SIZE] = "";

	if (identity)
		kdtls_identity_show(identity, who);
	else if (subject)
		kdtls_escape(who, sizeof(who), subject, strlen(subject), NULL);
	snprintf(summary, SUMMARY_SIZE, "%s, %s, %s%s",
		 kdtls_session_fact(session, KDTLS_FACT_PROTOCOL),
		 kdtls_session_fact(session, KDTLS_FACT_CIPHER), label, who);
}

/* The kernel rekeys, or warns, at 3/4 of 15/16 of the limit, so scale @bytes up to match. */
static int limit_keys(int fd, uint64_t bytes)
{
	struct dtls_key_limits limits = { .blocks = bytes / CIPHER_BLOCK * 4 / 3 * 16 / 15 };

	return setsockopt(fd, SOL_DTLS, DTLS_KEY_LIMITS, &limits, sizeof(limits));
}

void connection_configure(struct kdtls_config *config)
{
	struct kdtls_error error;

	require_path_checks(config);
	/* Without tickets every handshake is a full one, which verifies the peer again. */
	if (kdtls_config_set_number(config, KDTLS_TICKETS, 0, &error))
		fail(&error);
}

void connection_open(struct connection *connection, const struct tunnel_settings *settings,
		     struct device *device, int fd, const struct kdtls_session *session)
{
	*connection = (struct connection){
		.settings = settings,
		.device = device,
		.socket = fd,
		.last_rx_at = kdtls_now_us(),
		.keepalive_at = kdtls_now_us() + settings->keepalive,
		.trusted_until = kdtls_session_expiry(session),
		.opened = timestamp_now(),
		.renew_after = LATEST_RENEWAL,
	};
	if (!settings->is_server)
		connection->renew_after -= random() % (LATEST_RENEWAL - EARLIEST_RENEWAL);
	summarize(connection->summary, session);
	kdtls_sockaddr_format_peer(fd, connection->peer);
	socket_prepare(fd);
	if (settings->rekey_after && limit_keys(fd, settings->rekey_after))
		connection->end_text = "cannot limit the use of keys";
}

void connection_close(struct connection *connection, enum reason reason)
{
	struct control_msg goodbye = { .type = TYPE_GOODBYE, .reason = reason };

	connection_send_control(connection, &goodbye);
	close(connection->socket);
}

static void end_with_error(struct connection *connection, const char *text)
{
	warnx("%s: %s", connection->peer, text);
	connection_end(connection, REASON_ERROR);
}

bool connection_attach(struct connection *connection, const struct connection *old,
		       const struct kdtls_prefix *allowed, size_t count)
{
	struct device *device = connection->device;
	struct kdtls_error error;
	__s64 id;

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
	prober_start(connection, old);
	warnx("%s: %s is up, %s", connection->peer, device->name, connection->summary);
	return true;
}

bool connection_allow(struct connection *connection, const struct kdtls_prefix *allowed,
		      size_t count)
{
	struct device *device = connection->device;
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
	if (connection->settings->ethernet)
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
	received->is_control = msg->type != TYPE_DATA &&
			       received->len >= offsetof(struct control_msg, claims) &&
			       !memcmp(msg->magic, CONTROL_MAGIC, sizeof(msg->magic)) &&
			       msg->claim_count <= MAX_CLAIMS &&
			       received->len >= control_msg_len(msg);
	if (msg->type == TYPE_GOODBYE)
		connection_end(connection, received->is_control ? msg->reason : REASON_LEAVING);
	if (is_mtu_probe(received, TYPE_REPLY) && connection_is_in_use(connection))
		prober_handle_reply(connection, &received->mtu_probe);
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
	received->msg.type = TYPE_REPLY;
	connection_send_record(connection, received->bytes, received->len);
}

void connection_handle_pollpri(struct connection *connection)
{
	uint64_t migrations = connection_counter(connection, DTLS_STAT_MOVES);

	connection->key_expiring |= !socket_check_migration(connection->socket, connection->peer);
	if (migrations != connection->migrations)
		prober_restart(connection);
	connection->migrations = migrations;
}

int64_t tick_interval(const struct tunnel_settings *settings)
{
	return MIN(settings->keepalive / TICKS_PER_INTERVAL, MAX_TICK);
}

/* Data records go straight to the device, so only the kernel knows when the last one arrived. */
static void update_last_rx(struct connection *connection, int64_t now)
{
	struct dtls_info info;
	socklen_t len = sizeof(info);

	if (!getsockopt(connection->socket, SOL_DTLS, DTLS_INFO, &info, &len))
		connection->last_rx_at = now - (int64_t)info.last_rx_ms * USEC_PER_MSEC;
}

static void check_age(struct connection *connection)
{
	time_t age = seconds_since(&connection->opened);

	if (connection->trusted_until && time(NULL) >= connection->trusted_until) {
		connection->reason = REASON_EXPIRED;
		connection->end_text = "the peer's certificate chain or its CRL has expired";
		return;
	}
	connection->wants_renewal |= age >= connection->renew_after;
	if (age >= LATEST_RENEWAL && !connection->overdue.monotonic)
		connection->overdue = timestamp_now();
	if (connection->overdue.monotonic && seconds_since(&connection->overdue) >= RENEWAL_GRACE)
		connection_end(connection, REASON_TOO_OLD);
}

bool connection_tick(struct connection *connection)
{
	int64_t interval = connection->settings->keepalive, now = kdtls_now_us();
	/* After this much silence the peer's keepalive is overdue. */
	int64_t suspect = interval + interval / 3;
	const char keepalive = TYPE_KEEPALIVE;

	if (!connection->end_text)
		check_age(connection);
	if (connection->end_text || connection->close_at)
		return false;
	if (connection->key_expiring)
		connection_handle_pollpri(connection);
	if (connection->id)
		prober_tick(connection);
	if (connection->id && now >= connection->keepalive_at) {
		connection->keepalive_at = now + interval;
		connection_send_record(connection, &keepalive, sizeof(keepalive));
	}
	if (connection->id && now - connection->last_rx_at >= suspect)
		update_last_rx(connection, now);
	if (!connection->end_text && now - connection->last_rx_at >= DEAD_PEER_INTERVALS * interval)
		connection->end_text = "the peer does not answer";
	return now - connection->last_rx_at >= suspect;
}
