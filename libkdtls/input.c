// SPDX-License-Identifier: MIT
/* What the peer sends during a handshake. */
#include <sys/param.h>

#include "session.h"

#define LEAST_FRAGMENT_LIMIT 512

/* Whether the real ServerHello has passed, and not just a HelloRetryRequest. */
static bool hellos_are_over(const struct kdtls_session *session)
{
	return session->version == DTLS_PROTOCOL_1_2 || session->tx.handshake.cipher;
}

static bool feed(struct kdtls_session *session, const struct kdtls_plain *plain, u16 version)
{
	const struct kdtls_protection *protection = &session->private;
	struct kdtls_plain copy = *plain;
	u8 record[KDTLS_RECORD_SIZE];
	int len;

	if (plain->epoch == KDTLS_EPOCH_HANDSHAKE)
		protection = &session->rx.handshake;
	/* Numbered afresh, so that no forged number can move OpenSSL's replay window. */
	copy.seq = session->private_seq[plain->epoch]++;
	if (plain->epoch)
		len = kdtls_seal(protection, &copy, NULL, record);
	else
		len = kdtls_write_clear(&copy, version, record);
	return len > 0 && BIO_write(SSL_get_rbio(session->ssl), record, len) == len;
}

/*
 * OpenSSL 4.1.1 applies a max_fragment_length even to the second ClientHello, which
 * is sent before the client knows that it was agreed. So fragments are cut to fit.
 */
bool kdtls_input_feed(struct kdtls_session *session, struct kdtls_fragment *rest, u16 epoch,
		      u16 version)
{
	u8 content[KDTLS_MAX_DATAGRAM];
	struct kdtls_plain plain = { .type = KDTLS_HANDSHAKE, .epoch = epoch, .content = content };
	size_t size = epoch ? kdtls_record_limit(session) : LEAST_FRAGMENT_LIMIT;

	rest->message_seq -= session->message_offset;
	plain.len = kdtls_fragment_cut(content, MIN(size, sizeof(content)), rest);
	rest->message_seq += session->message_offset;
	return feed(session, &plain, version);
}

int kdtls_fail_long_hello(struct kdtls_error *err)
{
	return kdtls_fail(err, KDTLS_ERROR_PROTOCOL, EMSGSIZE,
			  "the peer's hello has over %d bytes; have it offer less",
			  KDTLS_MAX_HELLO);
}

int kdtls_input_give(struct kdtls_session *session, struct kdtls_fragment *fragment, u16 epoch,
		     u16 version)
{
	/* OpenSSL allocates the whole message at its first fragment. */
	if (!hellos_are_over(session) && fragment->message_len > KDTLS_MAX_HELLO)
		return kdtls_fail_long_hello(&session->error);
	do {
		if (!kdtls_input_feed(session, fragment, epoch, version))
			return kdtls_session_fail_memory(session);
		if (kdtls_step_openssl(session))
			return -1;
	} while (fragment->len && fragment->message_seq >= session->rx.next_message);
	return 0;
}

static int give_change_cipher_spec(struct kdtls_session *session, const struct kdtls_plain *plain,
				   u16 version)
{
	if (session->version != DTLS_PROTOCOL_1_2 || session->rx.installed || plain->len != 1)
		return 0;
	if (!feed(session, plain, version))
		return kdtls_session_fail_memory(session);
	return kdtls_step_openssl(session);
}

/* The epoch of the messages that OpenSSL now waits for. */
static u16 awaited_epoch(const struct kdtls_session *session)
{
	if (session->tx.handshake.cipher)
		return KDTLS_EPOCH_HANDSHAKE;
	return session->rx.installed ? KDTLS_EPOCH_1_2 : 0;
}

/* OpenSSL keeps a later message without its epoch, and would take plaintext for sealed. */
static bool is_wanted(const struct kdtls_session *session, const struct kdtls_fragment *fragment,
		      u16 epoch)
{
	if (session->state != KDTLS_STATE_RUNNING || epoch != awaited_epoch(session))
		return false;
	if (!hellos_are_over(session))
		return fragment->message_seq == session->rx.next_message;
	return fragment->message_seq >= session->rx.next_message &&
	       (epoch || fragment->type != KDTLS_FINISHED);
}

