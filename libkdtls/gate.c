// SPDX-License-Identifier: MIT
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "gate.h"

/* Our records are numbered on from the hello's, and must stay within 48 bits. */
#define HIGHEST_HELLO_NUMBER (1ULL << 47)

/* A cookie is good in the period that it was made in, and in the next. */
#define COOKIE_PERIOD_MS 60000
/* So that the handshakes under way never wait long behind a flood. */
#define DATAGRAMS_A_RUN 16

/*
 * A whole hello, and where it came from. @seq and @version are those of its last record.
 * @entry is the gate that read it, whose socket alone has the credit to answer.
 */
struct caller {
	struct kdtls_gate *entry;
	struct kdtls_origin origin;
	struct kdtls_fragment hello;
	u64 seq;
	u16 version;
	u8 record[KDTLS_CLASSIC_HEADER_LEN + KDTLS_FRAGMENT_HEADER_LEN + KDTLS_MAX_HELLO];
	size_t record_len;
};

int kdtls_gate_open(struct kdtls_gate *gate, struct kdtls_error *err)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();

	if (kdtls_config_ask_kernel(gate->config, gate->socket, err))
		return -1;
	gate->pool = kdtls_reassembly_new();
	if (!gate->pool)
		return kdtls_fail_memory(err);
	return RAND_priv_bytes(gate->key, sizeof(gate->key)) == 1 ? 0 : kdtls_fail_random(err);
}

static void forget_former(struct kdtls_gate *gate)
{
	kdtls_config_free(gate->former);
	gate->former = NULL;
	explicit_bzero(gate->former_key, sizeof(gate->former_key));
}

int kdtls_gate_set_config(struct kdtls_gate *gate, struct kdtls_config *config,
			  struct kdtls_error *err)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	u8 key[sizeof(gate->key)];

	if (gate->socket >= 0 && kdtls_config_ask_kernel(config, gate->socket, err))
		return -1;
	if (RAND_priv_bytes(key, sizeof(key)) != 1)
		return kdtls_fail_random(err);
	forget_former(gate);
	gate->former = gate->config;
	gate->former_until = kdtls_now() + 2 * COOKIE_PERIOD_MS;
	memcpy(gate->former_key, gate->key, sizeof(key));
	gate->config = config;
	memcpy(gate->key, key, sizeof(key));
	explicit_bzero(key, sizeof(key));
	return 0;
}

void kdtls_gate_close(struct kdtls_gate *gate)
{
	forget_former(gate);
	kdtls_reassembly_free(gate->pool);
	explicit_bzero(gate->key, sizeof(gate->key));
}

/* For @age periods ago. The kernel gives a peer's address with all its padding zero. */
static bool make_cookie_key(const u8 *secret, const struct sockaddr *peer, socklen_t len, int age,
			    u8 key[KDTLS_DIGEST_LEN])
{
	u8 text[sizeof(u64) + sizeof(struct sockaddr_storage)];

	put_unaligned_be64(kdtls_now() / COOKIE_PERIOD_MS - age, text);
	memcpy(text + sizeof(u64), peer, len);
	return HMAC(EVP_sha256(), secret, KDTLS_DIGEST_LEN, text, sizeof(u64) + len, key, NULL);
}

static const struct sockaddr *peer_of(const struct caller *caller)
{
	return (const struct sockaddr *)&caller->origin.peer;
}

static bool has_cookie_of(const u8 *secret, const struct kdtls_fragment *hello,
			  const struct sockaddr *peer, socklen_t peer_len)
{
	const u8 *echoed = kdtls_hello_cookie(hello);
	u8 key[KDTLS_DIGEST_LEN], cookie[KDTLS_COOKIE_LEN];

	for (int age = 0; echoed && age < 2; age++) {
		if (make_cookie_key(secret, peer, peer_len, age, key) &&
		    kdtls_cookie_make(key, kdtls_hello_random(hello), cookie) &&
		    !CRYPTO_memcmp(cookie, echoed, sizeof(cookie)))
			return true;
	}
	return false;
}

static bool has_good_cookie(const struct kdtls_gate *gate, const struct caller *caller)
{
	socklen_t len = caller->origin.peer_len;

	return has_cookie_of(gate->key, &caller->hello, peer_of(caller), len) ||
	       (gate->former &&
		has_cookie_of(gate->former_key, &caller->hello, peer_of(caller), len));
}

