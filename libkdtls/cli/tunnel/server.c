// SPDX-License-Identifier: MIT
/* kdtls tunnel server */
#include <err.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include <kdtls.h>

#include "common/config.h"
#include "common/deadline.h"
#include "common/fail.h"
#include "common/listen.h"
#include "net/device.h"
#include "net/setup.h"
#include "service/service.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "vpn/cpu_sockets.h"
#include "tunnel/peer_table.h"
#include "vpn/pool.h"
#include "tunnel/server.h"
#include "vpn/settings.h"
#include "vpn/spoofing.h"
#include "vpn/tunnel.h"
#include "util/clock.h"
#include "util/limits.h"
#include "util/macros.h"
#include "util/sockaddr.h"

#define MAX_EVENTS 64
/* Of the remaining descriptors, 1/4 are for handshakes and 1/16 for replaced connections. */
#define HANDSHAKE_SHARE 4
#define RENEWAL_SHARE 16

/**
 * struct server - the state of the event loop; times are from kdtls_now_us()
 * @tunnel: the settings and the device
 * @table: the connections
 * @listener: makes new ones
 * @cpu_sockets: share its port
 * @max_handshakes: the listener's share of the descriptors
 * @epoll: watches only the peers' sockets
 * @tick_at: when the timers run next
 * @is_reloading: a reload ends when no peer is stale
 * @dropped: how many peers that reload has dropped
 */
struct server {
	struct tunnel *tunnel;
	struct peer_table table;
	struct kdtls_listener *listener;
	struct cpu_sockets cpu_sockets;
	long max_handshakes;
	int epoll;
	int64_t tick_at;
	bool is_reloading;
	size_t dropped;
};

static void update_epoll(struct server *server, int operation, struct peer *peer)
{
	struct connection *connection = &peer->connection;
	struct epoll_event event = { EPOLLIN, { .ptr = peer } };

	if (!connection->channel.key_expiring)
		event.events |= EPOLLPRI;
	if (epoll_ctl(server->epoll, operation, connection->channel.socket, &event))
		connection->channel.end_text = "cannot poll the socket";
}

static void send_probe(struct connection *connection)
{
	struct control_msg probe = { .type = TYPE_PROBE };

	/* Only a client can start a handshake. */
	if (connection->channel.key_expiring || connection->wants_renewal)
		probe.flags = FLAG_RENEW;
	connection_send_control(connection, &probe);
}

/* Closing does not end the watch while a command that is starting has a copy of the descriptor. */
static void remove_peer(struct server *server, struct peer *peer, enum reason reason)
{
	epoll_ctl(server->epoll, EPOLL_CTL_DEL, peer->connection.channel.socket, NULL);
	peer_table_remove(&server->table, peer, reason);
}

static void remove_if_ended(struct server *server, struct peer *peer)
{
	const struct connection *connection = &peer->connection;

	if (connection->channel.close_at) {
		if (connection->channel.end_text || kdtls_now_us() >= connection->channel.close_at)
			remove_peer(server, peer, REASON_REPLACED);
		return;
	}
	if (!connection->channel.end_text)
		return;
	if (connection->channel.id)
		channel_log(&connection->channel, "%s", connection->channel.end_text);
	else
		connection_log_handshake(connection, connection->channel.end_text);
	remove_peer(server, peer, connection->reason);
}

/* Returns true if @probe is newer than the peer's last one. */
static bool handle_probe(struct server *server, struct peer *peer, const struct control_msg *probe)
{
	if (!!(probe->flags & FLAG_ETHERNET) != server->tunnel->settings->ethernet) {
		connection_end(&peer->connection, REASON_MODE);
		return false;
	}
	if (peer->has_probed && ntohl(probe->serial) <= ntohl(peer->probe.serial))
		return false;
	peer->probe = *probe;
	peer->has_probed = true;
	return true;
}

