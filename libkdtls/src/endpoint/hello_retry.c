// SPDX-License-Identifier: MIT
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "endpoint/hello_retry.h"
#include "handshake/cookie.h"
#include "handshake/input.h"
#include "handshake/ssl_ctx.h"
#include "util/clock.h"

/* Our sequence numbers continue from the hello's, and must stay within 48 bits. */
#define MAX_HELLO_SEQ (1ULL << 47)

/* A cookie is valid in the period in which it was made, and in the next. */
#define COOKIE_PERIOD_MS 60000
/* So that the handshakes under way never wait long behind a flood. */
#define DATAGRAMS_PER_RUN 16

/*
 * A complete hello and its source. @seq and @version are those of its last record. @receiver
 * read the hello, so only its socket has the amplification credit to reply.
 */
struct request {
	struct kdtls_hello_retry *receiver;
	struct kdtls_hello_source source;
	struct kdtls_fragment hello;
	u64 seq;
	u16 version;
	u8 record[KDTLS_CLASSIC_HEADER_LEN + KDTLS_FRAGMENT_HEADER_LEN + KDTLS_MAX_HELLO];
	size_t record_len;
};

int kdtls_hello_retry_init(struct kdtls_hello_retry *retry, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();

	if (kdtls_config_probe_ciphers(retry->config, retry->socket, err))
		return -1;
	retry->pool = kdtls_hello_reasm_new();
	if (!retry->pool)
		return kdtls_error_nomem(err);
	return RAND_priv_bytes(retry->key, sizeof(retry->key)) == 1 ? 0 : kdtls_error_rng(err);
}

static void drop_old_config(struct kdtls_hello_retry *retry)
{
	kdtls_config_free(retry->old_config);
	retry->old_config = NULL;
	explicit_bzero(retry->old_key, sizeof(retry->old_key));
}

int kdtls_hello_retry_set_config(struct kdtls_hello_retry *retry, struct kdtls_config *config,
				 struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	u8 key[sizeof(retry->key)];

	if (retry->socket >= 0 && kdtls_config_probe_ciphers(config, retry->socket, err))
		return -1;
	if (RAND_priv_bytes(key, sizeof(key)) != 1)
		return kdtls_error_rng(err);
	drop_old_config(retry);
	retry->old_config = retry->config;
	retry->old_until = kdtls_now_ms() + 2 * COOKIE_PERIOD_MS;
	memcpy(retry->old_key, retry->key, sizeof(key));
	retry->config = config;
	memcpy(retry->key, key, sizeof(key));
	explicit_bzero(key, sizeof(key));
	return 0;
}

void kdtls_hello_retry_destroy(struct kdtls_hello_retry *retry)
{
	drop_old_config(retry);
	kdtls_hello_reasm_free(retry->pool);
	explicit_bzero(retry->key, sizeof(retry->key));
}

/* Derives the key of @age periods ago. The kernel zeroes the padding in a peer's address. */
static bool make_cookie_key(const u8 *secret, const struct sockaddr *peer, socklen_t len, int age,
			    u8 key[KDTLS_DIGEST_LEN])
{
	u8 text[sizeof(u64) + sizeof(struct sockaddr_storage)];

	put_unaligned_be64(kdtls_now_ms() / COOKIE_PERIOD_MS - age, text);
	memcpy(text + sizeof(u64), peer, len);
	return HMAC(EVP_sha256(), secret, KDTLS_DIGEST_LEN, text, sizeof(u64) + len, key, NULL);
}

static const struct sockaddr *peer_of(const struct request *request)
{
	return (const struct sockaddr *)&request->source.peer;
}

static bool verify_cookie(const u8 *secret, const struct kdtls_fragment *hello,
			  const struct sockaddr *peer, socklen_t peer_len)
{
	const u8 *echoed = kdtls_client_hello_cookie(hello);
	u8 key[KDTLS_DIGEST_LEN], cookie[KDTLS_COOKIE_LEN];

	for (int age = 0; echoed && age < 2; age++) {
		if (make_cookie_key(secret, peer, peer_len, age, key) &&
		    kdtls_cookie_make(key, kdtls_client_hello_random(hello), cookie) &&
		    !CRYPTO_memcmp(cookie, echoed, sizeof(cookie)))
			return true;
	}
	return false;
}

static bool has_valid_cookie(const struct kdtls_hello_retry *retry, const struct request *request)
{
	socklen_t len = request->source.peer_len;

	return verify_cookie(retry->key, &request->hello, peer_of(request), len) ||
	       (retry->old_config &&
		verify_cookie(retry->old_key, &request->hello, peer_of(request), len));
}

