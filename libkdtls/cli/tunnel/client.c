// SPDX-License-Identifier: MIT
/* kdtls tunnel client */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "common/fail.h"
#include "common/signals.h"
#include "net/device.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "tunnel/dialer.h"
#include "tunnel/settings.h"
#include "util/clock.h"
#include "util/macros.h"

/* The time between the starts of two connection attempts */
#define MIN_BACKOFF (USEC_PER_SEC / 4)
#define MAX_BACKOFF (4 * USEC_PER_SEC)
#define MAX_BACKOFF_IF_REFUSED (30 * USEC_PER_SEC)

/* A connection passes through these stages in order. */
enum stage {
	PENDING, /* until the server has attached it */
	CURRENT,
	REPLACED,
	STAGES
};

/**
 * struct client - the state of the event loop; times are from kdtls_now_us()
 * @settings: the command line
 * @device: the tunnel's network device
 * @dialer: makes new connections in a thread
 * @connections: one for each stage, or NULL
 * @probe: the content of every probe that the client sends
 * @unconfirmed: the server has not yet answered the latest @probe
 * @wants_new: the current connection should be replaced
 * @route_changed: the route to the server or the device's addresses may have changed
 * @replaced_at: when the REPLACED connection was replaced
 * @drained: the REPLACED connection's record count at the last tick
 * @looping: the warning about a route to the server through the tunnel has been printed
 * @has_connected: a handshake has succeeded, so the options are valid
 * @dialed_at: when the last attempt started
 * @backoff: the time from @dialed_at to the next attempt
 * @tick_at: when the timers run next
 * @last_error: the last failure printed, so that it is not repeated
 */
struct client {
	const struct tunnel_settings *settings;
	struct device *device;
	struct dialer dialer;
	struct connection *connections[STAGES];
	struct control_msg probe;
	bool unconfirmed;
	bool wants_new;
	bool route_changed;
	int64_t replaced_at;
	uint64_t drained;
	bool looping;
	bool has_connected;
	int64_t dialed_at;
	int64_t backoff;
	int64_t tick_at;
	char *last_error;
};

static void report_retry(struct client *client, const char *text)
{
	const struct tunnel_settings *settings = client->settings;

	if (client->last_error && !strcmp(client->last_error, text))
		return;
	warnx("%s port %s: %s; trying again", settings->host, settings->port, text);
	free(client->last_error);
	client->last_error = strdup(text);
}

/* Exponential backoff, with jitter so that a restarted server's clients do not return at once. */
static void back_off(struct client *client, int64_t longest)
{
	int64_t backoff = MIN(2 * client->backoff, longest);

	client->backoff = backoff - random() % (backoff / 4);
}

static void discard(struct client *client, enum stage stage)
{
	struct connection *connection = client->connections[stage];

	if (!connection)
		return;
	connection_close(connection, connection->reason);
	free(connection);
	client->connections[stage] = NULL;
}

static void send_probe(struct client *client, enum stage stage)
{
	if (client->connections[stage])
		connection_send_control(client->connections[stage], &client->probe);
}

static bool needs_connection(const struct client *client)
{
	const struct connection *current = client->connections[CURRENT];

	return !client->dialer.busy && !client->connections[PENDING] &&
	       (!current || client->wants_new || current->wants_renewal || current->key_expiring ||
		current->refused);
}

static void add_pending(struct client *client, int fd, const struct kdtls_session *session)
{
	struct connection *connection = malloc(sizeof(*connection));

	if (!connection) {
		close(fd);
		report_retry(client, "out of memory");
		back_off(client, MAX_BACKOFF);
		return;
	}
	connection_open(connection, client->settings, client->device, fd, session);
	client->connections[PENDING] = connection;
	client->has_connected = true;
	send_probe(client, PENDING);
}

static void finish_dialing(struct client *client)
{
	struct dialer *dialer = &client->dialer;
	const struct kdtls_error *error = &dialer->error;

	dialer_finish(dialer);
	if (dialer->socket >= 0) {
		add_pending(client, dialer->socket, dialer->session);
		kdtls_session_free(dialer->session);
		return;
	}
	/* Retrying cannot fix these errors. */
	if (!client->has_connected &&
	    (error->kind == KDTLS_ERROR_USAGE || error->kind == KDTLS_ERROR_MODULE ||
	     (error->kind == KDTLS_ERROR_RESOLVE && error->errnum == EINVAL)))
		fail(error);
	report_retry(client, error->text);
	back_off(client, error->kind == KDTLS_ERROR_VERIFY || error->kind == KDTLS_ERROR_ALERT ?
				 MAX_BACKOFF_IF_REFUSED :
				 MAX_BACKOFF);
}