/* The first record shows that the client has finished its handshake too. */
static void receive_records(struct server *server, struct peer *peer)
{
	struct connection *connection = &peer->connection;
	struct received received;

	for (int i = 0; i < RECORD_BUDGET && connection_receive(connection, &received); i++) {
		bool changed = received.is_control && received.msg.type == TYPE_PROBE &&
			       handle_probe(server, peer, &received.msg);

		/* All that counts in a client's offer is its keepalive interval. */
		if (received.has_offer)
			net_setup_free(&received.offer.net);
		if (!connection->channel.end_text && (changed || !connection->channel.id))
			peer_table_update(&server->table, peer);
		/* A reply ahead of the first offer would tell the client that there is none. */
		if (!connection->channel.end_text && !(received.is_control && peer->needs_offer))
			connection_reply(connection, &received);
	}
}

static void serve_peers(struct server *server)
{
	struct epoll_event events[MAX_EVENTS];
	int count = epoll_wait(server->epoll, events, MAX_EVENTS, 0);

	for (int i = 0; i < count; i++) {
		struct peer *peer = events[i].data.ptr;
		struct connection *connection = &peer->connection;

		if (events[i].events & EPOLLPRI)
			channel_handle_pollpri(&connection->channel);
		if (events[i].events & EPOLLPRI && connection->channel.key_expiring) {
			update_epoll(server, EPOLL_CTL_MOD, peer);
			if (connection->channel.id)
				send_probe(connection);
		}
		receive_records(server, peer);
		remove_if_ended(server, peer);
	}
}

static void accept_peer(struct server *server)
{
	struct kdtls_session *session;
	int fd = accept_next(server->listener, &session);
	struct peer *peer = fd < 0 ? NULL : peer_table_add(&server->table, fd, session);

	/* A handshake may have begun before a reload. */
	if (peer && !kdtls_session_uses_config(session, server->tunnel->settings->base.config))
		peer_table_mark_stale(&server->table, peer);
	kdtls_session_free(session);
	if (!peer)
		return;
	update_epoll(server, EPOLL_CTL_ADD, peer);
	remove_if_ended(server, peer);
}

static void tell_dropped_source(struct channel *channel)
{
	peer_send_offer((struct peer *)channel);
}

static void tick(struct server *server)
{
	struct peer_table *table = &server->table;
	struct peer *peer, *next;

	server->tick_at = kdtls_now_us() + tick_interval(server->tunnel->settings);
	if (server->tunnel->device->needs_polling)
		device_check(server->tunnel->device);
	spoofing_check(server->tunnel, tell_dropped_source);
	for (peer = TAILQ_FIRST(&table->peers); peer; peer = next) {
		struct connection *connection = &peer->connection;
		bool is_suspect = connection_tick(connection);

		next = TAILQ_NEXT(peer, link);
		if (channel_is_in_use(&connection->channel) &&
		    (is_suspect || connection->channel.key_expiring || connection->wants_renewal))
			send_probe(connection);
		if ((peer->claims.is_incomplete || peer->needs_sync) &&
		    !connection->channel.end_text)
			peer_table_update(table, peer);
		if (peer->needs_offer)
			peer_send_offer(peer);
		remove_if_ended(server, peer);
	}
}

/* Divides the descriptors, so that handshakes and clients cannot starve each other. */
static void budget_fds(struct server *server)
{
	long spare = spare_files() - LISTENER_FDS - DEVICE_FDS - cpu_sockets_wanted();
	long renewals = MAX(spare / RENEWAL_SHARE, 1);
	struct peer_table *table = &server->table;

	server->max_handshakes = MIN(MAX(spare / HANDSHAKE_SHARE, 1),
				     kdtls_default_max_handshakes(1));
	table->max_clients = MAX(spare - server->max_handshakes - renewals, 1);
	table->max_count = table->max_clients + renewals;
}

static int limit_handshakes(const struct server *server, struct kdtls_config *config,
			    struct kdtls_error *error)
{
	return kdtls_config_set_number(config, KDTLS_MAX_HANDSHAKES, server->max_handshakes, error);
}

static bool prepare_settings(void *server, struct tunnel_settings *next)
{
	struct kdtls_error error;

	if (!limit_handshakes(server, next->base.config, &error))
		return true;
	warnx("%s", error.text);
	return false;
}

