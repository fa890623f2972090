// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/fail.h"
#include "openconnect/call.h"
#include "openconnect/carrier.h"
#include "openconnect/sandbox.h"
#include "openconnect/visitor.h"
#include "openconnect/watch.h"
#include "openconnect/worker.h"
#include "util/clock.h"
#include "util/limits.h"
#include "vpn/cpu_sockets.h"

#define TICK (USEC_PER_SEC / 4)
#define MAX_VISITORS 1024
/* Of the descriptors, 1/8 may be visitors, who have two each, and 1/8 may be DTLS handshakes. */
#define STRANGER_SHARE 8

/**
 * struct worker - the state of the event loop
 * @link: to the main process
 * @listener: of DTLS
 * @cpu_sockets: share its port
 * @tcp: the listening TCP socket
 * @context: for new TLS connections
 * @visitors: the connections that have no tunnel yet
 * @carriers: those that have
 * @tcp_watch: of @tcp; it pauses until the next tick if accepting fails
 */
struct worker {
	struct worker_link link;
	struct kdtls_listener *listener;
	struct cpu_sockets cpu_sockets;
	int tcp;
	SSL_CTX *context;
	struct visitors visitors;
	struct carriers carriers;
	struct watch tcp_watch;
};

static void fetch_settings(void *arg, short events)
{
	struct worker *worker = arg;
	struct kdtls_error error;
	struct answer *answer;
	eventfd_t count;
	SSL_CTX *context;

	eventfd_read(worker->link.reloaded, &count);
	call_begin(CALL_SETTINGS);
	answer = call_make(worker->link.socket, -1, NULL);
	worker->visitors.settings = answer->settings;
	context = tls_context_new(true, answer->data, answer->len, &error);
	explicit_bzero(answer->data, answer->len);
	if (!context && !worker->context)
		fail(&error);
	if (!context) {
		warnx("keeping the old certificate, as %s", error.text);
		return;
	}
	/* This asks for a certificate, and does not insist: a cookie needs none. */
	if (answer->settings.takes_certificates)
		SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	SSL_CTX_free(worker->context);
	worker->context = context;
}

static void accept_tcp(void *arg, short events)
{
	struct worker *worker = arg;
	struct sockaddr_storage peer;
	socklen_t len = sizeof(peer);
	int fd = accept4(worker->tcp, (struct sockaddr *)&peer, &len, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd >= 0)
		visitor_add(&worker->visitors, worker->context, fd, (struct sockaddr *)&peer, len);
	else if (is_resource_error(errno))
		watch_end(&worker->tcp_watch);
}

static void accept_dtls(void *arg, short events)
{
	struct worker *worker = arg;
	struct kdtls_session *session;
	int fd = accept_next(worker->listener, &session);
	const void *app_id;
	size_t len;

	if (fd < 0)
		return;
	app_id = kdtls_session_hello_id(session, &len);
	if (app_id && len == APP_ID_LEN) {
		memcpy(call_begin(CALL_ADD_DTLS)->app_id, app_id, len);
		call_make(worker->link.socket, fd, NULL);
	}
	kdtls_session_free(session);
	close(fd);
}

/* The main process sends nothing unasked, so this is the end of its socket. */
static void leave(void *arg, short events)
{
	_exit(EXIT_SUCCESS);
}

static void listen_dtls(struct worker *worker, const struct settings *settings, long max_handshakes)
{
	struct kdtls_error error;
	struct kdtls_config *config = dtls_config_new(&error);

	if (!config ||
	    kdtls_config_set_psk_lookup(config, carriers_find_psk, &worker->carriers, &error) ||
	    kdtls_config_set_number(config, KDTLS_MAX_HANDSHAKES, max_handshakes, &error))
		fail(&error);
	worker->listener = kdtls_listen(config, settings->host, settings->port, &error);
	if (!worker->listener)
		fail(&error);
	kdtls_config_free(config);
	report_failures(worker->listener, worker->link.failures);
	cpu_sockets_open(&worker->cpu_sockets, kdtls_listener_socket(worker->listener));
}

/* TCP takes the address and the port that UDP has got. They go into @call. */
static void listen_tcp(struct worker *worker, struct call *call)
{
	int udp = kdtls_listener_socket(worker->listener), off = 0, on = 1;
	struct sockaddr_storage address;
	socklen_t len = sizeof(address);

	if (getsockname(udp, (struct sockaddr *)&address, &len))
		err(EXIT_FAILURE, "getsockname");
	kdtls_sockaddr_format_local(udp, call->tls.peer);
	call->port = ntohs(((struct sockaddr_in *)&address)->sin_port);
	worker->tcp = socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (worker->tcp < 0 || setsockopt(worker->tcp, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    (address.ss_family == AF_INET6 &&
	     setsockopt(worker->tcp, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off))) ||
	    bind(worker->tcp, (struct sockaddr *)&address, len) || listen(worker->tcp, SOMAXCONN))
		err(EXIT_FAILURE, "cannot listen on TCP %s", call->tls.peer);
}

static void watch_for_good(struct watch *watch, int fd)
{
	if (!watch_set(watch, fd, POLLIN))
		err(EXIT_FAILURE, "epoll_ctl");
}

void run_worker(const struct worker_link *link, const struct oc_settings *settings)
{
	static struct worker worker;
	struct watch dtls = { accept_dtls, &worker, 0, 0 },
		     reloaded = { fetch_settings, &worker, 0, 0 };
	struct watch parent = { leave, NULL, 0, 0 };
	long share = MAX((spare_files() - (long)cpu_sockets_wanted()) / STRANGER_SHARE, 1);
	int64_t tick_at = 0;

	worker.link = *link;
	worker.tcp_watch = (struct watch){ .serve = accept_tcp, .owner = &worker };
	carriers_init(&worker.carriers, link->socket);
	visitors_init(&worker.visitors, link, &worker.carriers, MIN(share, MAX_VISITORS));
	listen_dtls(&worker, &settings->vpn.base, MIN(share, kdtls_default_max_handshakes(1)));
	listen_tcp(&worker, call_begin(CALL_LISTENING));
	watches_open();
	watch_for_good(&dtls, kdtls_listener_fd(worker.listener));
	watch_for_good(&reloaded, link->reloaded);
	watch_for_good(&parent, link->socket);
	sandbox_enter(settings->uid, settings->gid);
	call_make(link->socket, -1, NULL);
	fetch_settings(&worker, 0);
	for (;;) {
		if (kdtls_now_us() >= tick_at) {
			tick_at = kdtls_now_us() + TICK;
			watch_set(&worker.tcp_watch, worker.tcp, POLLIN);
			visitors_tick(&worker.visitors);
			carriers_tick(&worker.carriers);
		}
		visitors_serve_queue(&worker.visitors);
		watches_serve(tick_at);
	}
}
