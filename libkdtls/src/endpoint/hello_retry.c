// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include <openssl/rand.h>

#include "endpoint/hello_retry.h"
#include "config/ca.h"
#include "handshake/input.h"
#include "handshake/ssl_ctx.h"
#include "util/clock.h"

/* Our sequence numbers continue from the hello's, and must stay within 48 bits. */
#define MAX_RECORD_SEQ (1ULL << 47)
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

struct kdtls_hello_buffers {
	struct request request;
	u8 datagram[KDTLS_RECORD_SIZE];
	u8 reassembled[KDTLS_MAX_HELLO];
};

static int make_secret(struct kdtls_cookie_secret *secret, struct kdtls_error *err)
{
	return RAND_priv_bytes((u8 *)secret, sizeof(*secret)) == 1 ? 0 : kdtls_error_rng(err);
}

int kdtls_hello_retry_init(struct kdtls_hello_retry *retry, struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();

	if (kdtls_config_probe_ciphers(retry->config, retry->socket, err))
		return -1;
	retry->pool = kdtls_hello_reasm_new();
	retry->buffers = malloc(sizeof(*retry->buffers));
	if (!retry->pool || !retry->buffers)
		return kdtls_error_nomem(err);
	return make_secret(&retry->secret, err);
}

static void drop_old_config(struct kdtls_hello_retry *retry)
{
	kdtls_config_free(retry->old_config);
	retry->old_config = NULL;
	explicit_bzero(&retry->old_secret, sizeof(retry->old_secret));
}

int kdtls_hello_retry_set_config(struct kdtls_hello_retry *retry, struct kdtls_config *config,
				 struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_cookie_secret secret;

	if (retry->socket >= 0 && kdtls_config_probe_ciphers(config, retry->socket, err))
		return -1;
	if (make_secret(&secret, err))
		return -1;
	drop_old_config(retry);
	retry->old_config = retry->config;
	retry->old_until = kdtls_now_ms() + KDTLS_COOKIE_LIFETIME_MS;
	retry->old_secret = retry->secret;
	retry->config = config;
	retry->secret = secret;
	explicit_bzero(&secret, sizeof(secret));
	return 0;
}

void kdtls_hello_retry_destroy(struct kdtls_hello_retry *retry)
{
	drop_old_config(retry);
	kdtls_hello_reasm_free(retry->pool);
	free(retry->buffers);
	explicit_bzero(&retry->secret, sizeof(retry->secret));
}

/* The kernel zeroes the padding in a peer's address. */
static struct sockaddr_in6 cookie_peer(const void *peer, socklen_t len)
{
	struct sockaddr_in6 padded = {};

	memcpy(&padded, peer, MIN(len, sizeof(padded)));
	return padded;
}

static const struct sockaddr *peer_of(const struct request *request)
{
	return (const struct sockaddr *)&request->source.peer;
}

static bool has_cookie_of(const struct kdtls_cookie_secret *secret,
			  const struct kdtls_fragment *hello, const void *peer, socklen_t len)
{
	struct sockaddr_in6 padded = cookie_peer(peer, len);

	return kdtls_cookie_verify(secret, &padded, hello);
}

static bool has_valid_cookie(const struct kdtls_hello_retry *retry, const struct request *request)
{
	socklen_t len = request->source.peer_len;

	return has_cookie_of(&retry->secret, &request->hello, peer_of(request), len) ||
	       (retry->old_config &&
		has_cookie_of(&retry->old_secret, &request->hello, peer_of(request), len));
}

static int read_offer(const struct kdtls_fragment *hello, struct kdtls_offer *offer, char *name,
		      struct kdtls_error *error)
{
	if (kdtls_client_hello_offer(hello, offer, name))
		return 0;
	kdtls_error_set(error, KDTLS_ERROR_PROTOCOL, EPROTO,
			"the client's hello is malformed; check its server name and ALPN list");
	error->alert = SSL_AD_DECODE_ERROR;
	return -1;
}

static int check_selected(const struct kdtls_hello_retry *retry, struct kdtls_config *config,
			  struct kdtls_error *err)
{
	if (config->skip_cookie)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "the selected configuration has no cookies; turn them on");
	return kdtls_ca_check_peer_name(config, DTLS_ROLE_SERVER, config->peer_name, err) ?:
		       kdtls_config_probe_ciphers(config, retry->socket, err);
}

/* Returns a reference to free. Or NULL, with any alert to send in @error. */
static struct kdtls_config *select_config(const struct kdtls_hello_retry *retry,
					  const struct kdtls_fragment *hello,
					  struct kdtls_offer offer, struct kdtls_error *error)
{
	char name[KDTLS_MAX_SERVER_NAME + 1];
	struct kdtls_config *config;
	int alert = -1;