static void reload(struct server *server)
{
	struct tunnel *tunnel = server->tunnel;
	struct tunnel_settings *next = tunnel_reload_server(tunnel, &server->table.holders,
							    prepare_settings, server);
	struct kdtls_error error;
	struct peer *peer;

	if (!next)
		return;
	if (kdtls_listener_set_config(server->listener, next->base.config, &error)) {
		warnx("%s", error.text);
		tunnel_cancel_reload(tunnel, next);
		return;
	}
	settings_free(tunnel->settings);
	tunnel->settings = next;
	TAILQ_FOREACH(peer, &server->table.peers, link)
		peer_table_mark_stale(&server->table, peer);
	server->is_reloading = true;
}

static void refresh_peers(struct server *server)
{
	int64_t until = kdtls_now_us() + REFRESH_SLICE;
	struct peer_table *table = &server->table;
	struct peer *peer;

	while ((peer = TAILQ_FIRST(&table->stale))) {
		if (kdtls_now_us() >= until)
			return;
		peer_table_refresh(table, peer);
		server->dropped += peer->is_counted && peer->connection.channel.end_text;
		remove_if_ended(server, peer);
	}
	if (!server->is_reloading)
		return;
	tunnel_end_reload(table->clients, server->dropped);
	server->is_reloading = false;
	server->dropped = 0;
}

static void start_server(struct server *server)
{
	struct tunnel *tunnel = server->tunnel;
	struct tunnel_settings *settings = tunnel->settings;
	struct kdtls_error error;

	peer_table_init(&server->table, tunnel);
	server->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (server->epoll < 0)
		err(EXIT_FAILURE, "epoll_create1");
	tunnel->device = device_open(settings->device, settings->ethernet);
	raise_file_limit();
	budget_fds(server);
	if (limit_handshakes(server, settings->base.config, &error))
		fail(&error);
	server->listener = kdtls_listen(settings->base.config, settings->base.host,
					settings->base.port, &error);
	if (!server->listener)
		fail(&error);
	report_failures(server->listener, &tunnel->failures);
	cpu_sockets_open(&server->cpu_sockets, kdtls_listener_socket(server->listener));
	kdtls_sockaddr_format_local(kdtls_listener_socket(server->listener), tunnel->listening);
}

static enum service_event poll_once(struct server *server)
{
	struct tunnel *tunnel = server->tunnel;
	bool must_refresh = server->is_reloading || !TAILQ_EMPTY(&server->table.stale);
	struct pollfd fds[] = {
		{ tunnel->service.fd, POLLIN, 0 },
		{ tunnel->device->rtnl_monitor, POLLIN, 0 },
		{ server->epoll, POLLIN, 0 },
		{ kdtls_listener_fd(server->listener), POLLIN, 0 },
	};

	poll_until(fds, ARRAY_SIZE(fds), must_refresh ? 0 : server->tick_at);
	if (must_refresh)
		refresh_peers(server);
	if (fds[1].revents)
		device_check(tunnel->device);
	if (fds[2].revents)
		serve_peers(server);
	if (fds[3].revents)
		accept_peer(server);
	if (kdtls_now_us() >= server->tick_at)
		tick(server);
	return fds[0].revents ? service_next_event(&tunnel->service) : SERVICE_NOTHING;
}

int run_tunnel_server(struct tunnel *tunnel)
{
	struct server server = { .tunnel = tunnel };
	struct peer_table *table = &server.table;
	enum service_event event;

	start_server(&server);
	event = tunnel_start_server(tunnel);
	for (; !service_is_exit(event); event = poll_once(&server)) {
		if (event == SERVICE_RELOAD)
			reload(&server);
	}
	/* Close the listener first, or the clients would reconnect at once. */
	kdtls_listener_free(server.listener);
	cpu_sockets_close(&server.cpu_sockets);
	while (!TAILQ_EMPTY(&table->peers))
		peer_table_remove(table, TAILQ_FIRST(&table->peers), REASON_LEAVING);
	/* The --down commands may remove that firewall. */
	tunnel_begin_exit(tunnel, event);
	return EXIT_SUCCESS;
}
