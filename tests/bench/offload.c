// SPDX-License-Identifier: MIT
/*
 * A program on GnuTLS or the system's OpenSSL, before and after it offloads both ends of its
 * DTLS 1.2 session. The library has the UDP sockets as its transport, as in most programs.
 */
#include <fcntl.h>
#include <netinet/in.h>

#include <gnutls/dtls.h>
#include <openssl/ssl.h>

#include "../library/offload/end.h"
#include "bench.h"

#define MAX_STEPS 1000

const char *const library_name = "offload";
static struct end client, server;

/* This program has no tunnels. */
bool run_iperf(const char *action, const char *name)
{
	return false;
}

static void connect_library(struct flow *flow, const struct library *library)
{
	static const struct suite suite = { "AES-128-GCM", "PSK-AES128-GCM-SHA256", 0, 0 };
	struct settings settings = { .suite = &suite, .retransmit_ms = 10000 };
	bool client_done = false, server_done = false;
	char byte;

	connect_datagrams(flow, IPPROTO_UDP);
	client = (struct end){ .library = library, .udp = flow->sender };
	server = (struct end){ .library = library, .udp = flow->receiver };
	fcntl(client.udp, F_SETFL, O_NONBLOCK);
	fcntl(server.udp, F_SETFL, O_NONBLOCK);
	library->start(&client, false, &settings);
	library->start(&server, true, &settings);
	for (int steps = 0; !client_done || !server_done; steps++) {
		if (steps == MAX_STEPS)
			errx(1, "the handshake does not end");
		client_done = client_done || library->handshake(&client);
		server_done = server_done || library->handshake(&server);
	}
	fcntl(client.udp, F_SETFL, 0);
	fcntl(server.udp, F_SETFL, 0);
	if (!library->write(&client, "", 1) || library->read(&server, &byte, 1) != 1)
		errx(1, "the first record did not arrive");
}

static void open_gnutls(struct flow *flow)
{
	connect_library(flow, &gnutls);
	gnutls_dtls_set_mtu(client.session, PATH_PAYLOAD);
}

static void open_openssl(struct flow *flow)
{
	connect_library(flow, &openssl);
	SSL_clear_mode(client.session, SSL_MODE_RELEASE_BUFFERS);
	SSL_clear_mode(server.session, SSL_MODE_RELEASE_BUFFERS);
}

static void gnutls_round(struct flow *flow)
{
	const uint8_t *messages = next_messages(flow);
	uint8_t data[MAX_MESSAGE];

	for (int i = 0; i < flow->count; i++)
		must(gnutls_record_send(client.session, messages + i * flow->size, flow->size),
		     "gnutls_record_send");
	for (int i = 0; i < flow->count; i++)
		check_message(flow, data,
			      must(gnutls_record_recv(server.session, data, flow->size),
				   "gnutls_record_recv"));
}

static void openssl_round(struct flow *flow)
{
	const uint8_t *messages = next_messages(flow);
	uint8_t data[MAX_MESSAGE];

	for (int i = 0; i < flow->count; i++)
		must(SSL_write(client.session, messages + i * flow->size, flow->size), "SSL_write");
	for (int i = 0; i < flow->count; i++)
		check_message(flow, data,
			      must(SSL_read(server.session, data, flow->size), "SSL_read"));
}

static int offload(struct end *end)
{
	struct kdtls_error why;
	int fd = end->library->offload(end, &why);

	if (fd < 0)
		errx(1, "%s", why.text);
	return fd;
}

static void offload_both(struct flow *flow, const struct library *library)
{
	connect_library(flow, library);
	enter_namespace(SENDER_NAMESPACE);
	flow->sender = offload(&client);
	enter_namespace(RECEIVER_NAMESPACE);
	flow->receiver = offload(&server);
}

static void open_gnutls_offloaded(struct flow *flow)
{
	offload_both(flow, &gnutls);
}

static void open_openssl_offloaded(struct flow *flow)
{
	offload_both(flow, &openssl);
}

static const struct bench_case cases[] = {
	{ "offload-gnutls-before", CHOSEN_MESSAGES, open_gnutls, gnutls_round },
	{ "offload-gnutls-after", CHOSEN_MESSAGES, open_gnutls_offloaded, single_round },
	{ "offload-openssl-before", CHOSEN_MESSAGES, open_openssl, openssl_round },
	{ "offload-openssl-after", CHOSEN_MESSAGES, open_openssl_offloaded, single_round },
	{ "offload-openssl-after-mmsg", CHOSEN_MESSAGES, open_openssl_offloaded, mmsg_round },
	{},
};

ADD_CASES(cases);
