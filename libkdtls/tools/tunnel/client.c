// SPDX-License-Identifier: MIT
/* kdtls tunnel client */
#include <sys/random.h>

#include "connection.h"
#include "dialer.h"

/* Between the starts of two attempts */
#define SHORTEST_PAUSE (MICROSECONDS_A_SECOND / 4)
#define LONGEST_PAUSE (4 * MICROSECONDS_A_SECOND)
#define LONGEST_PAUSE_IF_REFUSED (30 * MICROSECONDS_A_SECOND)

/* A connection passes through these in turn. */
enum stage {
	OFFERED, /* until the server has attached it */
	CURRENT,
	REPLACED,
	STAGES
};

/**
 * struct client - the state of the loop
 * @settings: as given
 * @device: its own
 * @dialer: makes the connections
 * @connections: NULL where there is none
 * @probe: what each probe says
 * @unconfirmed: the server has not yet answered the latest @probe
 * @wants_new: the current connection should be replaced
 * @route_changed: it may have to move, or the device's addresses may have changed
 * @replaced_at: when the REPLACED connection became that
 * @drained: how many records it had carried at the last look
 * @looping: the user knows that the route to the server leads into the device
 * @has_connected: so the options are good
 * @dialed_at: the start of the last attempt
 * @pause: from then to the next
 * @tick_at: when the timers are next looked at
 * @complaint: the last one printed, which is not repeated
 */
struct client {
	const struct tunnel_settings *settings;
	struct device *device;
	struct dialer dialer;
	struct connection *connections[STAGES];
	struct notice probe;
	bool unconfirmed;
	bool wants_new;
	bool route_changed;
	int64_t replaced_at;
	uint64_t drained;
	bool looping;
	bool has_connected;
	int64_t dialed_at;
	int64_t pause;
	int64_t tick_at;
	char *complaint;
};

static void complain(struct client *client, const char *text)
{
	const struct options *options = client->dialer.options;

	if (client->complaint && !strcmp(client->complaint, text))
		return;
	warnx("%s port %s: %s; trying again", options->host, options->port, text);
	free(client->complaint);
	client->complaint = strdup(text);
}

/* Chance keeps the clients of a restarted server from coming in step. */
static void back_off(struct client *client, int64_t longest)
{
	int64_t pause = MIN(2 * client->pause, longest);

	client->pause = pause - random() % (pause / 4);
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
		connection_send(client->connections[stage], &client->probe);
}

static bool needs_connection(const struct client *client)
{
	const struct connection *current = client->connections[CURRENT];

	return !client->dialer.busy && !client->connections[OFFERED] &&
	       (!current || client->wants_new || current->wants_renewal || current->expiring ||
		current->refused);
}

static void offer(struct client *client, int fd, const struct kdtls_session *session)
{
	struct connection *connection = malloc(sizeof(*connection));

	if (!connection) {
		close(fd);
		complain(client, "out of memory");
		back_off(client, LONGEST_PAUSE);
		return;
	}
	connection_open(connection, client->settings, client->device, fd, session);
	client->connections[OFFERED] = connection;
	client->has_connected = true;
	send_probe(client, OFFERED);
}

static void finish_dialing(struct client *client)
{
	struct dialer *dialer = &client->dialer;
	const struct kdtls_error *error = &dialer->error;

	dialer_finish(dialer);
	if (dialer->socket >= 0) {
		offer(client, dialer->socket, dialer->session);
		kdtls_session_free(dialer->session);
		return;
	}
	/* Waiting does not mend these. */
	if (!client->has_connected &&
	    (error->kind == KDTLS_ERROR_USAGE || error->kind == KDTLS_ERROR_MODULE ||
	     (error->kind == KDTLS_ERROR_RESOLVE && error->errnum == EINVAL)))
		fail(error);
	complain(client, error->text);
	back_off(client, error->kind == KDTLS_ERROR_VERIFY || error->kind == KDTLS_ERROR_ALERT ?
				 LONGEST_PAUSE_IF_REFUSED :
				 LONGEST_PAUSE);
}

