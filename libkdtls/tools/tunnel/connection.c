// SPDX-License-Identifier: MIT
#include "connection.h"
#include "identity.h"

#define CIPHER_BLOCK 16
/* Of keepalive intervals */
#define SILENT_TOO_LONG 3
#define TICKS_AN_INTERVAL 6
#define LONGEST_TICK (MICROSECONDS_A_SECOND / 2)

/* In seconds: a client renews its connection at a random age between these. */
#define EARLIEST_RENEWAL (2 * 3600)
#define LATEST_RENEWAL (3 * 3600)
/* How long either end then waits for the new one */
#define RENEWAL_GRACE 600

static const char *const reasons[] = {
	[REASON_LEAVING] = "the peer has closed the connection",
	[REASON_NO_PREFIX] = "refused, as the server has no --allow for this identity",
	[REASON_MODE] = "refused, as only one end has --ethernet; give it to both or neither",
	[REASON_REPLACED] = "another client with this identity has taken over",
	[REASON_FAULT] = "a device has not taken the connection; see both logs",
	[REASON_FULL] = "refused, as the server has no room; raise its limit on open files",
	[REASON_EXPIRED] = "the peer says that this end's certificate chain or its CRL has expired",
	[REASON_TOO_OLD] = "closed, as no new handshake has renewed the connection in time",
};

static size_t notice_len(const struct notice *notice)
{
	return offsetof(struct notice, claims) + notice->claim_count * sizeof(notice->claims[0]);
}

static struct moment this_moment(void)
{
	return (struct moment){ now_us(), time(NULL) };
}

