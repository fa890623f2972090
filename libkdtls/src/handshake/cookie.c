// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "handshake/cookie.h"
#include "handshake/explain.h"
#include "handshake/fail.h"
#include "handshake/input.h"
#include "util/clock.h"

/* A listener's cookie is the time at which it was made, and then a truncated HMAC. */
#define TIME_LEN sizeof(u32)

/* The cookie has only the low bits of that time. */
static int64_t made_at(const struct kdtls_cookie_secret *secret, const u8 *cookie)
{
	int64_t now = kdtls_now_ms();

	return now - (u32)(now + secret->time_offset - kdtls_get_be(cookie, TIME_LEN));
}

static bool make_cookie(const struct kdtls_cookie_secret *secret, const struct sockaddr_in6 *peer,
			const u8 *random, int64_t time, u8 cookie[KDTLS_COOKIE_LEN])
{
	u8 text[sizeof(u64) + sizeof(*peer) + KDTLS_RANDOM_LEN], mac[KDTLS_DIGEST_LEN];

	put_unaligned_be64(time, text);
	memcpy(mempcpy(text + sizeof(u64), peer, sizeof(*peer)), random, KDTLS_RANDOM_LEN);
	if (!HMAC(EVP_sha256(), secret->key, sizeof(secret->key), text, sizeof(text), mac, NULL))
		return false;
	kdtls_put_be((u32)(time + secret->time_offset), cookie, TIME_LEN);
	memcpy(cookie + TIME_LEN, mac, KDTLS_COOKIE_LEN - TIME_LEN);
	return true;
}

bool kdtls_cookie_make(const struct kdtls_cookie_secret *secret, const struct sockaddr_in6 *peer,
		       const u8 *random, u8 cookie[KDTLS_COOKIE_LEN])
{
	return make_cookie(secret, peer, random, kdtls_now_ms(), cookie);
}

bool kdtls_cookie_verify(const struct kdtls_cookie_secret *secret, const struct sockaddr_in6 *peer,
			 const struct kdtls_fragment *hello)
{
	const u8 *echoed = kdtls_client_hello_cookie(hello);
	u8 cookie[KDTLS_COOKIE_LEN];
	int64_t time;

	if (!echoed)
		return false;
	time = made_at(secret, echoed);
	return kdtls_now_ms() - time < KDTLS_COOKIE_LIFETIME_MS &&
	       make_cookie(secret, peer, kdtls_client_hello_random(hello), time, cookie) &&
	       !CRYPTO_memcmp(cookie, echoed, sizeof(cookie));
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

/* A socket has only one peer address, so without a listener any secret value will do. */
static bool issue_cookie(struct kdtls_session *session)
{
	if (!session->cookie_secret)
		return RAND_bytes(session->cookie, sizeof(session->cookie)) == 1;
	return kdtls_cookie_make(session->cookie_secret, &session->cookie_peer,
				 session->client_random, session->cookie);
}

static int generate_cookie(SSL *ssl, unsigned char *cookie, unsigned int *len)
{
	struct kdtls_session *session = kdtls_session_of(ssl);

	/* A second HelloRetryRequest would be fatal to the client. */
	if (session->cookie_unseen || (!session->has_cookie && !issue_cookie(session)))
		return 0;
	session->has_cookie = true;
	memcpy(cookie, session->cookie, sizeof(session->cookie));
	*len = sizeof(session->cookie);
	return 1;
}

static int verify_cookie(SSL *ssl, const unsigned char *cookie, unsigned int len)
{
	struct kdtls_session *session = kdtls_session_of(ssl);

	session->cookie_unseen = false;
	if (!session->has_cookie || len != sizeof(session->cookie) ||
	    CRYPTO_memcmp(cookie, session->cookie, len))
		return 0;
	return !kdtls_session_validate_address(session);
}

/*
 * OpenSSL 4.1.1 rebuilds its HelloRetryRequest from the cookie with the client's session ID,
 * which in DTLS it did not echo, and so corrupts its transcript. It also ignores a cookie if the
 * wall clock has stepped. So a session that still has its transcript verifies the cookie here.
 */
static int on_client_hello(SSL *ssl, int *alert, void *arg)
{
	struct kdtls_session *session = kdtls_session_of(ssl);
	const unsigned char *extension, *cookie;
	size_t len;

	session->reads_first_hello = !session->has_cookie && !session->config->skip_cookie;
	if (session->message_offset ||
	    !SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_cookie, &extension, &len))
		return SSL_CLIENT_HELLO_SUCCESS;
	cookie = kdtls_cookie_in_extension(extension, len);
	if (cookie && verify_cookie(ssl, cookie, KDTLS_COOKIE_LEN))
		SSL_clear_options(ssl, SSL_OP_COOKIE_EXCHANGE);
	return SSL_CLIENT_HELLO_SUCCESS;
}

void kdtls_cookie_setup(struct kdtls_config *config)
{
	SSL_CTX_set_cookie_generate_cb(config->ctx, generate_cookie);
	SSL_CTX_set_cookie_verify_cb(config->ctx, verify_cookie);
	SSL_CTX_set_client_hello_cb(config->ctx, on_client_hello, NULL);
}

/*
 * A new SSL expects message 0, but a second hello is message 1. DTLS 1.3 leaves that number out
 * of its transcript, which the cookie restores, so the messages are just renumbered. DTLS 1.2
 * hashes it, so OpenSSL is first given the earlier hellos, reconstructed, and its replies are
 * discarded.
 */
int kdtls_cookie_restore_state(struct kdtls_session *session, const struct kdtls_fragment *hello,
			       u64 record_seq, u16 version)
{
	u8 *body __cleanup(kdtls_free) = NULL;
	const u8 *cookie = kdtls_client_hello_cookie(hello);
	struct kdtls_fragment first = *hello;

	if (!cookie || hello->message_seq > KDTLS_MAX_HELLO_SEQ)
		return 0;
	memcpy(session->cookie, cookie, sizeof(session->cookie));
	session->has_cookie = true;
	if (session->cookie_secret)
		session->timer.round_trip_ms =
			MIN(kdtls_now_ms() - made_at(session->cookie_secret, cookie),
			    KDTLS_COOKIE_LIFETIME_MS);
	/* The stateless reply used the sequence number of an earlier record from the client. */
	session->flight.plain_seq = record_seq;
	if (!hello->message_seq)
		return 0;

	if (!kdtls_client_hello_has_cookie_1_2(hello)) {
		session->message_offset = 1;
		session->rx.next_message = 1;
		session->cookie_unseen = true;
		return 0;
	}
	body = malloc(hello->len);
	if (!body)
		return kdtls_session_fail_nomem(session);
	kdtls_client_hello_strip_cookie(&first, body);
	for (; first.message_seq < hello->message_seq; first.message_seq++) {
		struct kdtls_fragment rest = first;

		if (kdtls_input_process_fragment(session, &rest, 0, version))
			return -1;
	}
	kdtls_hs_flight_clear(&session->flight);
	return 0;
}
