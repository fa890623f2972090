// SPDX-License-Identifier: MIT
/*
 * A connection's whole life at both ends: new sockets, a full handshake with a
 * verified P-256 certificate and X25519, one message, and the close. There is no
 * cookie and no ticket. The variant "1.2" chooses that version.
 */
#include <arpa/inet.h>
#include <kdtls.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "../scale/crowd.h"
#include "crypto.h"

#define PKI "build/tests/pki/"
#define HOST "localhost"
#define PORT "4433"
#define GROUPS "X25519:P-256"

static struct sockaddr_in address = { .sin_family = AF_INET };
static int version;
static const char *suite;
static struct kdtls_config *client_config;
static struct kdtls_listener *listener;
static struct kdtls_error error;
static SSL_CTX *client_ctx, *server_ctx;

static void prepare(const struct flow *flow)
{
	if (flow->variant && strcmp(flow->variant, "1.2"))
		errx(2, "the only variant is 1.2");
	version = flow->variant ? DTLS_PROTOCOL_1_2 : DTLS_PROTOCOL_1_3;
	suite = flow->variant ? "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256" :
				"TLS_AES_128_GCM_SHA256";
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	address.sin_port = htons(atoi(PORT));
	enter_private_loopback();
}

static void succeed(bool success)
{
	if (!success)
		errx(1, "%s", error.text);
}

static struct kdtls_config *new_config(void)
{
	struct kdtls_config *config = kdtls_config_new(&error);

	succeed(config && !kdtls_config_set_number(config, KDTLS_PROTOCOL, version, &error) &&
		!kdtls_config_set_text(config, KDTLS_CIPHERS, suite, &error) &&
		!kdtls_config_set_text(config, KDTLS_GROUPS, GROUPS, &error) &&
		!kdtls_config_set_number(config, KDTLS_TICKETS, 0, &error));
	return config;
}

static void open_kdtls(struct flow *flow)
{
	struct kdtls_config *config;

	prepare(flow);
	client_config = new_config();
	config = new_config();
	succeed(!kdtls_config_add_ca(client_config, PKI "ca.pem", &error) &&
		!kdtls_config_add_certificate(config, PKI "server.pem", PKI "server.key", &error) &&
		!kdtls_config_set_number(config, KDTLS_INSECURE_SKIP_COOKIE, 1, &error));
	listener = kdtls_listen(config, "127.0.0.1", PORT, &error);
	succeed(listener);
	kdtls_config_free(config);
}

static void check_greeting(const struct flow *flow, const uint8_t *data, ssize_t len)
{
	if (len != (ssize_t)flow->size || memcmp(data, payload, len))
		errx(1, "the message is lost or altered");
}

static void kdtls_round(struct flow *flow)
{
	int client = kdtls_socket(AF_INET, &error), server = -1, done = 0, timeout;
	struct pollfd ends[] = { { client, POLLIN, 0 },
				 { kdtls_listener_fd(listener), POLLIN, 0 } };
	struct kdtls_session *session;
	uint8_t data[MAX_MESSAGE];
	short events;

	succeed(client >= 0);
	must(connect(client, (struct sockaddr *)&address, sizeof(address)), "connect");
	session = kdtls_session_new(client_config, client, DTLS_ROLE_CLIENT, HOST, &error);
	succeed(session);
	for (int step = 0; !done || server < 0; step++) {
		insist(step < HANDSHAKE_STEPS, "finishing the handshake");
		done = done ?: kdtls_session_step(session, &events, &timeout, &error);
		succeed(done >= 0);
		if (server < 0)
			server = kdtls_accept(listener, 0, NULL, &error);
		succeed(server >= 0 || error.kind == KDTLS_ERROR_AGAIN);
		if (!done || server < 0)
			must(poll(ends, 2, 100), "poll");
	}
	kdtls_session_free(session);
	send_all(client, payload, flow->size);
	check_greeting(flow, data, recv(server, data, sizeof(data), 0));
	close(client);
	close(server);
}

static SSL_CTX *new_context(void)
{
	SSL_CTX *ctx = SSL_CTX_new(DTLS_method());

	insist(ctx && SSL_CTX_set_min_proto_version(ctx, version) &&
		       SSL_CTX_set_max_proto_version(ctx, version) &&
		       (version == DTLS_PROTOCOL_1_3 ?
				SSL_CTX_set_ciphersuites(ctx, suite) :
				SSL_CTX_set_cipher_list(ctx, OPENSSL_cipher_name(suite))) &&
		       SSL_CTX_set1_groups_list(ctx, GROUPS) && SSL_CTX_set_num_tickets(ctx, 0),
	       "setting up DTLS");
	SSL_CTX_set_options(ctx, SSL_OP_NO_QUERY_MTU | SSL_OP_NO_TICKET);
	SSL_CTX_set_mode(ctx, SSL_MODE_NO_AUTO_CHAIN);
	SSL_CTX_set_session_cache_mode(ctx, SSL_SESS_CACHE_OFF);
	return ctx;
}

static void open_openssl(struct flow *flow)
{
	prepare(flow);
	client_ctx = new_context();
	server_ctx = new_context();
	SSL_CTX_set_verify(client_ctx, SSL_VERIFY_PEER, NULL);
	insist(SSL_CTX_load_verify_file(client_ctx, PKI "ca.pem") &&
		       SSL_CTX_use_certificate_chain_file(server_ctx, PKI "server.pem") &&
		       SSL_CTX_use_PrivateKey_file(server_ctx, PKI "server.key", SSL_FILETYPE_PEM),
	       "loading the certificates");
}

/* The server knows its peer in advance, which spares OpenSSL the work of a listener. */
static void connect_udp(int client, int server)
{
	struct sockaddr_in from;

	must(bind(server, (struct sockaddr *)&address, sizeof(address)), "bind");
	must(connect(client, (struct sockaddr *)&address, sizeof(address)), "connect");
	must(getsockname(client, (struct sockaddr *)&from, &(socklen_t){ sizeof(from) }),
	     "getsockname");
	must(connect(server, (struct sockaddr *)&from, sizeof(from)), "connect");
}

static void close_end(SSL *ssl)
{
	int fd = SSL_get_fd(ssl);

	SSL_shutdown(ssl);
	SSL_free(ssl);
	close(fd);
}

static void openssl_round(struct flow *flow)
{
	int client_fd = must(socket(AF_INET, SOCK_DGRAM, 0), "socket");
	int server_fd = must(socket(AF_INET, SOCK_DGRAM, 0), "socket");
	uint8_t data[MAX_MESSAGE];
	SSL *client, *server;

	connect_udp(client_fd, server_fd);
	client = new_end(client_ctx, client_fd);
	server = new_end(server_ctx, server_fd);
	insist(X509_VERIFY_PARAM_set1_host(SSL_get0_param(client), HOST, 0) &&
		       SSL_set_tlsext_host_name(client, HOST),
	       "naming the server");
	shake_hands(client, server);
	insist(SSL_write(client, payload, flow->size) > 0, "SSL_write");
	check_greeting(flow, data, SSL_read(server, data, sizeof(data)));
	close_end(client);
	close_end(server);
}

const struct bench_case handshake_cases[] = {
	{ "openssl-handshake", 1, open_openssl, openssl_round, true },
	{ "kdtls-handshake", 1, open_kdtls, kdtls_round, true },
	{},
};
