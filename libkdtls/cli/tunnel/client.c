// SPDX-License-Identifier: MIT
/* kdtls tunnel client */
#include <err.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "net/device.h"
#include "service/service.h"
#include "tunnel/client.h"
#include "vpn/client_setup.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "vpn/dialer.h"
#include "tunnel/roaming.h"
#include "vpn/settings.h"
#include "vpn/spoofing.h"
#include "vpn/tunnel.h"
#include "util/clock.h"
#include "util/macros.h"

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
 * @session: the handshake that @dialer has made last
 * @dropped_source: the one in the server's last offer
 * @connections: one for each stage, or NULL
 * @probe: the content of every probe that the client sends
 * @unconfirmed: the server has not yet answered the latest @probe
 * @wants_new: the current connection should be replaced
 * @announce_at: when to call the current connection up at the latest, or 0 once that is done
 * @has_offer: the server has made an offer on that connection
 * @route_changed: the route to the server or the device's addresses may have changed
 * @replaced_at: when the REPLACED connection was replaced
 * @drained: the REPLACED connection's record count at the last tick
 * @looping: the warning about a route to the server through the tunnel has been printed
 * @tick_at: when the timers run next
 */
struct client {
	struct tunnel *tunnel;
	struct client_setup setup;
	struct dialer dialer;
	struct kdtls_session *session;
	struct kdtls_prefix dropped_source;
	struct connection *connections[STAGES];
	struct control_msg probe;
	bool unconfirmed;
	bool wants_new;
	int64_t announce_at;
	bool has_offer;
	bool route_changed;
	int64_t replaced_at;
	uint64_t drained;
	bool looping;
	int64_t tick_at;
};

static int dial(void *session, const struct tunnel_settings *settings, const char *host,
		struct kdtls_error *error)
{
	return kdtls_dial_session(settings->base.config, host, settings->base.port, NULL, 0,
				  session, error);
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

	return !client->connections[PENDING] &&
	       (!current || client->wants_new || current->wants_renewal ||
		current->channel.key_expiring || current->channel.refused);
}

static void add_pending(struct client *client, int fd, const struct kdtls_session *session)
{
	struct connection *connection = malloc(sizeof(*connection));

	if (!connection) {
		close(fd);
		dialer_retry(&client->dialer, "out of memory", MAX_BACKOFF);
		return;
	}
	connection_open(connection, client->tunnel, fd, session);
	client->connections[PENDING] = connection;
	send_probe(client, PENDING);
}

static void finish_dialing(struct client *client)
{
	struct dialer *dialer = &client->dialer;
	bool is_valid = dialer_finish(dialer);

	if (dialer->socket < 0) {
		if (is_valid)
			dialer_handle_error(dialer);
		return;
	}
	if (is_valid)
		add_pending(client, dialer->socket, client->session);
	else
		close(dialer->socket);
	kdtls_session_free(client->session);
}

/* Once the device is as the server wants it, the connection is announced and hooks start. */
static void announce(struct client *client)
{
	if (!client->announce_at)
		return;
	client->announce_at = 0;
	connection_log_up(client->connections[CURRENT]);
	client_setup_run_hooks(&client->setup, client->tunnel);
}

static void attach_pending(struct client *client)
{
	const struct tunnel_settings *settings = client->tunnel->settings;
	struct connection **connections = client->connections;
	struct offer_bytes offer;

	if (!connection_attach(connections[PENDING], connections[CURRENT], &settings->rules.shared))
		return;
	offer_encode(&offer, settings->keepalive, &settings->offered);
	if (!connection_offer(connections[PENDING], &offer))
		connection_end(connections[PENDING], REASON_ERROR);
	discard(client, REPLACED);
	client->replaced_at = kdtls_now_us();
	if (connections[CURRENT])
		connections[CURRENT]->channel.close_at = client->replaced_at + MIN_DRAIN;
	connections[REPLACED] = connections[CURRENT];
	connections[CURRENT] = connections[PENDING];
	connections[PENDING] = NULL;

	client->announce_at = kdtls_now_us() + REPLY_TIMEOUT;
	client->has_offer = false;
	client->unconfirmed = true;
	client->route_changed = true;
	client->wants_new = false;
	dialer_reset(&client->dialer);
}

