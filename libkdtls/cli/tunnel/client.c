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
#include "common/listen.h"
#include "net/device.h"
#include "service/notify.h"
#include "service/service.h"
#include "tunnel/client.h"
#include "tunnel/client_setup.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "tunnel/dialer.h"
#include "tunnel/roaming.h"
#include "tunnel/settings.h"
#include "tunnel/spoofing.h"
#include "tunnel/tunnel.h"
#include "util/clock.h"
#include "util/macros.h"

/* The time between the starts of two connection attempts */
#define MIN_BACKOFF (USEC_PER_SEC / 4)
#define MAX_BACKOFF (4 * USEC_PER_SEC)
#define MAX_BACKOFF_IF_REFUSED (30 * USEC_PER_SEC)
/* How long a server has to say whether it makes an offer */
#define REPLY_TIMEOUT (3 * USEC_PER_SEC)
/* And how long it then has for that offer */
#define OFFER_TIMEOUT (60 * USEC_PER_SEC)

/* A connection passes through these stages in order. */
enum stage {
	PENDING, /* until the server has attached it */
	CURRENT,
	REPLACED,
	STAGES
};

/**
 * struct client - the state of the event loop; times are from kdtls_now_us()
 * @tunnel: the settings and the device
 * @setup: what the device has been given
 * @dialer: makes new connections in a thread
 * @dialer_settings: the settings that @dialer still uses, if a reload has replaced them
 * @connections: one for each stage, or NULL
 * @probe: the content of every probe that the client sends
 * @unconfirmed: the server has not yet answered the latest @probe
 * @wants_new: the current connection should be replaced
 * @announce_at: when to call the current connection up at the latest, or 0 once that is done
 * @has_offer: the server has made an offer on that connection
 * @has_run_hooks: the --up commands have been started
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
	struct tunnel *tunnel;
	struct client_setup setup;
	struct dialer dialer;
	struct tunnel_settings *dialer_settings;
	struct connection *connections[STAGES];
	struct control_msg probe;
	bool unconfirmed;
	bool wants_new;
	int64_t announce_at;
	bool has_offer;
	bool has_run_hooks;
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
	const struct tunnel_settings *settings = client->tunnel->settings;

	if (client->last_error && !strcmp(client->last_error, text))
		return;
	warnx("%s port %s: %s; trying again", settings->base.host, settings->base.port, text);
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
	connection_open(connection, client->tunnel, fd, session);
	client->connections[PENDING] = connection;
	client->has_connected = true;
	send_probe(client, PENDING);
}

static void finish_dialing(struct client *client)
{
	struct dialer *dialer = &client->dialer;
	const struct kdtls_error *error = &dialer->error;

	dialer_finish(dialer);
	/* An attempt under replaced settings proves nothing about the new ones. */
	if (client->dialer_settings) {
		settings_free(client->dialer_settings);
		client->dialer_settings = NULL;
		if (dialer->socket >= 0) {
			close(dialer->socket);
			kdtls_session_free(dialer->session);
		}
		return;
	}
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
	count_failure(&client->tunnel->failures, error);
	report_retry(client, error->text);
	back_off(client, error->kind == KDTLS_ERROR_VERIFY || error->kind == KDTLS_ERROR_ALERT ?
				 MAX_BACKOFF_IF_REFUSED :
				 MAX_BACKOFF);
}

/* Once the device is as the server wants it, the connection is announced and hooks start. */
static void announce(struct client *client)
{
	if (!client->announce_at)
		return;
	client->announce_at = 0;
	connection_log_up(client->connections[CURRENT]);
	if (!client->has_run_hooks)
		tunnel_start_hooks(client->tunnel, &client->setup.addresses);
	client->has_run_hooks = true;
}