static void attach_offered(struct client *client)
{
	const struct tunnel_settings *settings = client->settings;
	struct connection **connections = client->connections;
	struct kdtls_prefix allowed[DTLS_LINK_MAX_ALLOWED];

	for (size_t i = 0; i < settings->rule_count; i++)
		allowed[i] = settings->rules[i].prefix;
	if (!connection_attach(connections[OFFERED], connections[CURRENT], allowed,
			       settings->rule_count))
		return;
	discard(client, REPLACED);
	client->replaced_at = now_us();
	if (connections[CURRENT])
		connections[CURRENT]->close_at = client->replaced_at + SHORTEST_DRAIN;
	connections[REPLACED] = connections[CURRENT];
	connections[CURRENT] = connections[OFFERED];
	connections[OFFERED] = NULL;

	client->unconfirmed = true;
	client->route_changed = true;
	client->wants_new = false;
	client->pause = SHORTEST_PAUSE;
	free(client->complaint);
	client->complaint = NULL;
}

static void receive_some(struct client *client, struct connection *connection)
{
	struct received received;
	const struct notice *notice = &received.notice;

	for (int i = 0; i < RECORDS_A_TURN && connection_receive(connection, &received); i++) {
		/* The server says nothing but goodbye until it has attached its end. */
		if (!connection->id)
			attach_offered(client);
		if (received.is_ours && connection == client->connections[CURRENT]) {
			if (notice->type == TYPE_PROBE && notice->flags & FLAG_RENEW)
				client->wants_new = true;
			if (notice->type == TYPE_ANSWER && notice->serial == client->probe.serial)
				client->unconfirmed = false;
		}
		connection_answer(connection, &received);
	}
}

static void discard_ended(struct client *client)
{
	struct connection *offered = client->connections[OFFERED];
	struct connection *current = client->connections[CURRENT];
	struct connection *replaced = client->connections[REPLACED];

	if (offered && offered->ended) {
		complain(client, offered->ended);
		back_off(client, offered->reason ? LONGEST_PAUSE_IF_REFUSED : LONGEST_PAUSE);
		discard(client, OFFERED);
	}
	if (current && current->ended) {
		bool was_replaced = current->reason == REASON_REPLACED;

		if (!was_replaced || !client->connections[OFFERED])
			warnx("%s: %s is down: %s", current->peer, client->device->name,
			      current->ended);
		/* Two clients with one identity take turns, so let those be long. */
		if (was_replaced) {
			client->dialed_at = now_us();
			client->pause = LONGEST_PAUSE_IF_REFUSED;
		}
		discard(client, CURRENT);
	}
	if (replaced && (replaced->ended || now_us() >= replaced->close_at))
		discard(client, REPLACED);
}

/* Keeps the replaced connection while packets still use it, but ends before the server does. */
static void drain(struct client *client, struct connection *replaced)
{
	uint64_t records = connection_counter(replaced, DTLS_STAT_TX_RECORDS) +
			   connection_counter(replaced, DTLS_STAT_RX_RECORDS);

	connection_tick(replaced);
	if (records != client->drained)
		replaced->close_at = MIN(now_us(), client->replaced_at + LONGEST_DRAIN / 2) +
				     SHORTEST_DRAIN;
	client->drained = records;
}

