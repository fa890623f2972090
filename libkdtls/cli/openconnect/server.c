// SPDX-License-Identifier: MIT
/* The main process of a server. call.h tells what it leaves to its worker. */
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/escape.h"
#include "common/listen.h"
#include "common/socket.h"
#include "openconnect/call.h"
#include "openconnect/login.h"
#include "openconnect/sandbox.h"
#include "openconnect/server.h"
#include "openconnect/session.h"
#include "openconnect/settings.h"
#include "openconnect/worker.h"
#include "util/clock.h"
#include "vpn/spoofing.h"

/* The device's, unless --mtu sets another */

/**
 * struct server - the state of the event loop
 * @tunnel: the settings and the device
 * @sessions: the clients that have logged in
 * @logins: those that are trying to
 * @worker: its process
 * @link: to the worker
 * @port: the one that the worker has bound
 * @tick_at: when the timers run next, from kdtls_now_us()
 * @is_reloading: a reload ends when no session is stale and the worker has the settings
 * @worker_is_stale: it has yet to fetch them
 */
struct server {
	struct tunnel *tunnel;
	struct session_table sessions;
	struct logins logins;
	pid_t worker;
	struct worker_link link;
	uint16_t port;
	int64_t tick_at;
	bool is_reloading;
	bool worker_is_stale;
};

/* The routes stay as after a crash, and the sessions' files let the next run carry on. */
static _Noreturn void lose_worker(struct server *server)
{
	server->tunnel->device->keep_on_exit = true;
	errx(EXIT_FAILURE, "the worker process has failed");
}

static void give_settings(struct server *server, struct answer *answer)
{
	const struct oc_settings *settings = oc_settings_of(server->tunnel->settings);

	answer->settings = (struct worker_settings){ .timeout = settings->timeout,
						     .keepalive = settings->vpn.keepalive,
						     .rekey_after = settings->vpn.rekey_after,
						     .takes_certificates = settings->has_own_trust,
						     .takes_passwords = settings->pam };
	answer->len = settings->identity_len;
	memcpy(answer->data, settings->identity, answer->len);
	server->worker_is_stale = false;
}

static bool takes_family(const struct wishes *wishes, int family)
{
	return family == AF_INET ? wishes->takes_ipv4 : family == AF_INET6 && wishes->takes_ipv6;
}

static bool has_usable_pool(struct tunnel_settings *settings, const struct wishes *wishes)
{
	return takes_family(wishes, pool_range_of(&settings->pool, AF_INET)->prefix.family) ||
	       takes_family(wishes, pool_range_of(&settings->pool, AF_INET6)->prefix.family);
}

static unsigned int choose_mtu(const struct tunnel_settings *settings, const struct call *call)
{
	unsigned int base = MIN(call->path_mtu ?: DEFAULT_MTU, call->wishes.base_mtu ?: UINT_MAX);

	return MIN(inner_mtu(call->source.family, base), settings->net.mtu ?: DEFAULT_MTU);
}

static bool write_terms(struct server *server, const struct session *session,
			const struct call *call, unsigned int mtu, struct answer *answer)
{
	const struct oc_settings *settings = oc_settings_of(server->tunnel->settings);
	struct kdtls_prefix addresses[POOL_FAMILIES];
	struct terms terms = {
		.net = settings->vpn.offered,
		.keepalive = settings->vpn.keepalive / USEC_PER_SEC,
		.rekey_time = settings->rekey_time / USEC_PER_SEC,
		.session_time = session_time_left(&server->sessions, session),
		.dtls_port = call->wishes.takes_dtls ? server->port : 0,
		.app_id_len = APP_ID_LEN,
	};
	FILE *file = fmemopen(answer->data, sizeof(answer->data), "w");

	if (!file)
		return false;
	terms.net.mtu = mtu;
	terms.net.addresses.items = addresses;
	for (int i = 0; i < POOL_FAMILIES; i++) {
		if (takes_family(&call->wishes, session->record.addresses[i].family))
			addresses[terms.net.addresses.count++] = session->record.addresses[i];
	}
	memcpy(terms.app_id, session->app_id, APP_ID_LEN);
	memcpy(answer->app_id, session->app_id, APP_ID_LEN);
	terms_write(file, &terms);
	answer->len = fflush(file) ? 0 : ftell(file);
	fclose(file);
	return answer->len;
}