struct kdtls_config *kdtls_hello_retry_config_for(const struct kdtls_hello_retry *retry,
						  const u8 *record, size_t len,
						  const struct sockaddr *peer, socklen_t peer_len)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_fragment hello;
	struct kdtls_header header;

	if (retry->old_config && !kdtls_header_parse(&header, record, len, 0) &&
	    kdtls_fragment_parse(&hello, record + header.len, header.body_len) > 0 &&
	    verify_cookie(retry->old_key, &hello, peer, peer_len))
		return retry->old_config;
	return retry->config;
}

void kdtls_hello_retry_hand_over(struct kdtls_hello_retry *retry, struct kdtls_session *session,
				 const struct sockaddr *peer, socklen_t peer_len)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	socklen_t len = sizeof(int);
	int validated = 0;

	kdtls_kernel_get(session->fd, DTLS_PEER_VALIDATED, &validated, &len);
	session->validated = validated;
	/* If this session is evicted, the listener can still verify its cookie. */
	make_cookie_key(retry->key, peer, peer_len, 0, session->cookie_key);
}

/* If the kernel refuses, that is just packet loss, since the client retransmits. */
static bool admit(struct kdtls_hello_retry *retry, const struct request *request, u32 kind)
{
	kdtls_hello_reasm_drop(request->receiver->pool, &request->source.path);
	return !kdtls_kernel_send_on(retry->socket, &request->source.path, kind, request->record,
				     request->record_len);
}

/* The hello's record number stands in for a counter, as in RFC 6347 4.2.1. */
static void send_reply(const struct request *request, u8 type, u16 version, const u8 *content,
		       size_t len)
{
	struct kdtls_plaintext plain = { type, 0, request->seq, content, len };
	u8 record[KDTLS_CLASSIC_HEADER_LEN + KDTLS_MAX_DATAGRAM];

	kdtls_kernel_send_on(request->receiver->socket, &request->source.path,
			     DTLS_HANDSHAKE_DATAGRAM, record,
			     kdtls_plaintext_write(&plain, version, record));
}

static void send_alert(const struct request *request, u8 description)
{
	u8 alert[KDTLS_ALERT_LEN] = { KDTLS_ALERT_FATAL, description };

	send_reply(request, KDTLS_ALERT, DTLS_PROTOCOL_1_2, alert, sizeof(alert));
}

static void reject(struct kdtls_hello_retry *retry, const struct request *request,
		   struct kdtls_session *session)
{
	session->error.alert = session->alert_out;
	if (session->alert_out >= 0)
		send_alert(request, session->alert_out);
	retry->report(retry->arg, peer_of(request), request->source.peer_len, &session->error);
}

/* OpenSSL restores a wrong transcript from such a client's cookie: see handshake/cookie.c. */
static bool needs_state(const struct request *request, bool is_1_3)
{
	return is_1_3 && kdtls_client_hello_has_session_id(&request->hello);
}

/* This and those below return whether a peer was admitted. */
static bool send_cookie(struct kdtls_hello_retry *retry, const struct request *request,
			const struct kdtls_session *session)
{
	const struct kdtls_hs_flight_record *rec = session->flight.records;

	if (needs_state(request, session->version == DTLS_PROTOCOL_1_3))
		return retry->may_admit(retry->arg, peer_of(request), session->client_random) &&
		       admit(retry, request, DTLS_HANDSHAKE_ADMIT_UNPROVED);
	if (session->has_cookie && rec)
		send_reply(request, rec->type, rec->version, rec->content, rec->len);
	return false;
}

/* A hello that needs state gets here only if its handshake was evicted. */
static bool process_second_hello(struct kdtls_hello_retry *retry, const struct request *request)
{
	if (!needs_state(request, !kdtls_client_hello_has_cookie_1_2(&request->hello)))
		return retry->may_admit(retry->arg, peer_of(request), NULL) &&
		       admit(retry, request, DTLS_HANDSHAKE_ADMIT);
	send_alert(request, SSL_AD_INTERNAL_ERROR);
	return false;
}

static bool process_first_hello(struct kdtls_hello_retry *retry, struct request *request)
{
	struct kdtls_session *session = kdtls_session_alloc(retry->config, DTLS_ROLE_SERVER, NULL,
							    NULL);
	bool admitted = false;

	if (!session)
		return false;
	session->state = KDTLS_STATE_RUNNING;
	kdtls_config_limit_versions(retry->config, session->ssl);
	make_cookie_key(retry->key, peer_of(request), request->source.peer_len, 0,
			session->cookie_key);
	if (kdtls_input_record(session, request->record, request->record_len))
		reject(retry, request, session);
	else
		admitted = send_cookie(retry, request, session);
	kdtls_session_free(session);
	return admitted;
}

