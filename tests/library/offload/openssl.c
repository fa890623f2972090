// SPDX-License-Identifier: MIT
#include <netinet/in.h>

#include <kdtls-openssl.h>

#include "end.h"

static unsigned int server_key(SSL *ssl, const char *name, unsigned char *key, unsigned int size)
{
	memcpy(key, KEY, sizeof(KEY) - 1);
	return sizeof(KEY) - 1;
}

static unsigned int client_key(SSL *ssl, const char *hint, char *name, unsigned int name_size,
			       unsigned char *key, unsigned int size)
{
	memcpy(name, "me", 3);
	return server_key(ssl, name, key, size);
}

static int make_cookie(SSL *ssl, unsigned char *cookie, unsigned int *len)
{
	*cookie = 7;
	*len = 1;
	return 1;
}

static int check_cookie(SSL *ssl, const unsigned char *cookie, unsigned int len)
{
	return len == 1 && *cookie == 7;
}

static unsigned int timer_us(SSL *ssl, unsigned int previous)
{
	return previous ? 2 * previous : 1000 * (uintptr_t)SSL_get_app_data(ssl);
}

static void revive(struct end *end)
{
	BIO *bio = BIO_new_dgram(end->udp, BIO_NOCLOSE);
	struct sockaddr_storage peer;
	socklen_t len = sizeof(peer);

	if (!getpeername(end->udp, (struct sockaddr *)&peer, &len))
		BIO_ctrl(bio, BIO_CTRL_DGRAM_SET_CONNECTED, 0, &peer);
	SSL_set_bio(end->session, bio, bio);
}

static void revive_unflagged(struct end *end)
{
	revive(end);
	SSL_set_shutdown(end->session, 0);
	SSL_set_quiet_shutdown(end->session, 0);
}

bool openssl_has_dtls_1_3(void)
{
	return OPENSSL_VERSION_PREREQ(4, 1);
}

static void start(struct end *end, bool is_server, const struct settings *settings)
{
	SSL_CTX *ctx = SSL_CTX_new(DTLS_method());
	unsigned char ticket_keys[80] = KEY;

	SSL_CTX_set_security_level(ctx, 0);
	assert_true(SSL_CTX_set_cipher_list(ctx, settings->suite->openssl));
	if (!settings->dtls_1_3)
		SSL_CTX_set_max_proto_version(ctx, DTLS1_2_VERSION);
	/* In DTLS 1.3 the server would wait for their ACK. */
	SSL_CTX_set_num_tickets(ctx, 0);
	SSL_CTX_set_psk_server_callback(ctx, server_key);
	SSL_CTX_set_psk_client_callback(ctx, client_key);
	SSL_CTX_set_cookie_generate_cb(ctx, make_cookie);
	SSL_CTX_set_cookie_verify_cb(ctx, check_cookie);
	SSL_CTX_set_tlsext_ticket_keys(ctx, ticket_keys, sizeof(ticket_keys));
	SSL_CTX_set_options(ctx, SSL_OP_ALLOW_CLIENT_RENEGOTIATION);
	SSL_CTX_set_mode(ctx, SSL_MODE_RELEASE_BUFFERS);
	end->session = SSL_new(ctx);
	SSL_CTX_free(ctx);

	SSL_set_app_data(end->session, (void *)(uintptr_t)settings->retransmit_ms);
	DTLS_set_timer_cb(end->session, timer_us);
	if (settings->record_limit && !is_server)
		SSL_set_tlsext_max_fragment_length(end->session,
						   __builtin_ctz(settings->record_limit / 256));
	if (settings->resumes && !is_server)
		SSL_set_session(end->session, SSL_get_session(settings->resumes->session));
	(is_server ? SSL_set_accept_state : SSL_set_connect_state)(end->session);
	revive(end);
}

bool openssl_listen(struct end *end, struct sockaddr_storage *peer)
{
	BIO_ADDR *address = BIO_ADDR_new();
	int result = DTLSv1_listen(end->session, address);

	assert_true(result >= 0);
	if (result)
		BIO_dgram_get_peer(SSL_get_rbio(end->session), peer);
	BIO_ADDR_free(address);
	return result;
}

static bool handshake(struct end *end)
{
	int result = SSL_do_handshake(end->session);

	if (result != 1 && SSL_get_error(end->session, result) != SSL_ERROR_WANT_READ)
		fail_msg("%s", ERR_error_string(ERR_get_error(), NULL));
	return result == 1;
}

static void renegotiate(struct end *end)
{
	if (!SSL_is_server(end->session))
		SSL_renegotiate(end->session);
}

static ssize_t read_record(struct end *end, void *data, size_t size)
{
	int len = SSL_read(end->session, data, size);

	ERR_clear_error();
	return len > 0 ? len : SSL_get_shutdown(end->session) & SSL_RECEIVED_SHUTDOWN ? 0 : -1;
}

static bool write_record(struct end *end, const void *data, size_t len)
{
	bool written = SSL_write(end->session, data, len) > 0;

	ERR_clear_error();
	return written;
}

static void bye(struct end *end)
{
	SSL_shutdown(end->session);
	ERR_clear_error();
}

/* The program's BIO and its error queue must be as they were. */
static int offload(struct end *end, struct kdtls_error *err)
{
	BIO *bio = SSL_get_rbio(end->session);
	int fd;

	ERR_raise(ERR_LIB_USER, 1);
	fd = kdtls_offload_openssl(end->session, err);
	assert_ptr_equal(SSL_get_rbio(end->session), bio);
	assert_int_equal(ERR_GET_LIB(ERR_get_error()), ERR_LIB_USER);
	assert_false(ERR_get_error());
	return fd;
}

static void free_end(struct end *end)
{
	SSL_free(end->session);
}

const struct library openssl = {
	start, handshake,	 renegotiate, read_record, write_record,
	bye,   revive_unflagged, offload,     free_end,
};
