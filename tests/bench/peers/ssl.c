// SPDX-License-Identifier: MIT
/* library.h for OpenSSL, and for BoringSSL, which has nearly the same API. */
#include <openssl/ssl.h>

#include "library.h"
#include "ssl.h"

static struct ssl_ctx_st *client_ctx, *server_ctx;
static BIO_METHOD *callbacks;
static SSL_SESSION *ticket;
static enum admission admitting;

static unsigned int find_psk(SSL *ssl, const char *identity, uint8_t *key, unsigned int room)
{
	(void)ssl;
	return strcmp(identity, PSK_IDENTITY) ? 0 : hand_over(key, room, PSK_KEY, strlen(PSK_KEY));
}

static unsigned int offer_psk(SSL *ssl, const char *hint, char *identity,
			      unsigned int identity_room, uint8_t *key, unsigned int room)
{
	(void)hint;
	hand_over(identity, identity_room, PSK_IDENTITY, sizeof(PSK_IDENTITY));
	return find_psk(ssl, identity, key, room);
}

#ifdef OPENSSL_IS_BORINGSSL

const char *const library_name = "boringssl";
const bool library_has_cookies;

/* No second hello is needed for a cookie, so the first has the share that the server wants. */
#define HYBRID_OFFER HYBRID_GROUP

static void use_cookies(void)
{
}

/* Its callbacks are only for DTLS 1.2. */
static void use_psk_1_3(SSL_CTX *ctx)
{
	SSL_CREDENTIAL *psk =
		SSL_CREDENTIAL_new_pre_shared_key((const uint8_t *)PSK_KEY, strlen(PSK_KEY),
						  (const uint8_t *)PSK_IDENTITY,
						  strlen(PSK_IDENTITY), EVP_sha256(), NULL, 0);

	insist(psk && SSL_CTX_add1_credential(ctx, psk), "adding the key");
}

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
const bool library_has_cookies = true;

#define HYBRID_OFFER HYBRID_GROUP ":*X25519"

static int make_cookie(SSL *ssl, uint8_t *cookie, unsigned int *len)
{
	(void)ssl;
	*cookie = 1;
	*len = 1;
	return 1;
}

static int check_cookie(SSL *ssl, const uint8_t *cookie, unsigned int len)
{
	(void)ssl;
	return len == 1 && *cookie == 1;
}

static void use_cookies(void)
{
	SSL_CTX_set_options(server_ctx, SSL_OP_COOKIE_EXCHANGE);
	SSL_CTX_set_cookie_generate_cb(server_ctx, make_cookie);
	SSL_CTX_set_cookie_verify_cb(server_ctx, check_cookie);
}

/* The callbacks serve both versions. */
static void use_psk_1_3(SSL_CTX *ctx)
{
	(void)ctx;
}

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
	if (admitting != BY_PSK)
		insist(SSL_CTX_load_verify_locations(client_ctx, PKI "ca.pem", NULL) &&
			       SSL_CTX_use_certificate_chain_file(server_ctx, PKI "server.pem") &&
			       SSL_CTX_use_PrivateKey_file(server_ctx, PKI "server.key",
							   SSL_FILETYPE_PEM),
		       "loading the certificates");
	callbacks = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "callbacks");
	insist(callbacks && BIO_meth_set_write(callbacks, write_datagram) &&
		       BIO_meth_set_read(callbacks, read_datagram) &&
		       BIO_meth_set_ctrl(callbacks, control),
	       "BIO_meth_new");
}

static int take_ticket(SSL *ssl, SSL_SESSION *session)
{
	(void)ssl;
	SSL_SESSION_free(ticket);
	ticket = session;
	return 1;
}

void library_init_admitting(const struct suite *suite, enum admission admission)
{
	bool is_1_3 = suite->version == DTLS_PROTOCOL_1_3;

	admitting = admission;
	library_init(suite);
	use_cookies();
	SSL_CTX_clear_options(client_ctx, SSL_OP_NO_TICKET);
	SSL_CTX_clear_options(server_ctx, SSL_OP_NO_TICKET);
	insist(SSL_CTX_set_num_tickets(server_ctx, 1), "asking for a ticket");
	if (is_1_3)
		insist(SSL_CTX_set1_groups_list(client_ctx, HYBRID_OFFER) &&
			       SSL_CTX_set1_groups_list(server_ctx, HYBRID_GROUP),
		       "choosing the group");
	if (admission == BY_TICKET) {
		SSL_CTX_set_session_cache_mode(client_ctx,
					       SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
		SSL_CTX_sess_set_new_cb(client_ctx, take_ticket);
	}
	if (admission != BY_PSK)
		return;
	SSL_CTX_set_psk_client_callback(client_ctx, offer_psk);
	SSL_CTX_set_psk_server_callback(server_ctx, find_psk);
	if (is_1_3) {
		use_psk_1_3(client_ctx);
		use_psk_1_3(server_ctx);
	}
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
	if (ticket)
		insist(SSL_set_session(ssl, ticket), "offering the ticket");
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

/* take_ticket() has kept it already. */
void library_keep_ticket(struct end *client)
{
	(void)client;
	insist(ticket, "getting a ticket");
}

bool library_resumed(const struct end *client)
{
	return SSL_session_reused(client->ssl);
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
