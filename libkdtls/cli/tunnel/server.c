// SPDX-License-Identifier: MIT
/* kdtls tunnel server */
#include <err.h>
#include <glob.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include <kdtls.h>

#include "common/deadline.h"
#include "common/fail.h"
#include "common/listen.h"
#include "common/signals.h"
#include "net/device.h"
#include "tunnel/connection.h"
#include "tunnel/control_msg.h"
#include "tunnel/peer_table.h"
#include "tunnel/settings.h"
#include "util/clock.h"
#include "util/limits.h"
#include "util/macros.h"

#define MAX_EVENTS 64

/* Descriptors reserved for the listener, and for the sockets that device calls open briefly */
#define LISTENER_FDS 4
#define DEVICE_FDS 3
/* Of the remaining descriptors, 1/4 are for handshakes and 1/16 for replaced connections. */
#define HANDSHAKE_SHARE 4
#define RENEWAL_SHARE 16

/* @epoll watches only the peers' sockets. */
struct server {
	struct peer_table table;
	struct kdtls_listener *listener;
	int epoll;
	int64_t tick_at;
};

static void update_epoll(struct server *server, int operation, struct peer *peer)
{
	struct connection *connection = &peer->connection;
	struct epoll_event event = { EPOLLIN, { .ptr = peer } };

	if (!connection->key_expiring)
		event.events |= EPOLLPRI;
	if (epoll_ctl(server->epoll, operation, connection->socket, &event))
		connection->end_text = "cannot poll the socket";
}

static void send_probe(struct connection *connection)
{
	struct control_msg probe = { .type = TYPE_PROBE };

	/* Only a client can start a handshake. */
	if (connection->key_expiring || connection->wants_renewal)
		probe.flags = FLAG_RENEW;
	connection_send_control(connection, &probe);
}

static void remove_if_ended(struct server *server, struct peer *peer)
{
	const struct connection *connection = &peer->connection;

	if (connection->close_at) {
		if (connection->end_text || kdtls_now_us() >= connection->close_at)
			peer_table_remove(&server->table, peer, REASON_REPLACED);
	} else if (connection->end_text) {
		warnx("%s: %s", connection->peer, connection->end_text);
		peer_table_remove(&server->table, peer, connection->reason);
	}
}

/* Returns true if @probe is newer than the peer's last one. */
static bool handle_probe(struct server *server, struct peer *peer, const struct control_msg *probe)
{
	if (!!(probe->flags & FLAG_ETHERNET) != server->table.settings->ethernet) {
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

		if (!connection->end_text && (changed || !connection->id))
			peer_table_update(&server->table, peer);
		if (!connection->end_text)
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
			connection_handle_pollpri(connection);
		if (events[i].events & EPOLLPRI && connection->key_expiring) {
			update_epoll(server, EPOLL_CTL_MOD, peer);
			if (connection->id)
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

	if (peer)
		update_epoll(server, EPOLL_CTL_ADD, peer);
	kdtls_session_free(session);
}

static void tick(struct server *server)
{
	struct peer_table *table = &server->table;
	struct peer *peer, *next;

	server->tick_at = kdtls_now_us() + tick_interval(table->settings);
	if (table->device->needs_polling)
		device_check(table->device);
	for (peer = TAILQ_FIRST(&table->peers); peer; peer = next) {
		struct connection *connection = &peer->connection;
		bool is_suspect = connection_tick(connection);

		next = TAILQ_NEXT(peer, link);
		if (connection_is_in_use(connection) &&
		    (is_suspect || connection->key_expiring || connection->wants_renewal))
			send_probe(connection);
		if ((peer->has_conflict || peer->needs_sync) && !connection->end_text)
			peer_table_update(table, peer);
		remove_if_ended(server, peer);
	}
}

static long count_open_fds(void)
{
	glob_t files = {};
	long count;

	if (glob("/proc/self/fd/*", GLOB_NOSORT | GLOB_ERR, NULL, &files))
		err(EXIT_FAILURE, "cannot count the open files");
	/* One of them was glob()'s descriptor for the directory. */
	count = files.gl_pathc - 1;
	globfree(&files);
	return count;
}

/* Divides the descriptors, so that handshakes and clients cannot starve each other. */
static void budget_fds(struct peer_table *table, struct kdtls_config *config)
{
	long spare = (long)file_limit() - count_open_fds() - LISTENER_FDS - DEVICE_FDS;
	long handshakes = MIN(MAX(spare / HANDSHAKE_SHARE, 1), kdtls_default_max_handshakes());
	long renewals = MAX(spare / RENEWAL_SHARE, 1);
	struct kdtls_error error;

	table->max_clients = MAX(spare - handshakes - renewals, 1);
	table->max_count = table->max_clients + renewals;
	if (kdtls_config_set_number(config, KDTLS_MAX_HANDSHAKES, handshakes, &error))
		fail(&error);
}

static void start_server(struct server *server, const struct tunnel_settings *settings)
{
	server->table.settings = settings;
	TAILQ_INIT(&server->table.peers);
	server->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (server->epoll < 0)
		err(EXIT_FAILURE, "epoll_create1");
	/* Create the device first, since scripts use it once they see "listening". */
	server->table.device = device_open(settings->device, settings->ethernet);
	rules_reserve(settings, server->table.device->ifindex);
	raise_file_limit();
	budget_fds(&server->table, settings->config);
	connection_configure(settings->config);
	server->listener = start_listening(settings->config, settings->host, settings->port);
	server->table.device->keep_on_exit = false;
}

int run_tunnel_server(const struct tunnel_settings *settings)
{
	int signals = catch_signals();
	struct server server = {};
	struct peer_table *table = &server.table;

	start_server(&server, settings);
	for (;;) {
		struct pollfd fds[] = {
			{ signals, POLLIN, 0 },
			{ table->device->rtnl_monitor, POLLIN, 0 },
			{ server.epoll, POLLIN, 0 },
			{ kdtls_listener_fd(server.listener), POLLIN, 0 },
		};

		poll_until(fds, ARRAY_SIZE(fds), server.tick_at);
		if (fds[0].revents)
			break;
		if (fds[1].revents)
			device_check(table->device);
		if (fds[2].revents)
			serve_peers(&server);
		if (fds[3].revents)
			accept_peer(&server);
		if (kdtls_now_us() >= server.tick_at)
			tick(&server);
	}
	/* Close the listener first, or the clients would reconnect at once. */
	kdtls_listener_free(server.listener);
	while (!TAILQ_EMPTY(&table->peers))
		peer_table_remove(table, TAILQ_FIRST(&table->peers), REASON_LEAVING);
	return EXIT_SUCCESS;
}