static void attach_pending(struct client *client)
{
	const struct tunnel_settings *settings = client->settings;
	struct connection **connections = client->connections;
	struct kdtls_prefix allowed[DTLS_LINK_MAX_ALLOWED];

	for (size_t i = 0; i < settings->rule_count; i++)
		allowed[i] = settings->rules[i].prefix;
	if (!connection_attach(connections[PENDING], connections[CURRENT], allowed,
			       settings->rule_count))
		return;
	discard(client, REPLACED);
	client->replaced_at = kdtls_now_us();
	if (connections[CURRENT])
		connections[CURRENT]->close_at = client->replaced_at + MIN_DRAIN;
	connections[REPLACED] = connections[CURRENT];
	connections[CURRENT] = connections[PENDING];
	connections[PENDING] = NULL;

	client->unconfirmed = true;
	client->route_changed = true;
	client->wants_new = false;
	client->backoff = MIN_BACKOFF;
	free(client->last_error);
	client->last_error = NULL;
}

static void receive_records(struct client *client, struct connection *connection)
{
	struct received received;
	const struct control_msg *msg = &received.msg;

	for (int i = 0; i < RECORD_BUDGET && connection_receive(connection, &received); i++) {
		/* The server sends nothing but a goodbye until it has attached its end. */
		if (!connection->id)
			attach_pending(client);
		if (received.is_control && connection == client->connections[CURRENT]) {
			if (msg->type == TYPE_PROBE && msg->flags & FLAG_RENEW)
				client->wants_new = true;
			if (msg->type == TYPE_REPLY && msg->serial == client->probe.serial)
				client->unconfirmed = false;
		}
		connection_reply(connection, &received);
	}
}

static void discard_ended(struct client *client)
{
	struct connection *pending = client->connections[PENDING];
	struct connection *current = client->connections[CURRENT];
	struct connection *replaced = client->connections[REPLACED];

	if (pending && pending->end_text) {
		report_retry(client, pending->end_text);
		back_off(client, pending->reason ? MAX_BACKOFF_IF_REFUSED : MAX_BACKOFF);
		discard(client, PENDING);
	}
	if (current && current->end_text) {
		bool was_replaced = current->reason == REASON_REPLACED;

		if (!was_replaced || !client->connections[PENDING])
			warnx("%s: %s is down: %s", current->peer, client->device->name,
			      current->end_text);
		/* Two clients with one identity evict each other, so slow that down. */
		if (was_replaced) {
			client->dialed_at = kdtls_now_us();
			client->backoff = MAX_BACKOFF_IF_REFUSED;
		}
		discard(client, CURRENT);
	}
	if (replaced && (replaced->end_text || kdtls_now_us() >= replaced->close_at))
		discard(client, REPLACED);
}

/* Keeps the replaced connection while it carries packets, but closes before the server does. */
static void drain(struct client *client, struct connection *replaced)
{
	uint64_t records = connection_counter(replaced, DTLS_STAT_TX_RECORDS) +
			   connection_counter(replaced, DTLS_STAT_RX_RECORDS);

	connection_tick(replaced);
	if (records != client->drained)
		replaced->close_at = MIN(kdtls_now_us(), client->replaced_at + MAX_DRAIN / 2) +
				     MIN_DRAIN;
	client->drained = records;
}

static void update_claims(struct client *client)
{
	struct control_msg *probe = &client->probe;
	struct in6_addr claims[MAX_CLAIMS];
	int count = device_addresses(client->device, claims, MAX_CLAIMS);

	client->route_changed |= count < 0;
	if (count < 0 || (count == probe->claim_count &&
			  !memcmp(claims, probe->claims, count * sizeof(claims[0]))))
		return;
	memcpy(probe->claims, claims, count * sizeof(claims[0]));
	probe->claim_count = count;
	probe->serial = htonl(ntohl(probe->serial) + 1);
	client->unconfirmed = true;
	send_probe(client, CURRENT);
}

static bool read_local_address(int fd, struct in6_addr *local)
{
	struct sockaddr_storage address;
	socklen_t len = sizeof(address);

	if (getsockname(fd, (struct sockaddr *)&address, &len))
		return false;
	*local = mapped_address((struct sockaddr *)&address);
	return true;
}

