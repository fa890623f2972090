// SPDX-License-Identifier: MIT
/* library.h for OpenSSL, and for BoringSSL, which has nearly the same API. */
#include <openssl/ssl.h>

#include "library.h"
#include "ssl.h"

static struct ssl_ctx_st *client_ctx, *server_ctx;
static BIO_METHOD *callbacks;

#ifdef OPENSSL_IS_BORINGSSL

const char *const library_name = "boringssl";

/* BoringSSL chooses among DTLS 1.3's suites itself. connect_ends() checks its choice. */
static void use_suite(SSL_CTX *ctx, const struct suite *suite)
{
	const SSL_CIPHER *cipher = SSL_get_cipher_by_value(suite->number);

	insist(cipher, "finding the suite");
	if (suite->version == DTLS_PROTOCOL_1_2)
		insist(SSL_CTX_set_cipher_list(ctx, SSL_CIPHER_get_name(cipher)),
		       "choosing the suite");
}

#else

const char *const library_name = "openssl";

static void use_suite(SSL_CTX *ctx, const struct suite *suite)
{
	const uint8_t number[] = { suite->number >> 8, suite->number };
	SSL *ssl = SSL_new(ctx);
	const SSL_CIPHER *cipher = ssl ? SSL_CIPHER_find(ssl, number) : NULL;

	insist(cipher, "finding the suite");
	SSL_free(ssl);
	/* No higher level allows a tag of 8 bytes. */
	if (strstr(suite->name, "ccm8"))
		SSL_CTX_set_security_level(ctx, 0);
	insist(suite->version == DTLS_PROTOCOL_1_2 ?
		       SSL_CTX_set_cipher_list(ctx, SSL_CIPHER_get_name(cipher)) :
		       SSL_CTX_set_ciphersuites(ctx, SSL_CIPHER_get_name(cipher)),
	       "choosing the suite");
}

#endif

static int write_datagram(BIO *bio, const char *datagram, int len)
{
	struct end *end = BIO_get_data(bio);

	end->put(end, datagram, len);
	return len;
}

static int read_datagram(BIO *bio, char *datagram, int room)
{
	struct end *end = BIO_get_data(bio);
	int len = end->get(end, datagram, room);

	if (len < 0)
		BIO_set_retry_read(bio);
	return len;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
	(void)bio, (void)number, (void)pointer;
	return command == BIO_CTRL_FLUSH;
}

static SSL_CTX *new_context(const struct suite *suite)
{
	SSL_CTX *ctx = SSL_CTX_new(DTLS_method());

	insist(ctx && SSL_CTX_set_min_proto_version(ctx, suite->version) &&
		       SSL_CTX_set_max_proto_version(ctx, suite->version) &&
		       SSL_CTX_set1_groups_list(ctx, GROUPS) && SSL_CTX_set_num_tickets(ctx, 0),
	       "setting up DTLS");
	use_suite(ctx, suite);
	SSL_CTX_set_options(ctx, SSL_OP_NO_QUERY_MTU | SSL_OP_NO_TICKET);
	SSL_CTX_set_mode(ctx, SSL_MODE_NO_AUTO_CHAIN);
	SSL_CTX_set_session_cache_mode(ctx, SSL_SESS_CACHE_OFF);
	return ctx;
}

void library_init(const struct suite *suite)
{
	client_ctx = new_context(suite);
	server_ctx = new_context(suite);
	SSL_CTX_set_verify(client_ctx, SSL_VERIFY_PEER, NULL);
	insist(SSL_CTX_load_verify_locations(client_ctx, PKI "ca.pem", NULL) &&
		       SSL_CTX_use_certificate_chain_file(server_ctx, PKI "server.pem") &&
		       SSL_CTX_use_PrivateKey_file(server_ctx, PKI "server.key", SSL_FILETYPE_PEM),
	       "loading the certificates");
	callbacks = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "callbacks");
	insist(callbacks && BIO_meth_set_write(callbacks, write_datagram) &&
		       BIO_meth_set_read(callbacks, read_datagram) &&
		       BIO_meth_set_ctrl(callbacks, control),
	       "BIO_meth_new");
}

void library_open(struct end *end, enum dtls_role role)
{
	SSL *ssl = SSL_new(role == DTLS_ROLE_CLIENT ? client_ctx : server_ctx);
	BIO *bio = BIO_new(callbacks);

	insist(ssl && bio, "SSL_new");
	BIO_set_data(bio, end);
	BIO_set_init(bio, 1);
	SSL_set_bio(ssl, bio, bio);
	insist(SSL_set_mtu(ssl, PATH_PAYLOAD), "SSL_set_mtu");
	end->ssl = ssl;
	if (role == DTLS_ROLE_SERVER) {
		SSL_set_accept_state(ssl);
		return;
	}
	SSL_set_connect_state(ssl);
	insist(X509_VERIFY_PARAM_set1_host(SSL_get0_param(ssl), SERVER_NAME, strlen(SERVER_NAME)) &&
		       SSL_set_tlsext_host_name(ssl, SERVER_NAME),
	       "naming the server");
}

bool library_step(struct end *end)
{
	int result = SSL_do_handshake(end->ssl);

	insist(result == 1 || SSL_get_error(end->ssl, result) == SSL_ERROR_WANT_READ,
	       "the handshake");
	return result == 1;
}

unsigned int library_suite(const struct end *end)
{
	return SSL_CIPHER_get_protocol_id(SSL_get_current_cipher(end->ssl));
}

void library_write(struct end *end, const void *data, size_t len)
{
	insist(SSL_write(end->ssl, data, len) == (int)len, "SSL_write");
}

size_t library_read(struct end *end, void *data, size_t room)
{
	int len = SSL_read(end->ssl, data, room);

	insist(len > 0 || SSL_get_error(end->ssl, len) == SSL_ERROR_WANT_READ, "SSL_read");
	return len > 0 ? len : 0;
}

void library_close(struct end *end)
{
	SSL_shutdown(end->ssl);
	SSL_free(end->ssl);
}