	if (!retry->select)
		return kdtls_config_acquire(retry->config, DTLS_ROLE_SERVER, error);
	if (read_offer(hello, &offer, name, error))
		return NULL;
	config = retry->select(retry->select_arg, &offer, &alert);
	if (!config) {
		kdtls_error_set(error, KDTLS_ERROR_VERIFY, EACCES,
				"the application has no configuration for this client");
		error->alert = alert <= UINT8_MAX ? MAX(alert, -1) : SSL_AD_INTERNAL_ERROR;
		return NULL;
	}
	config = kdtls_config_acquire(config, DTLS_ROLE_SERVER, error);
	if (config && !check_selected(retry, config, error))
		return config;
	kdtls_config_free(config);
	error->alert = SSL_AD_INTERNAL_ERROR;
	return NULL;
}

/* A validating listener's socket starts with the whole hello that admitted its peer. */
static int peek_hello(struct kdtls_hello_retry *retry, int fd, struct kdtls_fragment *hello,
		      struct kdtls_error *err)
{
	u8 *record = retry->buffers->datagram;
	ssize_t len = kdtls_kernel_peek(fd, record, KDTLS_RECORD_SIZE);
	struct kdtls_header header;

	if (len > 0 && !kdtls_header_parse(&header, record, len, 0) &&
	    kdtls_fragment_parse(hello, record + header.len, header.body_len) > 0 &&
	    hello->len == hello->message_len)
		return 0;
	errno = len < 0 ? -len : EPROTO;
	return kdtls_error_errno(err, "cannot read the client's hello");
}