/* Finds the source address that routing now picks for the peer of @fd. This sends nothing. */
static bool find_source(int fd, struct in6_addr *source)
{
	struct sockaddr_storage peer;
	socklen_t len = sizeof(peer);
	bool found;
	int udp;

	if (getpeername(fd, (struct sockaddr *)&peer, &len))
		return false;
	udp = socket(peer.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (udp < 0)
		return false;
	found = !connect(udp, (struct sockaddr *)&peer, len) && read_local_address(udp, source);
	close(udp);
	return found;
}

static bool check_routing_loop(struct client *client, const struct in6_addr *source)
{
	bool looping = false;

	for (int i = 0; i < client->probe.claim_count && !client->device->target_netns; i++)
		looping |= IN6_ARE_ADDR_EQUAL(source, &client->probe.claims[i]);
	if (looping && !client->looping)
		warnx("the route to the server leads into %s; give it one outside the tunnel",
		      client->device->name);
	client->looping = looping;
	return looping;
}

static void migrate_if_needed(struct client *client)
{
	struct connection *current = client->connections[CURRENT];
	struct in6_addr local, source;
	struct kdtls_error error;

	if (!current || !read_local_address(current->socket, &local))
		return;
	if (!find_source(current->socket, &source)) {
		client->route_changed |= is_resource_error(errno);
		return;
	}
	if (check_routing_loop(client, &source) || IN6_ARE_ADDR_EQUAL(&local, &source))
		return;
	if (!kdtls_move(current->socket, NULL, NULL, &error)) {
		warnx("%s: moved the connection to this machine's new address", current->peer);
		connection_handle_pollpri(current);
	} else if (error.kind == KDTLS_ERROR_AGAIN || is_resource_error(error.errnum)) {
		client->route_changed = true;
	} else {
		client->wants_new = true;
	}
}

static void handle_network_change(struct client *client)
{
	client->route_changed = false;
	device_check(client->device);
	update_claims(client);
	migrate_if_needed(client);
}

static void tick(struct client *client)
{
	struct connection *pending = client->connections[PENDING];
	struct connection *current = client->connections[CURRENT];

	client->tick_at = kdtls_now_us() + tick_interval(client->settings);
	if (client->device->needs_polling || client->route_changed)
		handle_network_change(client);
	if (pending) {
		connection_tick(pending);
		send_probe(client, PENDING);
	}
	if (current && (connection_tick(current) || client->unconfirmed))
		send_probe(client, CURRENT);
	if (client->connections[REPLACED])
		drain(client, client->connections[REPLACED]);
}

/* Starts an attempt if one is due, and returns the time until which the loop may sleep. */
static int64_t run_timers(struct client *client)
{
	const struct tunnel_settings *settings = client->settings;

	if (kdtls_now_us() >= client->tick_at)
		tick(client);
	discard_ended(client);
	if (needs_connection(client) && kdtls_now_us() >= client->dialed_at + client->backoff) {
		client->dialed_at = kdtls_now_us();
		if (!dialer_start(&client->dialer, settings->config, settings->host,
				  settings->port)) {
			report_retry(client, "cannot start a thread");
			back_off(client, MAX_BACKOFF);
		}
	}
	if (needs_connection(client))
		return MIN(client->tick_at, client->dialed_at + client->backoff);
	return client->tick_at;
}

/* Returns false after a signal. */
static bool poll_once(struct client *client, int signals)
{
	int64_t until = run_timers(client);
	struct pollfd fds[] = {
		[STAGES] = { signals, POLLIN, 0 },
		{ client->device->rtnl_monitor, POLLIN, 0 },
		{ client->dialer.done, POLLIN, 0 },
	};

	for (int stage = 0; stage < STAGES; stage++) {
		const struct connection *connection = client->connections[stage];

		fds[stage].fd = connection ? connection->socket : -1;
		fds[stage].events = POLLIN | (connection && connection->key_expiring ? 0 : POLLPRI);
	}
	poll_until(fds, ARRAY_SIZE(fds), until);

	/* Oldest first, since attaching the pending connection shifts the others by one stage. */
	for (int stage = STAGES - 1; stage >= 0; stage--) {
		if (fds[stage].revents & POLLPRI)
			connection_handle_pollpri(client->connections[stage]);
		if (fds[stage].revents & ~POLLPRI)
			receive_records(client, client->connections[stage]);
	}
	if (fds[STAGES + 1].revents)
		handle_network_change(client);
	if (fds[STAGES + 2].revents)
		finish_dialing(client);
	return !fds[STAGES].revents;
}

int run_tunnel_client(const struct tunnel_settings *settings)
{
	struct client client = {
		.settings = settings,
		.probe.type = TYPE_PROBE,
		.backoff = MIN_BACKOFF,
	};
	int signals = catch_signals();
	unsigned int seed;

	if (getrandom(client.probe.instance, sizeof(client.probe.instance), 0) < 0)
		err(EXIT_FAILURE, "cannot get random numbers");
	memcpy(&seed, client.probe.instance, sizeof(seed));
	srandom(seed);
	connection_configure(settings->config);
	client.device = device_open(settings->device, settings->ethernet);
	rules_reserve(settings, client.device->ifindex);
	dialer_init(&client.dialer, client.device);
	warnx("connecting %s to %s port %s", client.device->name, settings->host, settings->port);
	update_claims(&client);

	while (poll_once(&client, signals))
		client.device->keep_on_exit &= !client.has_connected;
	for (int stage = 0; stage < STAGES; stage++)
		discard(&client, stage);
	client.device->keep_on_exit = false;
	device_close();
	/* The dialer's thread cannot be stopped, and OpenSSL must not be torn down under it. */
	_exit(EXIT_SUCCESS);
}
