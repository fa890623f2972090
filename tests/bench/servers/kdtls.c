// SPDX-License-Identifier: MIT
/* The servers of kdtls: a listener, and libkdtls for the handshakes. */
#include <kdtls.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "../../support/conn_pool.h"
#include "servers.h"

#define PATIENCE_MS 10000

static struct kdtls_config *client_config, *server_config;
static struct kdtls_error error;
static int listener, epoll;

static void succeed(bool success)
{
	if (!success)
		errx(1, "%s", error.text);
}

static struct kdtls_config *new_config(int version)
{
	const char *suite = version == DTLS_PROTOCOL_1_2 ?
				    "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256" :
				    "TLS_AES_128_GCM_SHA256";
	struct kdtls_config *config = kdtls_config_new(&error);

	succeed(config && !kdtls_config_set_number(config, KDTLS_PROTOCOL, version, &error) &&
		!kdtls_config_set_text(config, KDTLS_CIPHERS, suite, &error) &&
		!kdtls_config_set_text(config, KDTLS_GROUPS, GROUPS, &error) &&
		!kdtls_config_set_number(config, KDTLS_TICKETS, 0, &error));
	return config;
}

static void open_listener(struct flow *flow)
{
	int version = handshake_suite(flow)->version;

	enter_private_loopback();
	client_config = new_config(version);
	server_config = new_config(version);
	succeed(!kdtls_config_add_ca(client_config, PKI "ca.pem", &error) &&
		!kdtls_config_add_certificate(server_config, PKI "server.pem", PKI "server.key",
					      &error) &&
		!kdtls_config_set_number(server_config, KDTLS_INSECURE_SKIP_COOKIE, 1, &error));
	listener = must(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, IPPROTO_DTLS), "socket");
	bind_loopback(listener);
	must(listen(listener, 1), "listen");
}

static struct kdtls_session *new_session(struct kdtls_config *config, int fd, enum dtls_role role)
{
	const char *peer_name = role == DTLS_ROLE_CLIENT ? SERVER_NAME : NULL;
	struct kdtls_session *session = kdtls_session_new(config, fd, role, peer_name, &error);

	succeed(session);
	return session;
}

static int advance(struct kdtls_session *session)
{
	int timeout, done;
	short events;

	done = kdtls_session_step(session, &events, &timeout, &error);
	succeed(done >= 0);
	return done;
}

static int accept_client(int flags)
{
	int fd = must(accept4(listener, NULL, NULL, flags), "accept");

	/*
	 * Treat the address as validated, as the libraries do. Otherwise the server may send only
	 * three times the size of the hello.
	 */
	set_option(fd, SOL_DTLS, DTLS_PEER_VALIDATED, 1);
	return fd;
}

static void handshake_round(struct flow *flow)
{
	int client = kdtls_socket(AF_INET, &error), server;
	struct kdtls_session *calling, *called;
	uint8_t data[MAX_MESSAGE];

	succeed(client >= 0);
	connect_loopback(client);
	calling = new_session(client_config, client, DTLS_ROLE_CLIENT);
	advance(calling);
	server = accept_client(0);
	called = new_session(server_config, server, DTLS_ROLE_SERVER);
	for (int step = 0; advance(called) + advance(calling) < 2; step++)
		check_steps(step);
	kdtls_session_free(calling);
	kdtls_session_free(called);
	send_all(client, payload, flow->size);
	check_greeting(flow, data, recv(server, data, sizeof(data), 0));
	close(client);
	close(server);
}

static void admit(struct end *client)
{
	struct epoll_event event = { .events = EPOLLIN };
	struct kdtls_session *session;

	library_step(client);
	event.data.fd = accept_client(SOCK_NONBLOCK);
	session = new_session(server_config, event.data.fd, DTLS_ROLE_SERVER);
	for (int step = 0; advance(session) + library_step(client) < 2; step++)
		check_steps(step);
	kdtls_session_free(session);
	drain_ends(client, NULL);
	must(epoll_ctl(epoll, EPOLL_CTL_ADD, event.data.fd, &event), "epoll_ctl");
}

static void open_busy(struct flow *flow)
{
	open_listener(flow);
	library_init(handshake_suite(flow));
	epoll = must(epoll_create1(0), "epoll_create1");
	for (int i = 0; i < BUSY_CLIENTS; i++)
		admit(add_client());
}

/* Level-triggered, so that no second receive is needed to find a socket empty */
static void serve(void)
{
	struct epoll_event events[BUSY_CLIENTS];
	uint8_t data[MAX_MESSAGE];

	for (int left = BUSY_CLIENTS, ready; left > 0; left -= ready) {
		ready = must(epoll_wait(epoll, events, BUSY_CLIENTS, PATIENCE_MS), "epoll_wait");
		if (!ready)
			errx(1, "a request was lost");
		for (int i = 0; i < ready; i++) {
			int fd = events[i].data.fd;

			send_all(fd, data,
				 must(recv(fd, data, sizeof(data), MSG_DONTWAIT), "recv"));
		}
	}
}

static void echo_server_round(struct flow *flow)
{
	busy_round(flow, serve);
}

static const struct bench_case cases[] = {
	{ "kdtls-handshake", 1, open_listener, handshake_round },
	{ "kdtls-busy", BUSY_CLIENTS, open_busy, echo_server_round },
	{},
};

ADD_CASES(cases);
