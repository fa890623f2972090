// SPDX-License-Identifier: MIT
#include <openssl/hmac.h>

#include "handshake/cookie.h"
#include "handshake/explain.h"
#include "handshake/input.h"

/* The cookie covers the client's random, so an eavesdropper cannot use it for another hello. */
bool kdtls_cookie_make(const u8 *key, const u8 *random, u8 cookie[KDTLS_COOKIE_LEN])
{
	u8 mac[KDTLS_DIGEST_LEN];

	if (!HMAC(EVP_sha256(), key, KDTLS_DIGEST_LEN, random, KDTLS_RANDOM_LEN, mac, NULL))
		return false;
	memcpy(cookie, mac, KDTLS_COOKIE_LEN);
	return true;
}

int kdtls_session_validate_address(struct kdtls_session *session)
{
	int result;

	if (session->validated || !kdtls_session_is_server(session))
		return 0;
	session->validated = true;
	result = kdtls_kernel_set_int(session->fd, DTLS_PEER_VALIDATED, 1);
	return result ? kdtls_explain_errno(session, -result) : 0;
}

static int generate_cookie(SSL *ssl, unsigned char *cookie, unsigned int *len)
{
	struct kdtls_session *session = kdtls_session_of(ssl);

	if (!session->has_cookie &&
	    !kdtls_cookie_make(session->cookie_key, session->client_random, session->cookie))
		return 0;
	session->has_cookie = true;
	memcpy(cookie, session->cookie, sizeof(session->cookie));
	*len = sizeof(session->cookie);
	return 1;
}

static int verify_cookie(SSL *ssl, const unsigned char *cookie, unsigned int len)
{
	struct kdtls_session *session = kdtls_session_of(ssl);

	if (!session->has_cookie || len != sizeof(session->cookie) ||
	    CRYPTO_memcmp(cookie, session->cookie, len))
		return 0;
	return !kdtls_session_validate_address(session);
}

/*
 * OpenSSL 4.1.1 rebuilds its HelloRetryRequest from the cookie with the client's session ID,
 * which in DTLS it did not echo, and so corrupts its transcript. For such a client the cookie is
 * verified here, and OpenSSL keeps the transcript that it has.
 */
static int verify_cookie_early(SSL *ssl, int *alert, void *arg)
{
	const unsigned char *session_id, *extension, *cookie;
	size_t len;

	if (!SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_cookie, &extension, &len))
		return SSL_CLIENT_HELLO_SUCCESS;
	cookie = kdtls_cookie_in_extension(extension, len);
	if (cookie && SSL_client_hello_get0_session_id(ssl, &session_id) &&
	    verify_cookie(ssl, cookie, KDTLS_COOKIE_LEN))
		SSL_clear_options(ssl, SSL_OP_COOKIE_EXCHANGE);
	return SSL_CLIENT_HELLO_SUCCESS;
}

void kdtls_cookie_setup(struct kdtls_config *config)
{
	SSL_CTX_set_cookie_generate_cb(config->ctx, generate_cookie);
	SSL_CTX_set_cookie_verify_cb(config->ctx, verify_cookie);
	SSL_CTX_set_client_hello_cb(config->ctx, verify_cookie_early, NULL);
}

/*
 * A new SSL expects message 0, but a second hello is message 1. DTLS 1.3 leaves that number out
 * of its transcript, which the cookie restores, so the messages are just renumbered. DTLS 1.2
 * hashes it, so OpenSSL is first given a reconstructed first hello, and its reply is discarded.
 */
int kdtls_cookie_restore_state(struct kdtls_session *session, const struct kdtls_fragment *hello,
			       u64 record_seq, u16 version)
{
	const u8 *cookie = kdtls_client_hello_cookie(hello);
	struct kdtls_fragment first = *hello;
	u8 body[KDTLS_MAX_HELLO];

	if (!cookie || hello->len > sizeof(body))
		return 0;
	memcpy(session->cookie, cookie, sizeof(session->cookie));
	session->has_cookie = true;
	/* The stateless reply used the sequence number of an earlier record from the client. */
	session->flight.plain_seq = record_seq;
	if (!hello->message_seq)
		return 0;

	if (!kdtls_client_hello_strip_cookie(&first, body)) {
		session->message_offset = 1;
		session->rx.next_message = 1;
		return 0;
	}
	if (kdtls_input_process_fragment(session, &first, 0, version))
		return -1;
	kdtls_hs_flight_clear(&session->flight);
	return 0;
}