static void log_up(const struct session *session, const struct call *call, bool is_first)
{
	const struct channel *channel = &session->transport.fallback.channel;
	char text[PREFIX_TEXT_SIZE];

	transport_log_up(&session->transport);
	for (int i = 0; i < POOL_FAMILIES && is_first; i++) {
		if (session->record.addresses[i].family)
			channel_log(channel, "its address is %s",
				    prefix_format(&session->record.addresses[i], text));
	}
	if (!call->wishes.takes_dtls)
		channel_log(
			channel,
			"packets travel over TLS: the client offers no DTLS with PSK-NEGOTIATE");
}

/* Returns the fallback peer's descriptor, or -1. */
static int connect_client(struct server *server, const struct call *call, struct answer *answer)
{
	struct session *session = session_find(&server->sessions, call->cookie);
	const char *problem =
		"the server's --pool has no address of a family that the client takes";
	struct tunnel *tunnel = server->tunnel;
	unsigned int mtu = choose_mtu(tunnel->settings, call);
	bool is_first = session && !session->transport.fallback.opened_at;
	int fd = -1;

	if (!session) {
		answer->status = HTTP_STATUS_UNAUTHORIZED;
		strcpy(answer->text, "the cookie is unknown, or has expired");
		return -1;
	}
	if (has_usable_pool(tunnel->settings, &call->wishes))
		fd = session_connect(&server->sessions, session, &call->tls, mtu, &problem);
	if (fd >= 0 && write_terms(server, session, call, mtu, answer)) {
		log_up(session, call, is_first);
		return fd;
	}
	if (fd >= 0) {
		close(fd);
		session_disconnect(&server->sessions, session, NULL);
	}
	tunnel->refusals++;
	warnx("%s%s: refused: %s", session->transport.label, call->tls.peer, problem);
	answer->status = HTTP_STATUS_SERVICE_UNAVAILABLE;
	snprintf(answer->text, sizeof(answer->text), "%s", problem);
	return -1;
}

/* The connection that the worker speaks of may have been replaced or ended meanwhile. */
static void update_connection(struct server *server, const struct call *call, int *fd)
{
	struct session_table *sessions = &server->sessions;
	struct session *session = map_get(&sessions->by_app_id, MAP_KEY(call->app_id));

	if (session && call->type == CALL_LOGOUT) {
		session_end(sessions, session, "the client has logged out");
	} else if (session && call->type == CALL_DISCONNECT) {
		session_disconnect(sessions, session, escaped(call->text, NULL));
	} else if (session && *fd >= 0 && !socket_is_dead(*fd)) {
		transport_add_dtls(&session->transport, *fd);
		*fd = -1;
	}
}

static void serve_worker(struct server *server)
{
	int given, result = -1;
	const struct call *call = call_receive(server->link.socket, &given);
	struct answer *answer = answer_begin();

	if (!call)
		lose_worker(server);
	switch (call->type) {
	case CALL_SETTINGS:
		give_settings(server, answer);
		break;
	case CALL_START_LOGIN:
		result = login_start(&server->logins, call, answer);
		break;
	case CALL_END_LOGIN:
		login_end(&server->logins, call, answer);
		break;
	case CALL_CONNECT:
		result = connect_client(server, call, answer);
		break;
	case CALL_ADD_DTLS:
	case CALL_DISCONNECT:
	case CALL_LOGOUT:
		update_connection(server, call, &given);
		break;
	default:
		lose_worker(server);
	}
	if (!answer_send(server->link.socket, result))
		lose_worker(server);
	if (result >= 0)
		close(result);
	if (given >= 0)
		close(given);
}

static void reload(struct server *server)
{
	struct tunnel *tunnel = server->tunnel;
	struct tunnel_settings *next = tunnel_reload_server(tunnel, &server->sessions.holders, NULL,
							    NULL);

	if (!next)
		return;
	settings_free(tunnel->settings);
	tunnel->settings = next;
	session_table_mark_stale(&server->sessions);
	server->is_reloading = true;
	server->worker_is_stale = true;
	eventfd_write(server->link.reloaded, 1);
}

