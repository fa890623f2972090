// SPDX-License-Identifier: MIT
/* OpenSSL's DTLS 1.3: on its datagram BIO, and on a BIO that uses GSO and GRO. */
#include <linux/kdtls.h>
#include <netinet/in.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "crypto.h"

#define LINK_MTU 1500

static SSL *sender, *receiver;
static struct batch outgoing, incoming;

/* The handshake is not measured, so a throwaway certificate that nobody checks will do. */
static void use_certificate(SSL_CTX *ctx)
{
	EVP_PKEY *key = EVP_EC_gen("P-256");
	X509 *cert = X509_new();

	insist(key && cert && X509_set_pubkey(cert, key) &&
		       X509_gmtime_adj(X509_getm_notBefore(cert), 0) &&
		       X509_gmtime_adj(X509_getm_notAfter(cert), 3600) &&
		       X509_sign(cert, key, EVP_sha256()) && SSL_CTX_use_certificate(ctx, cert) &&
		       SSL_CTX_use_PrivateKey(ctx, key),
	       "making a certificate");
	X509_free(cert);
	EVP_PKEY_free(key);
}

SSL *new_end(SSL_CTX *ctx, int fd)
{
	BIO *bio = BIO_new_dgram(fd, BIO_NOCLOSE);
	struct sockaddr_storage peer;
	socklen_t len = sizeof(peer);
	SSL *ssl = SSL_new(ctx);

	insist(bio && ssl && BIO_socket_nbio(fd, 1), "SSL_new");
	must(getpeername(fd, (struct sockaddr *)&peer, &len), "getpeername");
	BIO_ctrl_set_connected(bio, &peer);
	SSL_set_bio(ssl, bio, bio);
	insist(DTLS_set_link_mtu(ssl, LINK_MTU), "DTLS_set_link_mtu");
	return ssl;
}

static bool handshake_step(SSL *ssl)
{
	int result = SSL_do_handshake(ssl);

	insist(result == 1 || SSL_get_error(ssl, result) == SSL_ERROR_WANT_READ, "the handshake");
	return result == 1;
}

void shake_hands(SSL *client, SSL *server)
{
	struct pollfd ends[] = { { SSL_get_fd(client), POLLIN, 0 },
				 { SSL_get_fd(server), POLLIN, 0 } };

	SSL_set_connect_state(client);
	SSL_set_accept_state(server);
	for (int step = 0; handshake_step(client) + handshake_step(server) < 2; step++) {
		insist(step < HANDSHAKE_STEPS, "finishing the handshake");
		must(poll(ends, 2, 100), "poll");
	}
}

void connect_openssl(struct flow *flow, SSL **client, SSL **server)
{
	SSL_CTX *ctx = SSL_CTX_new(DTLS_method());

	insist(ctx && SSL_CTX_set_min_proto_version(ctx, DTLS_PROTOCOL_1_3) &&
		       SSL_CTX_set_ciphersuites(ctx, "TLS_AES_128_GCM_SHA256") &&
		       SSL_CTX_set_num_tickets(ctx, 0),
	       "setting up DTLS 1.3");
	SSL_CTX_set_options(ctx, SSL_OP_NO_QUERY_MTU);
	use_certificate(ctx);
	connect_datagrams(flow, IPPROTO_UDP);
	*client = new_end(ctx, flow->sender);
	*server = new_end(ctx, flow->receiver);
	shake_hands(*client, *server);
}

static void open_openssl(struct flow *flow)
{
	connect_openssl(flow, &sender, &receiver);
	insist(BIO_socket_nbio(flow->sender, 0) && BIO_socket_nbio(flow->receiver, 0), "blocking");
}

static void write_messages(struct flow *flow)
{
	const uint8_t *messages = next_messages(flow);
	int size = flow->size;

	for (int i = 0; i < ROUND_MESSAGES; i++)
		insist(SSL_write(sender, messages + i * size, size) == size, "SSL_write");
}

static void read_messages(struct flow *flow)
{
	uint8_t data[MAX_MESSAGE];

	for (int i = 0; i < ROUND_MESSAGES; i++) {
		int len = SSL_read(receiver, data, sizeof(data));

		insist(len > 0, "SSL_read");
		check_message(flow, data, len);
	}
}

static void openssl_round(struct flow *flow)
{
	write_messages(flow);
	read_messages(flow);
}

static void openssl_echo_round(struct flow *flow)
{
	const uint8_t *messages = next_messages(flow);
	uint8_t there[MAX_MESSAGE], back[MAX_MESSAGE];
	int size = flow->size;

	for (int i = 0; i < ROUND_MESSAGES; i++) {
		insist(SSL_write(sender, messages + i * size, size) == size &&
			       SSL_read(receiver, there, sizeof(there)) == size &&
			       SSL_write(receiver, there, size) == size,
		       "echoing");
		check_message(flow, back, SSL_read(sender, back, sizeof(back)));
	}
}

static int gather_record(BIO *bio, const char *record, int len)
{
	const struct flow *flow = BIO_get_data(bio);

	insist((size_t)len == flow->size + RECORD_OVERHEAD, "predicting a record's size");
	memcpy(outgoing.data + outgoing.left, record, len);
	outgoing.left += len;
	return len;
}

static int scatter_record(BIO *bio, char *record, int room)
{
	const struct flow *flow = BIO_get_data(bio);
	uint8_t *data;
	int len = next_datagram(flow->receiver, &incoming, &data);

	insist(len <= room, "fitting a record");
	memcpy(record, data, len);
	return len;
}

static long control_batches(BIO *bio, int command, long number, void *pointer)
{
	(void)bio, (void)number, (void)pointer;
	return command == BIO_CTRL_FLUSH;
}

void use_own_bio(SSL *writer, SSL *reader, int (*gather)(BIO *, const char *, int),
		 int (*scatter)(BIO *, char *, int), void *data)
{
	BIO_METHOD *method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "batches");
	BIO *bio;

	insist(method && BIO_meth_set_write(method, gather) && BIO_meth_set_read(method, scatter) &&
		       BIO_meth_set_ctrl(method, control_batches),
	       "BIO_meth_new");
	bio = BIO_new(method);
	insist(bio && BIO_up_ref(bio), "BIO_new");
	BIO_set_data(bio, data);
	BIO_set_init(bio, 1);
	SSL_set0_wbio(writer, bio);
	SSL_set0_rbio(reader, bio);
}

static void open_openssl_gso(struct flow *flow)
{
	open_openssl(flow);
	use_udp_batches(flow, flow->size + RECORD_OVERHEAD);
	use_own_bio(sender, receiver, gather_record, scatter_record, flow);
}

static void openssl_gso_round(struct flow *flow)
{
	outgoing.left = 0;
	write_messages(flow);
	send_all(flow->sender, outgoing.data, outgoing.left);
	read_messages(flow);
}

const struct bench_case openssl_cases[] = {
	{ "openssl", ROUND_MESSAGES, open_openssl, openssl_round },
	{ "openssl-gso", ROUND_MESSAGES, open_openssl_gso, openssl_gso_round },
	{ "openssl-echo", ROUND_MESSAGES, open_openssl, openssl_echo_round },
	{},
};