static void attach_pending(struct client *client)
{
	const struct tunnel_settings *settings = client->tunnel->settings;
	const struct prefix_list *allowed = &settings->rules.shared;
	struct connection **connections = client->connections;

	if (!connection_attach(connections[PENDING], connections[CURRENT], allowed->items,
			       allowed->count))
		return;
	if (!connection_offer(connections[PENDING], &settings->offer))
		connection_end(connections[PENDING], REASON_ERROR);
	discard(client, REPLACED);
	client->replaced_at = kdtls_now_us();
	if (connections[CURRENT])
		connections[CURRENT]->close_at = client->replaced_at + MIN_DRAIN;
	connections[REPLACED] = connections[CURRENT];
	connections[CURRENT] = connections[PENDING];
	connections[PENDING] = NULL;

	client->announce_at = kdtls_now_us() + REPLY_TIMEOUT;
	client->has_offer = false;
	client->unconfirmed = true;
	client->route_changed = true;
	client->wants_new = false;
	client->backoff = MIN_BACKOFF;
	free(client->last_error);
	client->last_error = NULL;
}

static void accept_offer(struct client *client, struct offer *offer)
{
	client->has_offer = true;
	client_setup_accept(&client->setup, client->connections[CURRENT], offer);
	announce(client);
}

static void handle_control(struct client *client, const struct control_msg *msg)
{
	if (msg->type == TYPE_PROBE && msg->flags & FLAG_RENEW)
		client->wants_new = true;
	if (msg->type != TYPE_REPLY)
		return;
	if (msg->serial == client->probe.serial)
		client->unconfirmed = false;
	if (client->has_offer)
		return;
	if (!(msg->flags & FLAG_OFFER))
		accept_offer(client, &(struct offer){});
	else if (client->announce_at)
		client->announce_at = client->replaced_at + OFFER_TIMEOUT;
}