static bool process_hello(struct kdtls_hello_retry *retry, struct request *request)
{
	u8 *content = request->record + KDTLS_CLASSIC_HEADER_LEN;
	size_t len = kdtls_fragment_write(content, &request->hello);

	kdtls_classic_write(request->record, KDTLS_HANDSHAKE, 0, request->seq, len);
	put_unaligned_be16(request->version, request->record + 1);
	request->record_len = KDTLS_CLASSIC_HEADER_LEN + len;

	if (has_valid_cookie(retry, request))
		return process_second_hello(retry, request);
	if (!request->hello.message_seq)
		return process_first_hello(retry, request);
	/* RFC 9147 5.1. A DTLS 1.2 client is also told, so that it can start again at once. */
	send_alert(request, kdtls_client_hello_has_cookie_1_2(&request->hello) ?
				    SSL_AD_HANDSHAKE_FAILURE :
				    KDTLS_ALERT_ILLEGAL_PARAMETER);
	return false;
}

/* A peer that another listener admits appears on that one's socket, so it does not count here. */
static bool route_hello(struct kdtls_hello_retry *retry, struct request *request)
{
	struct kdtls_offer offer = { .peer = peer_of(request),
				     .peer_len = request->source.peer_len };
	char name[KDTLS_MAX_SERVER_NAME + 1];
	struct kdtls_hello_retry *chosen;
	struct kdtls_error error;
	int alert = -1;

	if (!retry->route)
		return process_hello(retry, request);
	if (!kdtls_client_hello_offer(&request->hello, &offer, name)) {
		kdtls_error_set(
			&error, KDTLS_ERROR_PROTOCOL, EPROTO,
			"the client's hello is malformed; check its server name and ALPN list");
		error.alert = SSL_AD_DECODE_ERROR;
		send_alert(request, error.alert);
		retry->report(retry->arg, offer.peer, offer.peer_len, &error);
		return false;
	}
	chosen = retry->route(retry->arg, &offer, &alert);
	if (!chosen && alert >= 0)
		send_alert(request, alert);
	return chosen && process_hello(chosen, request) && chosen == retry;
}

static bool reject_long_hello(struct kdtls_hello_retry *retry, const struct request *request)
{
	struct kdtls_error error;

	kdtls_error_long_hello(&error);
	if (!request->hello.offset)
		retry->report(retry->arg, peer_of(request), request->source.peer_len, &error);
	return false;
}

/* One hello per datagram is enough for any client, and bounds the cost of a datagram. */
static bool process_datagram(struct kdtls_hello_retry *retry, struct request *request, const u8 *at,
			     size_t left)
{
	struct kdtls_fragment *hello = &request->hello;
	struct kdtls_header header;
	u8 body[KDTLS_MAX_HELLO];

	while (!kdtls_header_parse(&header, at, left, 0) && !header.unified && !header.epoch &&
	       header.type == KDTLS_HANDSHAKE && header.seq <= MAX_HELLO_SEQ) {
		const u8 *content = at + header.len, *end = content + header.body_len;
		int len;

		request->seq = header.seq;
		request->version = header.version;
		for (; (len = kdtls_fragment_parse(hello, content, end - content)) > 0;
		     content += len) {
			if (hello->type != KDTLS_CLIENT_HELLO || hello->message_seq > 1 ||
			    !hello->len)
				return false;
			if (hello->message_len > KDTLS_MAX_HELLO)
				return reject_long_hello(retry, request);
			if (kdtls_hello_reasm_add(retry->pool, &request->source.path, hello, body))
				return route_hello(retry, request);
		}
		left -= end - at;
		at = end;
	}
	return false;
}

bool kdtls_hello_retry_run(struct kdtls_hello_retry *retry)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	u8 datagram[KDTLS_RECORD_SIZE];
	struct request request;

	request.receiver = retry;
	if (retry->old_config && kdtls_now_ms() >= retry->old_until)
		drop_old_config(retry);
	for (int count = 0; count < DATAGRAMS_PER_RUN; count++) {
		ssize_t len = kdtls_kernel_receive_hello(retry->socket, datagram, sizeof(datagram),
							 &request.source);

		if (len < 0)
			break;
		if (process_datagram(retry, &request, datagram, len))
			return true;
	}
	return false;
}
