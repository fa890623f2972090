// SPDX-License-Identifier: MIT
#include "connection.h"

#define CIPHER_BLOCK 16
/* Of keepalive intervals */
#define SILENT_TOO_LONG 3
#define TICKS_AN_INTERVAL 6
#define LONGEST_TICK (MICROSECONDS_A_SECOND / 2)

static const char *const reasons[] = {
	[REASON_LEAVING] = "the peer has closed the connection",
	[REASON_NO_PREFIX] = "refused, as the server has no --allow for this identity",
	[REASON_MODE] = "refused, as only one end has --ethernet; give it to both or neither",
	[REASON_REPLACED] = "another client with this identity has taken over",
	[REASON_FAULT] = "a device has not taken the connection; see both logs",
	[REASON_FULL] = "refused, as the server has no room; raise its limit on open files",
};

static size_t notice_len(const struct notice *notice)
{
	return offsetof(struct notice, claims) + notice->claim_count * sizeof(notice->claims[0]);
}

static char *summarize(const struct kdtls_session *session)
{
	const char *identity = kdtls_session_fact(session, KDTLS_FACT_PSK_IDENTITY);
	const char *subject = kdtls_session_fact(session, KDTLS_FACT_PEER_SUBJECT);
	char *summary;

	if (asprintf(&summary, "%s, %s, %s%s", kdtls_session_fact(session, KDTLS_FACT_PROTOCOL),
		     kdtls_session_fact(session, KDTLS_FACT_CIPHER),
		     identity ? "identity " :
		     subject  ? "peer " :
				"no identity",
		     escaped(identity	     ?:
				     subject ?:
					       "",
			     identity ? "\\," : NULL)) < 0)
		err(EXIT_FAILURE, NULL);
	return summary;
}

/* The kernel renews a key, or warns, at 3/4 of 15/16 of its limit. */
static void limit_keys(int fd, uint64_t bytes)
{
	struct dtls_key_limits limits = { .blocks = bytes / CIPHER_BLOCK * 4 / 3 * 16 / 15 };

	if (setsockopt(fd, SOL_DTLS, DTLS_KEY_LIMITS, &limits, sizeof(limits)))
		err(EXIT_FAILURE, "cannot limit the use of keys");
}

void connection_open(struct connection *connection, const struct tunnel_settings *settings, int fd,
		     const struct kdtls_session *session)
{
	*connection = (struct connection){
		.settings = settings,
		.socket = fd,
		.summary = summarize(session),
		.heard_at = now_us(),
		.keepalive_at = now_us() + settings->keepalive,
	};
	format_peer(fd, connection->peer);
	link_prepare(fd);
	if (settings->rekey_after)
		limit_keys(fd, settings->rekey_after);
}

void connection_close(struct connection *connection, enum reason reason)
{
	struct notice goodbye = { .type = TYPE_GOODBYE, .reason = reason };

	connection_send(connection, &goodbye);
	close(connection->socket);
	free(connection->summary);
}

bool connection_allow(struct connection *connection, struct device *device,
		      const struct kdtls_prefix *allowed, size_t count)
{
	struct kdtls_error error;
	__s64 id = connection->id;
	bool failed;

	device_enter(device);
	if (id) {
		failed = kdtls_device_allow(device->ifindex, id, allowed, count, &error);
	} else {
		id = kdtls_device_attach(device->ifindex, connection->socket, allowed, count,
					 TYPE_DATA, &error);
		failed = id < 0;
	}
	device_leave(device);

	if (failed) {
		warnx("%s: %s", connection->peer, error.text);
		connection_end(connection, REASON_FAULT);
		return false;
	}
	if (!connection->id)
		warnx("%s: %s is up, %s", connection->peer, device->name, connection->summary);
	connection->id = id;
	return true;
}