struct kdtls_config *kdtls_gate_config_for(const struct kdtls_gate *gate, const u8 *record,
					   size_t len, const struct sockaddr *peer,
					   socklen_t peer_len)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	struct kdtls_fragment hello;
	struct kdtls_header header;

	if (gate->former && !kdtls_header_parse(&header, record, len, 0) &&
	    kdtls_fragment_parse(&hello, record + header.len, header.body_len) > 0 &&
	    has_cookie_of(gate->former_key, &hello, peer, peer_len))
		return gate->former;
	return gate->config;
}

void kdtls_gate_hand_over(struct kdtls_gate *gate, struct kdtls_session *session,
			  const struct sockaddr *peer, socklen_t peer_len)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	socklen_t len = sizeof(int);
	int proved = 0;

	kdtls_kernel_get(session->fd, DTLS_PEER_VALIDATED, &proved, &len);
	session->validated = proved;
	/* Should this session be evicted, the gate will still know its cookie. */
	make_cookie_key(gate->key, peer, peer_len, 0, session->cookie_key);
}

/* As the client will send its hello again, a refusal by the kernel is just a loss. */
static bool admit(struct kdtls_gate *gate, const struct caller *caller, u32 kind)
{
	kdtls_reassembly_forget(caller->entry->pool, &caller->origin.path);
	return !kdtls_kernel_send_on(gate->socket, &caller->origin.path, kind, caller->record,
				     caller->record_len);
}

/* The hello's record number stands in for a counter, as in RFC 6347 4.2.1. */
static void answer(const struct caller *caller, u8 type, u16 version, const u8 *content, size_t len)
{
	struct kdtls_plain plain = { type, 0, caller->seq, content, len };
	u8 record[KDTLS_CLASSIC_HEADER_LEN + KDTLS_MAX_DATAGRAM];

	kdtls_kernel_send_on(caller->entry->socket, &caller->origin.path, DTLS_HANDSHAKE_DATAGRAM,
			     record, kdtls_write_clear(&plain, version, record));
}

static void send_alert(const struct caller *caller, u8 description)
{
	u8 alert[KDTLS_ALERT_LEN] = { KDTLS_ALERT_FATAL, description };

	answer(caller, KDTLS_ALERT, DTLS_PROTOCOL_1_2, alert, sizeof(alert));
}

static void refuse(struct kdtls_gate *gate, const struct caller *caller,
		   struct kdtls_session *session)
{
	session->error.alert = session->alert_out;
	if (session->alert_out >= 0)
		send_alert(caller, session->alert_out);
	gate->report(gate->arg, peer_of(caller), caller->origin.peer_len, &session->error);
}

/* OpenSSL restores a wrong transcript from the cookie of such a client: see cookie.c. */
static bool needs_state(const struct caller *caller, bool is_1_3)
{
	return is_1_3 && kdtls_hello_has_session_id(&caller->hello);
}

/* This and those below return whether a peer was admitted. */
static bool challenge(struct kdtls_gate *gate, const struct caller *caller,
		      const struct kdtls_session *session)
{
	const struct kdtls_piece *piece = session->flight.pieces;

	if (needs_state(caller, session->version == DTLS_PROTOCOL_1_3))
		return gate->may_admit(gate->arg, peer_of(caller), session->client_random) &&
		       admit(gate, caller, DTLS_HANDSHAKE_ADMIT_UNPROVED);
	if (session->has_cookie && piece)
		answer(caller, piece->type, piece->version, piece->content, piece->len);
	return false;
}

/* The kernel would have given this hello to its handshake, had that not been evicted. */
static bool take_second_hello(struct kdtls_gate *gate, const struct caller *caller)
{
	if (!needs_state(caller, !kdtls_hello_has_cookie_1_2(&caller->hello)))
		return gate->may_admit(gate->arg, peer_of(caller), NULL) &&
		       admit(gate, caller, DTLS_HANDSHAKE_ADMIT);
	send_alert(caller, SSL_AD_INTERNAL_ERROR);
	return false;
}

static bool take_first_hello(struct kdtls_gate *gate, struct caller *caller)
{
	struct kdtls_session *session = kdtls_session_alloc(gate->config, DTLS_ROLE_SERVER, NULL,
							    NULL);
	bool admitted = false;

	if (!session)
		return false;
	session->state = KDTLS_STATE_RUNNING;
	kdtls_config_limit_versions(gate->config, session->ssl);
	make_cookie_key(gate->key, peer_of(caller), caller->origin.peer_len, 0,
			session->cookie_key);
	if (kdtls_input_record(session, caller->record, caller->record_len))
		refuse(gate, caller, session);
	else
		admitted = challenge(gate, caller, session);
	kdtls_session_free(session);
	return admitted;
}