static void receive_records(struct client *client, struct connection *connection)
{
	struct received received;

	for (int i = 0; i < RECORD_BUDGET && connection_receive(connection, &received); i++) {
		bool is_current;

		/* The server sends nothing but a goodbye until it has attached its end. */
		if (!connection->id)
			attach_pending(client);
		is_current = connection == client->connections[CURRENT];
		if (is_current && received.is_control)
			handle_control(client, &received.msg);
		connection_reply(connection, &received);
		if (is_current && received.has_offer)
			accept_offer(client, &received.offer);
		else if (received.has_offer)
			net_setup_free(&received.offer.net);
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
			connection_log(current, "%s is down: %s", client->tunnel->device->name,
				       current->end_text);
		/* Two clients with one identity evict each other, so slow that down. */
		if (was_replaced) {
			client->dialed_at = kdtls_now_us();
			client->backoff = MAX_BACKOFF_IF_REFUSED;
		}
		client->announce_at = 0;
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
	int count = device_addresses(client->tunnel->device, claims, MAX_CLAIMS);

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

static void handle_network_change(struct client *client)
{
	struct connection *current = client->connections[CURRENT];
	enum roaming_result result = ROAMING_DONE;

	client->route_changed = false;
	device_check(client->tunnel->device);
	update_claims(client);
	if (current)
		result = roaming_follow_route(current, &client->probe, &client->looping);
	client->route_changed |= result == ROAMING_RETRY;
	client->wants_new |= result == ROAMING_RECONNECT;
}

/* Applies the current settings to a connection that is older than they are, or else ends it. */
static void refresh(struct connection *connection)
{
	const struct tunnel_settings *settings = connection->tunnel->settings;
	const struct prefix_list *allowed = &settings->rules.shared;

	connection_recheck(connection);
	if (!connection->end_text && !connection_allow(connection, allowed->items, allowed->count))
		connection_end(connection, REASON_ERROR);
}

static void reload(struct client *client)
{
	struct tunnel *tunnel = client->tunnel;
	struct tunnel_settings *old = tunnel->settings;
	struct tunnel_settings *next = settings_begin_reload(&old->base, tunnel->flags);
	bool is_valid = next && settings_freeze(&next->base), was_applied = !client->setup.retry_at;

	/* If the server's offer does not apply anyway, that must not keep new credentials out. */
	if (is_valid && !client_setup_reload(&client->setup, tunnel->device, next) && was_applied) {
		client_setup_apply(&client->setup, tunnel->device, old);
		is_valid = false;
	}
	if (!is_valid) {
		settings_free(next);
		settings_end_reload(NULL);
		return;
	}
	tunnel->settings = next;
	if (client->dialer.busy && !client->dialer_settings)
		client->dialer_settings = old;
	else
		settings_free(old);
	/* Only a new handshake can present new credentials, or reach a new server. */
	discard(client, PENDING);
	client->wants_new = true;
	client->backoff = MIN_BACKOFF;
	for (int stage = CURRENT; stage < STAGES; stage++) {
		if (client->connections[stage])
			refresh(client->connections[stage]);
	}
	settings_end_reload("reloaded");
}

static void tick(struct client *client)
{
	struct connection *pending = client->connections[PENDING];
	struct connection *current = client->connections[CURRENT];

	client->tick_at = kdtls_now_us() + tick_interval(client->tunnel->settings);
	if (client->tunnel->device->needs_polling || client->route_changed)
		handle_network_change(client);
	if (client->announce_at && kdtls_now_us() >= client->announce_at)
		announce(client);
	client_setup_tick(&client->setup, client->tunnel);
	spoofing_check(client->tunnel, NULL);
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
	const struct tunnel_settings *settings = client->tunnel->settings;

	if (kdtls_now_us() >= client->tick_at)
		tick(client);
	discard_ended(client);
	if (needs_connection(client) && kdtls_now_us() >= client->dialed_at + client->backoff) {
		client->dialed_at = kdtls_now_us();
		if (!dialer_start(&client->dialer, settings->base.config, settings->base.host,
				  settings->base.port)) {
			report_retry(client, "cannot start a thread");
			back_off(client, MAX_BACKOFF);
		}
	}
	if (needs_connection(client))
		return MIN(client->tick_at, client->dialed_at + client->backoff);
	return client->tick_at;
}

static enum service_event poll_once(struct client *client)
{
	int64_t until = run_timers(client);
	struct pollfd fds[] = {
		[STAGES] = { client->tunnel->service.fd, POLLIN, 0 },
		{ client->tunnel->device->rtnl_monitor, POLLIN, 0 },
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
	return fds[STAGES].revents ? service_next_event(&client->tunnel->service) : SERVICE_NOTHING;
}

static void start_client(struct client *client)
{
	struct tunnel *tunnel = client->tunnel;
	struct tunnel_settings *settings = tunnel->settings;
	unsigned int seed;

	if (getrandom(client->probe.instance, sizeof(client->probe.instance), 0) < 0)
		err(EXIT_FAILURE, "cannot get random numbers");
	memcpy(&seed, client->probe.instance, sizeof(seed));
	srandom(seed);
	tunnel->device = device_open(settings->device, settings->ethernet);
	client->setup.is_additive = tunnel->device->keep_on_exit;
	dialer_init(&client->dialer, tunnel->device);
	if (!tunnel_reserve(tunnel, settings) ||
	    !client_setup_apply(&client->setup, tunnel->device, settings))
		exit(EXIT_FAILURE);
	warnx("connecting %s to %s port %s", tunnel->device->name, settings->base.host,
	      settings->base.port);
	update_claims(client);
	/* A boot does not wait for a server that is away. */
	notify_manager("READY=1");
}

int run_tunnel_client(struct tunnel *tunnel)
{
	struct client client = { .tunnel = tunnel,
				 .probe.type = TYPE_PROBE,
				 .backoff = MIN_BACKOFF };
	enum service_event event;

	start_client(&client);
	do {
		event = poll_once(&client);
		tunnel->device->keep_on_exit &= !client.has_connected;
		if (event == SERVICE_RELOAD)
			reload(&client);
	} while (!service_is_exit(event));
	tunnel_begin_exit(tunnel, event);
	for (int stage = 0; stage < STAGES; stage++)
		discard(&client, stage);
	device_close();
	/* The dialer's thread cannot be stopped, and OpenSSL must not be torn down under it. */
	_exit(EXIT_SUCCESS);
}