struct kdtls_session *kdtls_hello_retry_hand_over(struct kdtls_hello_retry *retry, int fd,
						  const struct sockaddr *peer, socklen_t peer_len,
						  struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();
	struct kdtls_offer offer = { .peer = peer, .peer_len = peer_len };
	struct kdtls_fragment hello = {};
	struct kdtls_session *session;
	struct kdtls_config *config;
	socklen_t len = sizeof(int);
	int validated = 0;
	bool is_old;

	if (retry->config->skip_cookie)
		return kdtls_session_new(retry->config, fd, DTLS_ROLE_SERVER, NULL, err);
	if ((retry->old_config || retry->select) && peek_hello(retry, fd, &hello, err))
		return NULL;
	is_old = retry->old_config && has_cookie_of(&retry->old_secret, &hello, peer, peer_len);
	if (is_old && !retry->select)
		config = kdtls_config_acquire(retry->old_config, DTLS_ROLE_SERVER, err);
	else
		config = select_config(retry, &hello, offer, err);
	session = config ? kdtls_session_new(config, fd, DTLS_ROLE_SERVER, NULL, err) : NULL;
	kdtls_config_free(config);
	if (!session)
		return NULL;

	kdtls_kernel_get(fd, DTLS_PEER_VALIDATED, &validated, &len);
	session->validated = validated;
	/* If this session is evicted, the listener can still verify the cookie that it issues. */
	session->cookie_secret = is_old ? &retry->old_secret : &retry->secret;
	session->cookie_peer = cookie_peer(peer, peer_len);
	return session;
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

/* This and those below return whether a peer was admitted. */
static bool reject(struct kdtls_hello_retry *retry, const struct request *request,
		   const struct kdtls_error *error)
{
	if (error->alert >= 0)
		send_alert(request, error->alert);
	retry->report(retry->arg, peer_of(request), request->source.peer_len, error);
	return false;
}

/* OpenSSL restores a wrong transcript from such a client's cookie: see handshake/cookie.c. */
static bool needs_state(const struct request *request, bool is_1_3)
{
	return is_1_3 && kdtls_client_hello_has_session_id(&request->hello);
}

static bool admit_unproved(struct kdtls_hello_retry *retry, const struct request *request)
{
	return retry->may_admit(retry->arg, peer_of(request),
				kdtls_client_hello_random(&request->hello)) &&
	       admit(retry, request, DTLS_HANDSHAKE_ADMIT_UNPROVED);
}

/* RFC 6347 4.2.1. It is no part of the transcript, so it needs no OpenSSL. */
static bool send_hello_verify_request(const struct kdtls_hello_retry *retry,
				      const struct request *request)
{
	struct sockaddr_in6 peer = cookie_peer(peer_of(request), request->source.peer_len);
	u8 body[3 + KDTLS_COOKIE_LEN] = { DTLS1_VERSION >> 8, DTLS1_VERSION & 0xff,
					  KDTLS_COOKIE_LEN };
	u8 content[KDTLS_FRAGMENT_HEADER_LEN + sizeof(body)];
	struct kdtls_fragment message = {
		.type = DTLS1_MT_HELLO_VERIFY_REQUEST,
		.message_seq = request->hello.message_seq,
		.message_len = sizeof(body),
		.len = sizeof(body),
		.body = body,
	};

	if (kdtls_cookie_make(&retry->secret, &peer, kdtls_client_hello_random(&request->hello),
			      body + 3))
		send_reply(request, KDTLS_HANDSHAKE, DTLS1_VERSION, content,
			   kdtls_fragment_write(content, &message));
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

static bool ask_openssl(struct kdtls_hello_retry *retry, struct request *request,
			struct kdtls_session *session)
{
	const struct kdtls_hs_flight_record *rec;
	int failed;

	session->state = KDTLS_STATE_RUNNING;
	session->cookie_secret = &retry->secret;
	session->cookie_peer = cookie_peer(peer_of(request), request->source.peer_len);
	kdtls_config_limit_versions(session->config, session->ssl);
	/* Opening a ticket would decode the client's certificate, and the cookie needs neither. */
	if (kdtls_client_hello_has_extension(&request->hello, TLSEXT_TYPE_signature_algorithms))
		SSL_set_options(session->ssl, SSL_OP_NO_TICKET);
	failed = kdtls_input_record(session, request->record, request->record_len);

	/* OpenSSL needs the pre-shared key even for its cookie, and only a socket can wait. */
	if (failed && session->error.errnum == EINPROGRESS)
		return admit_unproved(retry, request);
	if (failed) {
		session->error.alert = session->alert_out;
		return reject(retry, request, &session->error);
	}
	if (needs_state(request, session->version == DTLS_PROTOCOL_1_3))
		return admit_unproved(retry, request);
	rec = session->flight.records;
	if (session->has_cookie && rec)
		send_reply(request, rec->type, rec->version, rec->content, rec->len);
	return false;
}

static bool process_first_hello(struct kdtls_hello_retry *retry, struct request *request)
{
	struct kdtls_offer offer = { .peer = peer_of(request),
				     .peer_len = request->source.peer_len };
	struct kdtls_session *session = NULL;
	struct kdtls_config *config;
	struct kdtls_error error;
	bool admitted = false;

	config = select_config(retry, &request->hello, offer, &error);
	if (!config)
		return reject(retry, request, &error);
	if (kdtls_client_hello_is_1_2(&request->hello) &&
	    kdtls_config_offers_version(config, DTLS_PROTOCOL_1_2))
		send_hello_verify_request(retry, request);
	else
		session = kdtls_session_alloc(config, DTLS_ROLE_SERVER, NULL, NULL);
	if (session)
		admitted = ask_openssl(retry, request, session);
	kdtls_session_free(session);
	kdtls_config_free(config);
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
	/* RFC 6347 4.2.1. A NAT may have changed the port, or the server may have restarted. */
	if (kdtls_client_hello_has_cookie_1_2(&request->hello) &&
	    request->hello.message_seq < KDTLS_MAX_HELLO_SEQ)
		return send_hello_verify_request(retry, request);
	/* RFC 9147 5.1 */
	send_alert(request, KDTLS_ALERT_ILLEGAL_PARAMETER);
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
	if (read_offer(&request->hello, &offer, name, &error))
		return reject(retry, request, &error);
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

	while (!kdtls_header_parse(&header, at, left, 0) && !header.unified && !header.epoch &&
	       header.type == KDTLS_HANDSHAKE && header.seq <= MAX_RECORD_SEQ) {
		const u8 *content = at + header.len, *end = content + header.body_len;
		int len;

		request->seq = header.seq;
		request->version = header.version;
		for (; (len = kdtls_fragment_parse(hello, content, end - content)) > 0;
		     content += len) {
			if (hello->type != KDTLS_CLIENT_HELLO ||
			    hello->message_seq > KDTLS_MAX_HELLO_SEQ || !hello->len)
				return false;
			if (hello->message_len > KDTLS_MAX_HELLO)
				return reject_long_hello(retry, request);
			if (kdtls_hello_reasm_add(retry->pool, &request->source.path, hello,
						  retry->buffers->reassembled))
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
	struct request *request = &retry->buffers->request;
	u8 *datagram = retry->buffers->datagram;

	request->receiver = retry;
	if (retry->old_config && kdtls_now_ms() >= retry->old_until)
		drop_old_config(retry);
	for (int count = 0; count < DATAGRAMS_PER_RUN; count++) {
		ssize_t len = kdtls_kernel_receive_hello(retry->socket, datagram, KDTLS_RECORD_SIZE,
							 &request->source);

		if (len < 0)
			break;
		if (process_datagram(retry, request, datagram, len))
			return true;
	}
	return false;
}