static void accept_offer(struct client *client, struct offer *offer)
{
	const struct channel *channel = &client->connections[CURRENT]->channel;
	const struct kdtls_prefix *dropped = &offer->dropped_source;
	char text[PREFIX_TEXT_SIZE];

	client->has_offer = true;
	client_setup_accept(&client->setup, channel, &offer->net);
	if (dropped->family && memcmp(dropped, &client->dropped_source, sizeof(*dropped)))
		channel_log(
			channel,
			"the server drops this end's packets from %s, which it does not allow; see its log",
			prefix_format(dropped, text));
	client->dropped_source = *dropped;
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
		if (!connection->channel.id)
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

	if (pending && pending->channel.end_text) {
		dialer_retry(&client->dialer, pending->channel.end_text,
			     pending->reason ? MAX_BACKOFF_IF_REFUSED : MAX_BACKOFF);
		discard(client, PENDING);
	}
	if (current && current->channel.end_text) {
		bool was_replaced = current->reason == REASON_REPLACED;

		if (!was_replaced || !client->connections[PENDING])
			channel_log(&current->channel, "%s is down: %s",
				    client->tunnel->device->name, current->channel.end_text);
		/* Two clients with one identity evict each other, so slow that down. */
		if (was_replaced) {
			client->dialer.dialed_at = kdtls_now_us();
			client->dialer.backoff = MAX_BACKOFF_IF_REFUSED;
		}
		client->announce_at = 0;
		discard(client, CURRENT);
	}
	if (replaced &&
	    (replaced->channel.end_text || kdtls_now_us() >= replaced->channel.close_at))
		discard(client, REPLACED);
}

/* Keeps the replaced connection while it carries packets, but closes before the server does. */
static void drain(struct client *client, struct connection *replaced)
{
	uint64_t records = channel_counter(&replaced->channel, DTLS_STAT_TX_RECORDS) +
			   channel_counter(&replaced->channel, DTLS_STAT_RX_RECORDS);

	connection_tick(replaced);
	if (records != client->drained)
		replaced->channel.close_at =
			MIN(kdtls_now_us(), client->replaced_at + MAX_DRAIN / 2) + MIN_DRAIN;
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
	const struct prefix_list *allowed = &connection->channel.tunnel->settings->rules.shared;

	connection_recheck(connection);
	if (!connection->channel.end_text && !connection_allow(connection, allowed))
		connection_end(connection, REASON_ERROR);
}

static void reload(struct client *client)
{
	struct tunnel_settings *next = client_setup_reload(&client->setup, client->tunnel);

	if (!next)
		return;
	dialer_replace_settings(&client->dialer, next);
	/* Only a new handshake can present new credentials, or reach a new server. */
	discard(client, PENDING);
	client->wants_new = true;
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
	int64_t dial_at;

	if (kdtls_now_us() >= client->tick_at)
		tick(client);
	discard_ended(client);
	dial_at = needs_connection(client) ? dialer_run(&client->dialer) : INT64_MAX;
	return MIN(client->tick_at, dial_at);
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

		fds[stage].fd = connection ? connection->channel.socket : -1;
		fds[stage].events = POLLIN |
				    (connection && connection->channel.key_expiring ? 0 : POLLPRI);
	}
	poll_until(fds, ARRAY_SIZE(fds), until);

	/* Oldest first, since attaching the pending connection shifts the others by one stage. */
	for (int stage = STAGES - 1; stage >= 0; stage--) {
		if (fds[stage].revents & POLLPRI)
			channel_handle_pollpri(&client->connections[stage]->channel);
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
	if (getrandom(client->probe.instance, sizeof(client->probe.instance), 0) < 0)
		err(EXIT_FAILURE, "cannot get random numbers");
	dialer_init(&client->dialer, client->tunnel, dial, &client->session);
	client_setup_start(&client->setup, client->tunnel);
	update_claims(client);
}

int run_tunnel_client(struct tunnel *tunnel)
{
	struct client client = { .tunnel = tunnel, .probe.type = TYPE_PROBE };
	enum service_event event;

	start_client(&client);
	do {
		event = poll_once(&client);
		tunnel->device->keep_on_exit &= !client.dialer.has_connected;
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