static void continue_reload(struct server *server)
{
	struct session_table *sessions = &server->sessions;

	if (!session_table_refresh(sessions, kdtls_now_us() + REFRESH_SLICE) ||
	    server->worker_is_stale)
		return;
	tunnel_end_reload(sessions->connected, sessions->dropped);
	sessions->dropped = 0;
	server->is_reloading = false;
}

static void collect_failures(struct server *server)
{
	struct handshake_failures *all = &server->tunnel->failures;

	*all = *server->link.failures;
	all->untrusted += server->logins.failures;
}

static void tick(struct server *server)
{
	struct tunnel *tunnel = server->tunnel;

	server->tick_at = kdtls_now_us() + tick_interval(tunnel->settings);
	if (tunnel->device->needs_polling)
		device_check(tunnel->device);
	spoofing_check(tunnel, NULL);
	logins_tick(&server->logins);
	session_table_tick(&server->sessions);
}

static enum service_event poll_once(struct server *server)
{
	struct tunnel *tunnel = server->tunnel;
	struct pollfd fds[] = {
		{ tunnel->service.fd, POLLIN, 0 },
		{ tunnel->device->rtnl_monitor, POLLIN, 0 },
		{ server->sessions.epoll, POLLIN, 0 },
		{ server->link.socket, POLLIN, 0 },
	};

	poll_until(fds, ARRAY_SIZE(fds), server->sessions.next_stale ? 0 : server->tick_at);
	if (fds[1].revents)
		device_check(tunnel->device);
	if (fds[2].revents)
		transport_serve(server->sessions.epoll);
	if (fds[3].revents)
		serve_worker(server);
	if (server->is_reloading)
		continue_reload(server);
	if (kdtls_now_us() >= server->tick_at)
		tick(server);
	if (!fds[0].revents)
		return SERVICE_NOTHING;
	collect_failures(server);
	return service_next_event(&tunnel->service);
}

/* It starts before any session is read, so that it has no copy of one. */
static void start_worker(struct server *server)
{
	struct worker_link *link = &server->link;
	const struct call *call;
	int ends[2], given;

	link->reloaded = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	link->failures = mmap(NULL, sizeof(*link->failures), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (link->reloaded < 0 || link->failures == MAP_FAILED ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		err(EXIT_FAILURE, "cannot start the worker process");
	socket_enlarge_buffer(ends[0], SO_SNDBUF);
	server->worker = fork_child(ends[1], link->reloaded);
	if (server->worker < 0)
		err(EXIT_FAILURE, "cannot start the worker process");
	link->socket = ends[!server->worker];
	if (!server->worker)
		run_worker(link, oc_settings_of(server->tunnel->settings));
	close(ends[1]);
	call = call_receive(link->socket, &given);
	/* It has said why. */
	if (!call)
		exit(EXIT_FAILURE);
	server->port = call->port;
	strcpy(server->tunnel->listening, call->tls.peer);
}

/* The worker exits when its socket closes, so this needs no right to signal it. */
static void stop_worker(struct server *server)
{
	close(server->link.socket);
	kill(server->worker, SIGKILL);
	waitpid(server->worker, NULL, 0);
}

static struct server the_server;

size_t log_out_identity(const char *name)
{
	return session_table_log_out(&the_server.sessions, name);
}

int run_openconnect_server(struct tunnel *tunnel)
{
	struct server *server = &the_server;
	enum service_event event;

	server->tunnel = tunnel;
	tunnel->device = device_open(tunnel->settings->device, false);
	raise_file_limit();
	start_worker(server);
	event = tunnel_start_server(tunnel);
	session_table_open(&server->sessions, tunnel);
	server->sessions.max_connected = MAX(spare_files() - LOGIN_FDS - DEVICE_FDS, CLIENT_SHARE) /
					 CLIENT_SHARE;
	logins_init(&server->logins, &server->sessions);
	answer_begin();
	if (!answer_send(server->link.socket, -1))
		lose_worker(server);
	for (; !service_is_exit(event); event = poll_once(server)) {
		if (event == SERVICE_RELOAD)
			reload(server);
	}
	stop_worker(server);
	logins_stop(&server->logins);
	session_table_close(&server->sessions);
	tunnel_begin_exit(tunnel, event);
	return EXIT_SUCCESS;
}