static bool take_hello(struct kdtls_gate *gate, struct caller *caller)
{
	u8 *content = caller->record + KDTLS_CLASSIC_HEADER_LEN;
	size_t len = kdtls_fragment_write(content, &caller->hello);

	kdtls_classic_write(caller->record, KDTLS_HANDSHAKE, 0, caller->seq, len);
	put_unaligned_be16(caller->version, caller->record + 1);
	caller->record_len = KDTLS_CLASSIC_HEADER_LEN + len;

	if (has_good_cookie(gate, caller))
		return take_second_hello(gate, caller);
	if (!caller->hello.message_seq)
		return take_first_hello(gate, caller);
	/* RFC 9147 5.1. A DTLS 1.2 client is also told, so that it can start again at once. */
	send_alert(caller, kdtls_hello_has_cookie_1_2(&caller->hello) ?
				   SSL_AD_HANDSHAKE_FAILURE :
				   KDTLS_ALERT_ILLEGAL_PARAMETER);
	return false;
}

/* A peer that another gate admits turns up on that one's socket, and so does not count here. */
static bool route_hello(struct kdtls_gate *gate, struct caller *caller)
{
	struct kdtls_offer offer = { .peer = peer_of(caller), .peer_len = caller->origin.peer_len };
	char name[KDTLS_MAX_SERVER_NAME + 1];
	struct kdtls_gate *chosen;
	struct kdtls_error error;
	int alert = -1;

	if (!gate->route)
		return take_hello(gate, caller);
	if (!kdtls_hello_offer(&caller->hello, &offer, name)) {
		kdtls_fail(&error, KDTLS_ERROR_PROTOCOL, EPROTO,
			   "the client's hello is malformed; check its server name and ALPN list");
		error.alert = SSL_AD_DECODE_ERROR;
		send_alert(caller, error.alert);
		gate->report(gate->arg, offer.peer, offer.peer_len, &error);
		return false;
	}
	chosen = gate->route(gate->arg, &offer, &alert);
	if (!chosen && alert >= 0)
		send_alert(caller, alert);
	return chosen && take_hello(chosen, caller) && chosen == gate;
}

static bool refuse_long_hello(struct kdtls_gate *gate, const struct caller *caller)
{
	struct kdtls_error error;

	kdtls_fail_long_hello(&error);
	if (!caller->hello.offset)
		gate->report(gate->arg, peer_of(caller), caller->origin.peer_len, &error);
	return false;
}

/* One hello a datagram is enough for any client, and bounds what a datagram can cost. */
static bool take_datagram(struct kdtls_gate *gate, struct caller *caller, const u8 *at, size_t left)
{
	struct kdtls_fragment *hello = &caller->hello;
	struct kdtls_header header;
	u8 body[KDTLS_MAX_HELLO];

	while (!kdtls_header_parse(&header, at, left, 0) && !header.unified && !header.epoch &&
	       header.type == KDTLS_HANDSHAKE && header.seq <= HIGHEST_HELLO_NUMBER) {
		const u8 *content = at + header.len, *end = content + header.body_len;
		int len;

		caller->seq = header.seq;
		caller->version = header.version;
		for (; (len = kdtls_fragment_parse(hello, content, end - content)) > 0;
		     content += len) {
			if (hello->type != KDTLS_CLIENT_HELLO || hello->message_seq > 1 ||
			    !hello->len)
				return false;
			if (hello->message_len > KDTLS_MAX_HELLO)
				return refuse_long_hello(gate, caller);
			if (kdtls_reassemble(gate->pool, &caller->origin.path, hello, body))
				return route_hello(gate, caller);
		}
		left -= end - at;
		at = end;
	}
	return false;
}

bool kdtls_gate_run(struct kdtls_gate *gate)
{
	struct kdtls_queued *queued __restore_queue = kdtls_queue_take();
	u8 datagram[KDTLS_RECORD_SIZE];
	struct caller caller;

	caller.entry = gate;
	if (gate->former && kdtls_now() >= gate->former_until)
		forget_former(gate);
	for (int count = 0; count < DATAGRAMS_A_RUN; count++) {
		ssize_t len = kdtls_kernel_receive_hello(gate->socket, datagram, sizeof(datagram),
							 &caller.origin);

		if (len < 0)
			break;
		if (take_datagram(gate, &caller, datagram, len))
			return true;
	}
	return false;
}