/* Only a listener's gate can have proved an address before the session gave out a cookie. */
static bool was_admitted_with(const struct kdtls_session *session,
			      const struct kdtls_fragment *fragment)
{
	return session->validated && !session->has_cookie && !session->rx.next_message &&
	       fragment->type == KDTLS_CLIENT_HELLO && fragment->len == fragment->message_len;
}

static int take_fragments(struct kdtls_session *session, const struct kdtls_plain *record,
			  u16 version)
{
	struct kdtls_fragment fragment;
	int len;

	for (size_t at = 0; at < record->len; at += len) {
		len = kdtls_fragment_parse(&fragment, record->content + at, record->len - at);
		if (len < 0)
			break;
		if (was_admitted_with(session, &fragment) &&
		    kdtls_cookie_catch_up(session, &fragment, record->seq, version))
			return -1;
		if (fragment.message_seq < session->answered) {
			/* Once the next flight is arriving, the peer evidently has ours. */
			if (session->answered == session->rx.next_message)
				kdtls_step_peer_repeated(session);
		} else if (is_wanted(session, &fragment, record->epoch)) {
			if (kdtls_input_give(session, &fragment, record->epoch, version))
				return -1;
		}
	}
	return 0;
}

/* The server has this client's Finished, so nothing is left to send. */
static void confirm(struct kdtls_session *session)
{
	session->state = KDTLS_STATE_FINISHING;
	kdtls_flight_clear(&session->flight);
}

/* An ACK names records as the flight numbered them, so OpenSSL sees none. */
static void take_ack(struct kdtls_session *session, const struct kdtls_plain *ack)
{
	if (ack->epoch < KDTLS_EPOCH_HANDSHAKE)
		return;
	kdtls_flight_take_ack(&session->flight, ack->content, ack->len);
	if (!kdtls_flight_acknowledged(&session->flight))
		return;
	/* RFC 9147 7.2. Who has the key of epoch 2 has the ServerHello too. */
	session->interval_ms = 0;
	if (session->state == KDTLS_STATE_CONFIRMING)
		confirm(session);
}

static int take_alert(struct kdtls_session *session, const struct kdtls_plain *alert)
{
	bool peer_has_keys = session->replay.next || session->rx.installed;
	u8 level, description;

	if (alert->len != KDTLS_ALERT_LEN || (!alert->epoch && peer_has_keys))
		return 0;
	level = alert->content[0];
	description = alert->content[1];

	/* The server has said all it had to and closed, and only its ACK was lost. */
	if (description == KDTLS_ALERT_CLOSE_NOTIFY && alert->epoch == KDTLS_EPOCH_APPLICATION &&
	    session->state == KDTLS_STATE_CONFIRMING) {
		confirm(session);
		return 0;
	}
	if (description == KDTLS_ALERT_USER_CANCELED ||
	    (level == KDTLS_ALERT_WARNING && description != KDTLS_ALERT_CLOSE_NOTIFY &&
	     session->version != DTLS_PROTOCOL_1_3))
		return 0;
	return kdtls_explain_alert(session, description);
}

static int take_plain(struct kdtls_session *session, const struct kdtls_plain *plain, u16 version)
{
	if (plain->len > DTLS_MAX_RECORD)
		return 0;
	session->heard = true;
	switch (plain->type) {
	case KDTLS_HANDSHAKE:
		return take_fragments(session, plain, version);
	case KDTLS_CHANGE_CIPHER_SPEC:
		return give_change_cipher_spec(session, plain, version);
	case KDTLS_ALERT:
		return take_alert(session, plain);
	case KDTLS_ACK:
		take_ack(session, plain);
		return 0;
	default:
		return 0;
	}
}

/*
 * OpenSSL logs the peer's handshake secret only when a record of epoch 2 arrives,
 * and it is needed to open the first one. A record that cannot be authentic does it.
 */