/* Setting the clock, either way, makes a handshake's check of dates as stale as waiting does. */
static time_t seconds_since(const struct moment *then)
{
	struct moment now = this_moment();

	return MAX((now.monotonic - then->monotonic) / MICROSECONDS_A_SECOND,
		   llabs(now.wall - then->wall));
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

/* The kernel renews a key, or warns, at 3/4 of 15/16 of its limit. */
static int limit_keys(int fd, uint64_t bytes)
{
	struct dtls_key_limits limits = { .blocks = bytes / CIPHER_BLOCK * 4 / 3 * 16 / 15 };

	return setsockopt(fd, SOL_DTLS, DTLS_KEY_LIMITS, &limits, sizeof(limits));
}

/* Or a peer could aim the tunnel's traffic at a third party. A listener passes this on. */
static int demand_path_checks(void *arg, int fd, int family)
{
	int policy = DTLS_FOLLOW_CHECKED;

	return setsockopt(fd, SOL_DTLS, DTLS_FOLLOW, &policy, sizeof(policy));
}

void connection_configure(struct kdtls_config *config)
{
	struct kdtls_error error;

	/* Without tickets every handshake is a full one. */
	if (kdtls_config_set_socket_hook(config, demand_path_checks, NULL, &error) ||
	    kdtls_config_set_number(config, KDTLS_TICKETS, 0, &error))
		fail(&error);
}

void connection_open(struct connection *connection, const struct tunnel_settings *settings,
		     struct device *device, int fd, const struct kdtls_session *session)
{
	*connection = (struct connection){
		.settings = settings,
		.device = device,
		.socket = fd,
		.heard_at = now_us(),
		.keepalive_at = now_us() + settings->keepalive,
		.trusted_until = kdtls_session_expiry(session),
		.opened = this_moment(),
		.renew_after = LATEST_RENEWAL,
	};
	if (!settings->is_server)
		connection->renew_after -= random() % (LATEST_RENEWAL - EARLIEST_RENEWAL);
	summarize(connection->summary, session);
	format_peer(fd, connection->peer);
	link_prepare(fd);
	if (settings->rekey_after && limit_keys(fd, settings->rekey_after))
		connection->ended = "cannot limit the use of keys";
}

void connection_close(struct connection *connection, enum reason reason)
{
	struct notice goodbye = { .type = TYPE_GOODBYE, .reason = reason };

	connection_send(connection, &goodbye);
	close(connection->socket);
}

static void end_for_fault(struct connection *connection, const char *text)
{
	warnx("%s: %s", connection->peer, text);
	connection_end(connection, REASON_FAULT);
}

bool connection_attach(struct connection *connection, const struct connection *old,
		       const struct kdtls_prefix *allowed, size_t count)
{
	struct device *device = connection->device;
	struct kdtls_error error;
	__s64 id;

	if (!device_enter(device)) {
		end_for_fault(connection, "cannot reach the device, for lack of files or memory");
		return false;
	}
	id = kdtls_device_replace(device->ifindex, old ? old->id : 0, connection->socket, allowed,
				  count, TYPE_DATA, &error);
	device_leave(device);
	if (id < 0) {
		end_for_fault(connection, error.text);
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
	if (failed && !is_shortage(error.errnum))
		end_for_fault(connection, error.text);
	return !failed;
}

uint64_t connection_counter(const struct connection *connection, enum dtls_stat counter)
{
	uint64_t counters[__DTLS_STAT_COUNT] = {};
	socklen_t len = sizeof(counters);

	getsockopt(connection->socket, SOL_DTLS, DTLS_STATS, counters, &len);
	return counters[counter];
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

bool connection_send_record(struct connection *connection, const void *record, size_t len)
{
	/* The first failure may only report an ICMP message about an earlier record. */
	for (int tries = 0; tries < 2; tries++) {
		if (send(connection->socket, record, len, 0) >= 0)
			return true;
		note_error(connection);
	}
	return false;
}

void connection_send(struct connection *connection, struct notice *notice)
{
	memcpy(notice->magic, NOTICE_MAGIC, sizeof(notice->magic));
	if (connection->settings->ethernet)
		notice->flags |= FLAG_ETHERNET;
	connection_send_record(connection, notice, notice_len(notice));
}

void connection_end(struct connection *connection, enum reason reason)
{
	connection->reason = reason < ARRAY_SIZE(reasons) ? reason : REASON_LEAVING;
	connection->ended = reasons[connection->reason];
}

static bool is_mtu_probe(const struct received *received, enum record_type type)
{
	const struct mtu_probe *probe = &received->mtu_probe;

	return received->len >= sizeof(*probe) && probe->type == type &&
	       !memcmp(probe->magic, MTU_PROBE_MAGIC, sizeof(probe->magic));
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
	if (is_mtu_probe(received, TYPE_ANSWER) && connection_is_in_use(connection))
		prober_note_answer(connection, &received->mtu_probe);
	return !connection->ended;
}

void connection_answer(struct connection *connection, struct received *received)
{
	if (received->notice.type != TYPE_PROBE)
		return;
	/* The way back may be narrower, and has its own probes. */
	if (is_mtu_probe(received, TYPE_PROBE))
		received->len = sizeof(received->mtu_probe);
	received->notice.type = TYPE_ANSWER;
	connection_send_record(connection, received->bytes, received->len);
}

void connection_note_urgent(struct connection *connection)
{
	uint64_t moves = connection_counter(connection, DTLS_STAT_MOVES);

	connection->expiring |= !link_note_move(connection->socket, connection->peer);
	if (moves != connection->moves)
		prober_restart(connection);
	connection->moves = moves;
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

static void check_age(struct connection *connection)
{
	time_t age = seconds_since(&connection->opened);

	if (connection->trusted_until && time(NULL) >= connection->trusted_until) {
		connection->reason = REASON_EXPIRED;
		connection->ended = "the peer's certificate chain or its CRL has expired";
		return;
	}
	connection->wants_renewal |= age >= connection->renew_after;
	if (age >= LATEST_RENEWAL && !connection->overdue.monotonic)
		connection->overdue = this_moment();
	if (connection->overdue.monotonic && seconds_since(&connection->overdue) >= RENEWAL_GRACE)
		connection_end(connection, REASON_TOO_OLD);
}

bool connection_tick(struct connection *connection)
{
	int64_t interval = connection->settings->keepalive, now = now_us();
	/* The peer's keepalive is then overdue. */
	int64_t suspect = interval + interval / 3;
	const char keepalive = TYPE_KEEPALIVE;

	if (!connection->ended)
		check_age(connection);
	if (connection->ended || connection->close_at)
		return false;
	if (connection->expiring)
		connection_note_urgent(connection);
	if (connection->id)
		prober_tick(connection);
	if (connection->id && now >= connection->keepalive_at) {
		connection->keepalive_at = now + interval;
		connection_send_record(connection, &keepalive, sizeof(keepalive));
	}
	if (connection->id && now - connection->heard_at >= suspect)
		update_heard(connection, now);
	if (!connection->ended && now - connection->heard_at >= SILENT_TOO_LONG * interval)
		connection->ended = "the peer does not answer";
	return now - connection->heard_at >= suspect;
}