static void update_claims(struct client *client)
{
	struct notice *probe = &client->probe;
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

/* The address that a new socket would reach the peer of @fd from. This sends nothing. */
static bool find_source(int fd, struct in6_addr *source)
{
	struct sockaddr_storage peer;
	socklen_t len = sizeof(peer);
	bool found;
	int trial;

	if (getpeername(fd, (struct sockaddr *)&peer, &len))
		return false;
	trial = socket(peer.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (trial < 0)
		return false;
	found = !connect(trial, (struct sockaddr *)&peer, len) && read_local_address(trial, source);
	close(trial);
	return found;
}

static bool note_loop(struct client *client, const struct in6_addr *source)
{
	bool looping = false;

	for (int i = 0; i < client->probe.claim_count && !client->device->abroad; i++)
		looping |= IN6_ARE_ADDR_EQUAL(source, &client->probe.claims[i]);
	if (looping && !client->looping)
		warnx("the route to the server leads into %s; give it one outside the tunnel",
		      client->device->name);
	client->looping = looping;
	return looping;
}

static void follow_route(struct client *client)
{
	struct connection *current = client->connections[CURRENT];
	struct in6_addr local, source;
	struct kdtls_error error;

	if (!current || !read_local_address(current->socket, &local))
		return;
	if (!find_source(current->socket, &source)) {
		client->route_changed |= is_shortage(errno);
		return;
	}
	if (note_loop(client, &source) || IN6_ARE_ADDR_EQUAL(&local, &source))
		return;
	if (!kdtls_move(current->socket, NULL, NULL, &error)) {
		warnx("%s: moved the connection to this machine's new address", current->peer);
		connection_note_urgent(current);
	} else if (error.kind == KDTLS_ERROR_AGAIN || is_shortage(error.errnum)) {
		client->route_changed = true;
	} else {
		client->wants_new = true;
	}
}

static void note_changes(struct client *client)
{
	client->route_changed = false;
	device_check(client->device);
	update_claims(client);
	follow_route(client);
}

static void tick(struct client *client)
{
	struct connection *offered = client->connections[OFFERED];
	struct connection *current = client->connections[CURRENT];

	client->tick_at = now_us() + tick_interval(client->settings);
	if (client->device->needs_polling || client->route_changed)
		note_changes(client);
	if (offered) {
		connection_tick(offered);
		send_probe(client, OFFERED);
	}
	if (current && (connection_tick(current) || client->unconfirmed))
		send_probe(client, CURRENT);
	if (client->connections[REPLACED])
		drain(client, client->connections[REPLACED]);
}

/* Starts an attempt if one is due, and returns the time until which the loop may sleep. */
static int64_t run_timers(struct client *client)
{
	if (now_us() >= client->tick_at)
		tick(client);
	discard_ended(client);
	if (needs_connection(client) && now_us() >= client->dialed_at + client->pause) {
		client->dialed_at = now_us();
		if (!dialer_start(&client->dialer)) {
			complain(client, "cannot start a thread");
			back_off(client, LONGEST_PAUSE);
		}
	}
	if (needs_connection(client))
		return MIN(client->tick_at, client->dialed_at + client->pause);
	return client->tick_at;
}

/* Returns false after a signal. */
static bool take_turn(struct client *client, int signals)
{
	int64_t until = run_timers(client);
	struct pollfd fds[] = {
		[STAGES] = { signals, POLLIN, 0 },
		{ client->device->changes, POLLIN, 0 },
		{ client->dialer.done, POLLIN, 0 },
	};

	for (int stage = 0; stage < STAGES; stage++) {
		const struct connection *connection = client->connections[stage];

		fds[stage].fd = connection ? connection->socket : -1;
		fds[stage].events = POLLIN | (connection && connection->expiring ? 0 : POLLPRI);
	}
	poll_until(fds, ARRAY_SIZE(fds), until);

	/* The oldest first, as attaching the offered one moves the others on. */
	for (int stage = STAGES - 1; stage >= 0; stage--) {
		if (fds[stage].revents & POLLPRI)
			connection_note_urgent(client->connections[stage]);
		if (fds[stage].revents & ~POLLPRI)
			receive_some(client, client->connections[stage]);
	}
	if (fds[STAGES + 1].revents)
		note_changes(client);
	if (fds[STAGES + 2].revents)
		finish_dialing(client);
	return !fds[STAGES].revents;
}

int run_tunnel_client(const struct options *options)
{
	struct client client = {
		.settings = &options->tunnel,
		.probe.type = TYPE_PROBE,
		.pause = SHORTEST_PAUSE,
	};
	int signals = catch_signals();
	unsigned int seed;

	if (getrandom(client.probe.instance, sizeof(client.probe.instance), 0) < 0)
		err(EXIT_FAILURE, "cannot get random numbers");
	memcpy(&seed, client.probe.instance, sizeof(seed));
	srandom(seed);
	connection_configure(options->config);
	dialer_init(&client.dialer, options);
	client.device = device_open(client.settings);
	warnx("connecting %s to %s port %s", client.device->name, options->host, options->port);
	update_claims(&client);

	while (take_turn(&client, signals))
		client.device->keep &= !client.has_connected;
	for (int stage = 0; stage < STAGES; stage++)
		discard(&client, stage);
	client.device->keep = false;
	device_close();
	/* The dialer's thread cannot be stopped, and OpenSSL must not be torn down under it. */
	_exit(EXIT_SUCCESS);
}