static int provoke_handshake_secret(struct kdtls_session *session)
{
	u8 dummy[KDTLS_UNIFIED_HEADER_LEN + 1 + KDTLS_MAX_TAG_LEN] = {};

	kdtls_unified_write(dummy, NULL, 0, KDTLS_EPOCH_HANDSHAKE, 0, 1 + KDTLS_MAX_TAG_LEN);
	if (BIO_write(SSL_get_rbio(session->ssl), dummy, sizeof(dummy)) <= 0)
		return kdtls_session_fail_memory(session);
	if (kdtls_step_openssl(session))
		return -1;
	if (session->rx.handshake.cipher)
		return 0;
	return kdtls_session_fail(session, KDTLS_ERROR_SYSTEM, ENOKEY, "%s; %s",
				  "OpenSSL withholds the peer's handshake secret",
				  "use the OpenSSL that libkdtls was released with");
}

static int count_forgery(struct kdtls_session *session)
{
	if (++session->forgeries < session->rx.handshake.cipher->forgery_limit)
		return 0;
	return kdtls_session_fail(session, KDTLS_ERROR_PROTOCOL, EBADMSG,
				  "too many forged records came in the handshake; connect again");
}

static int take_sealed(struct kdtls_session *session, const struct kdtls_header *header, u8 *record)
{
	struct kdtls_plain plain;

	if (!kdtls_cids_match(session, header, record))
		return 0;
	if (!session->rx.handshake.cipher && provoke_handshake_secret(session))
		return -1;
	if (!kdtls_open(&session->rx.handshake, header, record, session->replay.next, &plain))
		return count_forgery(session);
	if (!kdtls_replay_accept(&session->replay, plain.seq))
		return 0;
	if (plain.type == KDTLS_HANDSHAKE) {
		kdtls_ack_add(&session->received,
			      (struct kdtls_record_number){ plain.epoch, plain.seq });
		/* RFC 9147 7.2. A client goes on, as its repeats may be what lets a server send. */
		if (kdtls_is_server(session))
			session->interval_ms = 0;
	}
	/* Only who read the ServerHello has this key. */
	return kdtls_session_validate(session) ?: take_plain(session, &plain, DTLS_PROTOCOL_1_2);
}

/* The peer will send again what does not fit. */
static void hold(struct kdtls_session *session, const u8 *record, size_t len)
{
	struct kdtls_blob *slot = &session->held[session->held_count];

	if (kdtls_is_server(session) || session->held_count == KDTLS_MAX_HELD)
		return;
	slot->data = OPENSSL_memdup(record, len);
	slot->len = len;
	session->held_count += !!slot->data;
}

void kdtls_input_drop_held(struct kdtls_session *session)
{
	while (session->held_count)
		OPENSSL_free(session->held[--session->held_count].data);
}

static bool follows_hello(const struct kdtls_session *session, const struct kdtls_header *header,
			  const u8 *record)
{
	struct kdtls_fragment first;

	if (header->unified || header->type == KDTLS_CHANGE_CIPHER_SPEC)
		return true;
	return !kdtls_is_server(session) && header->type == KDTLS_HANDSHAKE &&
	       kdtls_fragment_parse(&first, record + header->len, header->body_len) > 0 &&
	       first.message_seq > session->rx.next_message;
}

static int take_record(struct kdtls_session *session, u8 *record, size_t len)
{
	struct kdtls_header header;
	struct kdtls_plain plain;

	if (kdtls_header_parse(&header, record, len, session->cids.own.len) ||
	    header.epoch > KDTLS_EPOCH_APPLICATION || header.type == KDTLS_WITH_CID)
		return 0;
	/* Epoch 2 never has the classic header, which would mean that the kernel opened it. */
	if (header.epoch == KDTLS_EPOCH_HANDSHAKE ? !header.unified : header.unified)
		return 0;
	if (!hellos_are_over(session) && follows_hello(session, &header, record)) {
		hold(session, record, len);
		return 0;
	}
	if (header.unified)
		return session->tx.handshake.cipher ? take_sealed(session, &header, record) : 0;

	plain = (struct kdtls_plain){ header.type, header.epoch, header.seq, record + header.len,
				      header.body_len };
	return take_plain(session, &plain, header.version);
}

int kdtls_input_record(struct kdtls_session *session, u8 *record, size_t len)
{
	if (take_record(session, record, len))
		return -1;
	if (!hellos_are_over(session))
		return 0;
	for (unsigned int i = 0; i < session->held_count; i++) {
		if (take_record(session, session->held[i].data, session->held[i].len))
			return -1;
	}
	kdtls_input_drop_held(session);
	return 0;
}