/* An ICMP error ends nothing. */
static void note_error(struct connection *connection)
{
	int errnum = errno;

	connection->refused |= errnum == ECONNREFUSED;
	if (connection->ended || errnum == EAGAIN)
		return;
	if (errnum == EKEYEXPIRED)
		connection->ended = "the key has expired";
	else if (link_is_dead(connection->socket))
		connection->ended = "the connection has failed";
}

static void send_record(struct connection *connection, const void *record, size_t len)
{
	/* The first failure may only report an ICMP message about an earlier record. */
	for (int tries = 0; tries < 2 && send(connection->socket, record, len, 0) < 0; tries++)
		note_error(connection);
}

void connection_send(struct connection *connection, struct notice *notice)
{
	memcpy(notice->magic, NOTICE_MAGIC, sizeof(notice->magic));
	if (connection->settings->ethernet)
		notice->flags |= FLAG_ETHERNET;
	send_record(connection, notice, notice_len(notice));
}

void connection_end(struct connection *connection, enum reason reason)
{
	connection->reason = reason < ARRAY_SIZE(reasons) ? reason : REASON_LEAVING;
	connection->ended = reasons[connection->reason];
}

bool connection_receive(struct connection *connection, struct received *received)
{
	const struct notice *notice = &received->notice;
	int fd = connection->socket;
	ssize_t len;

	if (connection->ended)
		return false;
	len = recv(fd, received->bytes, sizeof(received->bytes), connection->id ? 0 : MSG_PEEK);
	if (len < 0)
		note_error(connection);
	else if (!len)
		connection_end(connection, REASON_LEAVING);
	if (len <= 0)
		return false;
	if (!connection->id && notice->type != TYPE_DATA)
		recv(fd, received->bytes, sizeof(received->bytes), 0);

	received->len = len;
	received->is_ours = notice->type != TYPE_DATA &&
			    received->len >= offsetof(struct notice, claims) &&
			    !memcmp(notice->magic, NOTICE_MAGIC, sizeof(notice->magic)) &&
			    notice->claim_count <= MAX_CLAIMS &&
			    received->len >= notice_len(notice);
	if (notice->type == TYPE_GOODBYE)
		connection_end(connection, received->is_ours ? notice->reason : REASON_LEAVING);
	return !connection->ended;
}

void connection_answer(struct connection *connection, struct received *received)
{
	if (received->notice.type != TYPE_PROBE)
		return;
	received->notice.type = TYPE_ANSWER;
	send_record(connection, received->bytes, received->len);
}

void connection_note_urgent(struct connection *connection)
{
	connection->expiring |= !link_note_move(connection->socket, connection->peer);
}

int64_t tick_interval(const struct tunnel_settings *settings)
{
	return MIN(settings->keepalive / TICKS_AN_INTERVAL, LONGEST_TICK);
}

/* Packets count too, and only the kernel sees those. */
static void update_heard(struct connection *connection, int64_t now)
{
	struct dtls_info info;
	socklen_t len = sizeof(info);

	if (!getsockopt(connection->socket, SOL_DTLS, DTLS_INFO, &info, &len))
		connection->heard_at = now - (int64_t)info.last_rx_ms * MICROSECONDS_A_MS;
}

bool connection_tick(struct connection *connection)
{
	int64_t interval = connection->settings->keepalive, now = now_us();
	/* The peer's keepalive is then overdue. */
	int64_t suspect = interval + interval / 3;
	const char keepalive = TYPE_KEEPALIVE;

	if (connection->expiring)
		connection_note_urgent(connection);
	if (connection->id && now >= connection->keepalive_at) {
		connection->keepalive_at = now + interval;
		send_record(connection, &keepalive, sizeof(keepalive));
	}
	if (connection->id && now - connection->heard_at >= suspect)
		update_heard(connection, now);
	if (!connection->ended && now - connection->heard_at >= SILENT_TOO_LONG * interval)
		connection->ended = "the peer does not answer";
	return now - connection->heard_at >= suspect;
}
