// SPDX-License-Identifier: MIT
/* kdtls tunnel server */
#include <glob.h>
#include <sys/epoll.h>

#include "roster.h"

#define EVENTS_A_TURN 64

/* Descriptors: the listener's own, and those that a call to the device opens for a moment */
#define LISTENER_FILES 4
#define DEVICE_FILES 3
/* Of the others, one in so many is for handshakes, and one for connections being replaced. */
#define HANDSHAKE_SHARE 4
#define RENEWAL_SHARE 16
/* Each holds about 100 KB. */
#define MAX_HANDSHAKES 2048

/* @epoll watches the members' sockets, and nothing else. */
struct server {
	struct roster roster;
	struct kdtls_listener *listener;
	int epoll;
	int64_t tick_at;
};

static void watch(struct server *server, int operation, struct member *member)
{
	struct connection *connection = &member->connection;
	struct epoll_event event = { EPOLLIN, { .ptr = member } };

	if (!connection->expiring)
		event.events |= EPOLLPRI;
	if (epoll_ctl(server->epoll, operation, connection->socket, &event))
		connection->ended = "cannot poll the socket";
}

static void send_probe(struct connection *connection)
{
	struct notice probe = { .type = TYPE_PROBE };

	/* Only a client can start a handshake. */
	if (connection->expiring || connection->wants_renewal)
		probe.flags = FLAG_RENEW;
	connection_send(connection, &probe);
}

static void remove_if_over(struct server *server, struct member *member)
{
	const struct connection *connection = &member->connection;

	if (connection->close_at) {
		if (connection->ended || now_us() >= connection->close_at)
			roster_remove(&server->roster, member, REASON_REPLACED);
	} else if (connection->ended) {
		warnx("%s: %s", connection->peer, connection->ended);
		roster_remove(&server->roster, member, connection->reason);
	}
}

/* Returns true if it tells something new. */
static bool note_probe(struct server *server, struct member *member, const struct notice *probe)
{
	if (!!(probe->flags & FLAG_ETHERNET) != server->roster.settings->ethernet) {
		connection_end(&member->connection, REASON_MODE);
		return false;
	}
	if (member->has_probed && ntohl(probe->serial) <= ntohl(member->probe.serial))
		return false;
	member->probe = *probe;
	member->has_probed = true;
	return true;
}

/* The first record shows that the client has finished its handshake too. */
static void receive_some(struct server *server, struct member *member)
{
	struct connection *connection = &member->connection;
	struct received received;

	for (int i = 0; i < RECORDS_A_TURN && connection_receive(connection, &received); i++) {
		bool has_news = received.is_ours && received.notice.type == TYPE_PROBE &&
				note_probe(server, member, &received.notice);

		if (!connection->ended && (has_news || !connection->id))
			roster_grant(&server->roster, member);
		if (!connection->ended)
			connection_answer(connection, &received);
	}
}

static void serve_members(struct server *server)
{
	struct epoll_event events[EVENTS_A_TURN];
	int count = epoll_wait(server->epoll, events, EVENTS_A_TURN, 0);

	for (int i = 0; i < count; i++) {
		struct member *member = events[i].data.ptr;
		struct connection *connection = &member->connection;

		if (events[i].events & EPOLLPRI)
			connection_note_urgent(connection);
		if (events[i].events & EPOLLPRI && connection->expiring) {
			watch(server, EPOLL_CTL_MOD, member);
			if (connection->id)
				send_probe(connection);
		}
		receive_some(server, member);
		remove_if_over(server, member);
	}
}

static void accept_member(struct server *server)
{
	struct kdtls_session *session;
	int fd = accept_next(server->listener, &session);
	struct member *member = fd < 0 ? NULL : roster_add(&server->roster, fd, session);

	if (member)
		watch(server, EPOLL_CTL_ADD, member);
	kdtls_session_free(session);
}

static void tick(struct server *server)
{
	struct roster *roster = &server->roster;
	struct member *member, *next;

	server->tick_at = now_us() + tick_interval(roster->settings);
	if (roster->device->needs_polling)
		device_check(roster->device);
	for (member = TAILQ_FIRST(&roster->members); member; member = next) {
		struct connection *connection = &member->connection;
		bool is_suspect = connection_tick(connection);

		next = TAILQ_NEXT(member, link);
		if (connection_is_in_use(connection) &&
		    (is_suspect || connection->expiring || connection->wants_renewal))
			send_probe(connection);
		if ((member->waits || member->is_behind) && !connection->ended)
			roster_grant(roster, member);
		remove_if_over(server, member);
	}
}

static long count_open_files(void)
{
	glob_t files = {};
	long count;

	if (glob("/proc/self/fd/*", GLOB_NOSORT | GLOB_ERR, NULL, &files))
		err(EXIT_FAILURE, "cannot count the open files");
	/* One of them was the folder itself. */
	count = files.gl_pathc - 1;
	globfree(&files);
	return count;
}

/* So that neither handshakes nor clients can take the descriptors that the others need. */
static void divide_files(struct roster *roster, struct kdtls_config *config)
{
	long limit = raise_file_limit();
	long spare = limit - count_open_files() - LISTENER_FILES - DEVICE_FILES;
	long handshakes = MIN(MAX(spare / HANDSHAKE_SHARE, 1), MAX_HANDSHAKES);
	long renewals = MAX(spare / RENEWAL_SHARE, 1);
	struct kdtls_error error;

	roster->max_clients = MAX(spare - handshakes - renewals, 1);
	roster->max_count = roster->max_clients + renewals;
	if (kdtls_config_set_number(config, KDTLS_MAX_HANDSHAKES, handshakes, &error))
		fail(&error);
}

static void start(struct server *server, const struct options *options)
{
	server->roster.settings = &options->tunnel;
	TAILQ_INIT(&server->roster.members);
	server->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (server->epoll < 0)
		err(EXIT_FAILURE, "epoll_create1");
	/* First, so that it is there for whoever waits for the word "listening". */
	server->roster.device = device_open(&options->tunnel);
	divide_files(&server->roster, options->config);
	connection_configure(options->config);
	server->listener = start_listening(options);
	server->roster.device->keep = false;
}

int run_tunnel_server(const struct options *options)
{
	int signals = catch_signals();
	struct server server = {};
	struct roster *roster = &server.roster;

	start(&server, options);
	for (;;) {
		struct pollfd fds[] = {
			{ signals, POLLIN, 0 },
			{ roster->device->changes, POLLIN, 0 },
			{ server.epoll, POLLIN, 0 },
			{ kdtls_listener_fd(server.listener), POLLIN, 0 },
		};

		poll_until(fds, ARRAY_SIZE(fds), server.tick_at);
		if (fds[0].revents)
			break;
		if (fds[1].revents)
			device_check(roster->device);
		if (fds[2].revents)
			serve_members(&server);
		if (fds[3].revents)
			accept_member(&server);
		if (now_us() >= server.tick_at)
			tick(&server);
	}
	/* The listener first, or the clients would connect again at once. */
	kdtls_listener_free(server.listener);
	while (!TAILQ_EMPTY(&roster->members))
		roster_remove(roster, TAILQ_FIRST(&roster->members), REASON_LEAVING);
	return EXIT_SUCCESS;
}
