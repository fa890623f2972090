// SPDX-License-Identifier: MIT
/*
 * A connection's whole life at both ends: new sockets, a full handshake with a
 * verified P-256 certificate and X25519, one message, and the close. There is no
 * cookie and no ticket. The variant "1.2" chooses that version.
 */
#include <arpa/inet.h>
#include <kdtls.h>
#include <string.h>
#include <unistd.h>

#include "../scale/crowd.h"
#include "crypto.h"

#define PKI "build/tests/pki/"
#define HOST "localhost"
#define PORT 4433
#define GROUPS "X25519:P-256"

static struct sockaddr_in address = { .sin_family = AF_INET };
static int version;
static const char *suite;
static struct kdtls_config *client_config, *server_config;
static int listener;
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
	address.sin_port = htons(PORT);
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
	prepare(flow);
	client_config = new_config();
	server_config = new_config();
	succeed(!kdtls_config_add_ca(client_config, PKI "ca.pem", &error) &&
		!kdtls_config_add_certificate(server_config, PKI "server.pem", PKI "server.key",
					      &error) &&
		!kdtls_config_set_number(server_config, KDTLS_INSECURE_SKIP_COOKIE, 1, &error));
	listener = must(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, IPPROTO_DTLS), "socket");
	must(bind(listener, (struct sockaddr *)&address, sizeof(address)), "bind");
	must(listen(listener, 1), "listen");
}

static void check_greeting(const struct flow *flow, const uint8_t *data, ssize_t len)
{
	if (len != (ssize_t)flow->size || memcmp(data, payload, len))
		errx(1, "the message is lost or altered");
}

static struct kdtls_session *new_session(struct kdtls_config *config, int fd, enum dtls_role role)
{
	const char *peer_name = role == DTLS_ROLE_CLIENT ? HOST : NULL;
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

static void kdtls_round(struct flow *flow)
{
	int client = kdtls_socket(AF_INET, &error), server;
	struct kdtls_session *calling, *called;
	uint8_t data[MAX_MESSAGE];

	succeed(client >= 0);
	must(connect(client, (struct sockaddr *)&address, sizeof(address)), "connect");
	calling = new_session(client_config, client, DTLS_ROLE_CLIENT);
	advance(calling);
	server = must(accept(listener, NULL, NULL), "accept");
	/* As OpenSSL does. Otherwise the server may send only three times the hello. */
	set_option(server, SOL_DTLS, DTLS_PEER_VALIDATED, 1);
	called = new_session(server_config, server, DTLS_ROLE_SERVER);
	for (int step = 0; advance(called) + advance(calling) < 2; step++)
		insist(step < HANDSHAKE_STEPS, "finishing the handshake");
	kdtls_session_free(calling);
	kdtls_session_free(called);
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
	{ "openssl-handshake", 1, open_openssl, openssl_round },
	{ "kdtls-handshake", 1, open_kdtls, kdtls_round },
	{},
};
