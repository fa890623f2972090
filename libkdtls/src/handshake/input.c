// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "handshake/cid.h"
#include "handshake/cookie.h"
#include "handshake/explain.h"
#include "handshake/fail.h"
#include "handshake/input.h"
#include "handshake/output.h"
#include "handshake/retransmit.h"
#include "handshake/step.h"

#define MIN_FRAGMENT_LIMIT 512

/* Whether the real ServerHello, not a HelloRetryRequest, was sent or received. */
static bool server_hello_done(const struct kdtls_session *session)
{
	return session->version == DTLS_PROTOCOL_1_2 || session->tx.handshake.cipher;
}

static bool write_to_openssl(struct kdtls_session *session, const struct kdtls_plaintext *plain,
			     u16 version)
{
	const struct kdtls_traffic_keys *traffic = &session->ssl_rx_keys;
	struct kdtls_plaintext copy = *plain;
	u8 record[KDTLS_MAX_DATAGRAM + KDTLS_RECORD_OVERHEAD];
	int len;

	if (plain->epoch == KDTLS_EPOCH_HANDSHAKE)
		traffic = &session->rx.handshake;
	/* Renumbered, so that a forged sequence number cannot move OpenSSL's replay window. */
	copy.seq = session->ssl_rx_seq[plain->epoch]++;
	if (plain->epoch)
		len = kdtls_hs_encrypt(traffic, &copy, NULL, record);
	else
		len = kdtls_plaintext_write(&copy, version, record);
	return len > 0 && BIO_write(SSL_get_rbio(session->ssl), record, len) == len;
}

/*
 * OpenSSL 4.1.1 applies max_fragment_length even to the second ClientHello, which is sent before
 * the client knows that it was accepted. So fragments are split to fit.
 */
bool kdtls_input_write_fragment(struct kdtls_session *session, struct kdtls_fragment *rest,
				u16 epoch, u16 version)
{
	u8 content[KDTLS_MAX_DATAGRAM];
	struct kdtls_plaintext plain = { .type = KDTLS_HANDSHAKE,
					 .epoch = epoch,
					 .content = content };
	size_t size = epoch ? kdtls_record_limit(session) : MIN_FRAGMENT_LIMIT;

	rest->message_seq -= session->message_offset;
	plain.len = kdtls_fragment_split(content, MIN(size, sizeof(content)), rest);
	rest->message_seq += session->message_offset;
	return write_to_openssl(session, &plain, version);
}

int kdtls_error_long_hello(struct kdtls_error *err)
{
	return kdtls_error_set(err, KDTLS_ERROR_PROTOCOL, EMSGSIZE,
			       "the peer's hello has over %d bytes; have it offer less",
			       KDTLS_MAX_HELLO);
}

int kdtls_input_process_fragment(struct kdtls_session *session, struct kdtls_fragment *fragment,
				 u16 epoch, u16 version)
{
	/* OpenSSL allocates the whole message at its first fragment. */
	if (!server_hello_done(session) && fragment->message_len > KDTLS_MAX_HELLO)
		return kdtls_error_long_hello(&session->error);
	do {
		if (!kdtls_input_write_fragment(session, fragment, epoch, version))
			return kdtls_session_fail_nomem(session);
		if (kdtls_step_openssl(session))
			return -1;
	} while (fragment->len && fragment->message_seq >= session->rx.next_message);
	return 0;
}

static int process_ccs(struct kdtls_session *session, const struct kdtls_plaintext *plain,
		       u16 version)
{
	if (session->version != DTLS_PROTOCOL_1_2 || session->rx.installed || plain->len != 1)
		return 0;
	if (!write_to_openssl(session, plain, version))
		return kdtls_session_fail_nomem(session);
	return kdtls_step_openssl(session);
}

/* The epoch of the messages that OpenSSL now waits for. */
static u16 expected_epoch(const struct kdtls_session *session)
{
	if (session->tx.handshake.cipher)
		return KDTLS_EPOCH_HANDSHAKE;
	return session->rx.installed ? KDTLS_EPOCH_1_2 : 0;
}

/*
 * OpenSSL buffers a future message without its epoch, and would later treat a plaintext one as
 * if it had been encrypted.
 */
static bool is_expected(const struct kdtls_session *session, const struct kdtls_fragment *fragment,
			u16 epoch)
{
	if (session->state != KDTLS_STATE_RUNNING || epoch != expected_epoch(session))
		return false;
	if (!server_hello_done(session))
		return fragment->message_seq == session->rx.next_message;
	return fragment->message_seq >= session->rx.next_message &&
	       (epoch || fragment->type != KDTLS_FINISHED);
}

/* If the address is validated before this session issued a cookie, the listener did it. */
static bool is_admitted_hello(const struct kdtls_session *session,
			      const struct kdtls_fragment *fragment)
{
	return session->validated && !session->has_cookie && !session->rx.next_message &&
	       fragment->type == KDTLS_CLIENT_HELLO && fragment->len == fragment->message_len;
}

static int process_fragments(struct kdtls_session *session, const struct kdtls_plaintext *record,
			     u16 version)
{
	struct kdtls_fragment fragment;
	int len;

	for (size_t at = 0; at < record->len; at += len) {
		len = kdtls_fragment_parse(&fragment, record->content + at, record->len - at);
		if (len < 0)
			break;
		if (is_admitted_hello(session, &fragment) &&
		    kdtls_cookie_restore_state(session, &fragment, record->seq, version))
			return -1;
		if (fragment.message_seq < session->answered_seq) {
			/* Once the next flight is arriving, the peer evidently has ours. */
			if (session->answered_seq == session->rx.next_message &&
			    kdtls_retransmit_on_repeat(session, record))
				return -1;
		} else if (is_expected(session, &fragment, record->epoch)) {
			kdtls_retransmit_on_answer(session, record, &fragment);
			if (kdtls_input_process_fragment(session, &fragment, record->epoch,
							 version))
				return -1;
		}
	}
	return 0;
}

/* The server has this client's Finished, so nothing is left to send. */
static void finished_acked(struct kdtls_session *session)
{
	session->state = KDTLS_STATE_FINISHING;
	kdtls_hs_flight_clear(&session->flight);
}

/* An ACK has the flight's sequence numbers, not OpenSSL's, so OpenSSL never sees one. */
static int process_ack(struct kdtls_session *session, const struct kdtls_plaintext *ack)
{
	if (ack->epoch < KDTLS_EPOCH_HANDSHAKE)
		return 0;
	if (kdtls_hs_flight_process_ack(&session->flight, ack->content, ack->len))
		kdtls_retransmit_on_progress(session);
	if (!kdtls_hs_flight_acked(&session->flight))
		return session->flight.encrypted_count ? kdtls_retransmit_on_repeat(session, ack) :
							 0;
	/* RFC 9147 7.2. A peer with the epoch 2 key has also received the ServerHello. */
	session->timer.timeout_ms = 0;
	if (session->state == KDTLS_STATE_AWAITING_ACK)
		finished_acked(session);
	return 0;
}

static int process_alert(struct kdtls_session *session, const struct kdtls_plaintext *alert)
{
	bool peer_has_keys = session->replay.next || session->rx.installed;
	u8 level, description;

	if (alert->len != KDTLS_ALERT_LEN || (!alert->epoch && peer_has_keys))
		return 0;
	level = alert->content[0];
	description = alert->content[1];

	/* The server completed the handshake and has closed. Only its ACK was lost. */
	if (description == KDTLS_ALERT_CLOSE_NOTIFY && alert->epoch == KDTLS_EPOCH_APPLICATION &&
	    session->state == KDTLS_STATE_AWAITING_ACK) {
		finished_acked(session);
		return 0;
	}
	if (description == KDTLS_ALERT_USER_CANCELED ||
	    (level == KDTLS_ALERT_WARNING && description != KDTLS_ALERT_CLOSE_NOTIFY &&
	     session->version != DTLS_PROTOCOL_1_3))
		return 0;
	return kdtls_explain_alert(session, description);
}

static int process_plaintext(struct kdtls_session *session, const struct kdtls_plaintext *plain,
			     u16 version)
{
	if (plain->len > DTLS_MAX_RECORD)
		return 0;
	session->peer_responded = true;
	switch (plain->type) {
	case KDTLS_HANDSHAKE:
		return process_fragments(session, plain, version);
	case KDTLS_CHANGE_CIPHER_SPEC:
		return process_ccs(session, plain, version);
	case KDTLS_ALERT:
		return process_alert(session, plain);
	case KDTLS_ACK:
		return process_ack(session, plain);
	default:
		return 0;
	}
}

/*
 * OpenSSL logs the peer's handshake secret only when an epoch 2 record arrives, but we need the
 * secret to decrypt the first one. A dummy record, which cannot authenticate, triggers the log.
 */
static int trigger_handshake_secret(struct kdtls_session *session)
{
	u8 dummy[KDTLS_UNIFIED_HEADER_LEN + 1 + KDTLS_MAX_TAG_LEN] = {};

	kdtls_unified_write(dummy, NULL, 0, KDTLS_EPOCH_HANDSHAKE, 0, 1 + KDTLS_MAX_TAG_LEN);
	if (BIO_write(SSL_get_rbio(session->ssl), dummy, sizeof(dummy)) <= 0)
		return kdtls_session_fail_nomem(session);
	if (kdtls_step_openssl(session))
		return -1;
	if (session->rx.handshake.cipher)
		return 0;
	return kdtls_session_fail(
		session, KDTLS_ERROR_SYSTEM, ENOKEY,
		"OpenSSL withholds the peer's handshake secret; use the OpenSSL that libkdtls was released with");
}

static int count_forgery(struct kdtls_session *session)
{
	if (++session->forgeries < session->rx.handshake.cipher->forgery_limit)
		return 0;
	return kdtls_session_fail(session, KDTLS_ERROR_PROTOCOL, EBADMSG,
				  "too many forged records came in the handshake; connect again");
}

static int process_encrypted(struct kdtls_session *session, const struct kdtls_header *header,
			     u8 *record)
{
	struct kdtls_plaintext plain;

	if (!kdtls_hs_cid_matches(session, header, record))
		return 0;
	if (!session->rx.handshake.cipher && trigger_handshake_secret(session))
		return -1;
	if (!kdtls_hs_decrypt(&session->rx.handshake, header, record, session->replay.next, &plain))
		return count_forgery(session);
	if (!kdtls_replay_accept(&session->replay, plain.seq))
		return 0;
	if (plain.type == KDTLS_HANDSHAKE) {
		kdtls_ack_add(&session->received,
			      (struct kdtls_record_number){ plain.epoch, plain.seq });
		/*
		 * RFC 9147 7.2. A client keeps retransmitting, since the server may need those
		 * bytes to stay within its amplification limit.
		 */
		if (kdtls_session_is_server(session))
			session->timer.timeout_ms = 0;
	}
	/* Only a peer that received the ServerHello has this key, so its address is valid. */
	return kdtls_session_validate_address(session) ?:
		       process_plaintext(session, &plain, DTLS_PROTOCOL_1_2);
}

/* A record that does not fit is dropped, and the peer retransmits it. */
static void buffer_record(struct kdtls_session *session, const u8 *record, size_t len)
{
	struct kdtls_blob *slot = &session->buffered[session->buffered_count];

	if (kdtls_session_is_server(session) || session->buffered_count == KDTLS_MAX_BUFFERED)
		return;
	slot->data = OPENSSL_memdup(record, len);
	slot->len = len;
	session->buffered_count += !!slot->data;
}

void kdtls_input_drop_buffered(struct kdtls_session *session)
{
	while (session->buffered_count)
		OPENSSL_free(session->buffered[--session->buffered_count].data);
}

static bool follows_hello(const struct kdtls_session *session, const struct kdtls_header *header,
			  const u8 *record)
{
	struct kdtls_fragment first;

	if (header->unified || header->type == KDTLS_CHANGE_CIPHER_SPEC)
		return true;
	return !kdtls_session_is_server(session) && header->type == KDTLS_HANDSHAKE &&
	       kdtls_fragment_parse(&first, record + header->len, header->body_len) > 0 &&
	       first.message_seq > session->rx.next_message;
}

static int process_record(struct kdtls_session *session, u8 *record, size_t len)
{
	struct kdtls_header header;
	struct kdtls_plaintext plain;

	if (kdtls_header_parse(&header, record, len, session->cids.own.len) ||
	    header.epoch > KDTLS_EPOCH_APPLICATION || header.type == KDTLS_WITH_CID)
		return 0;
	/* Only epoch 2 has the unified header. Records that the kernel decrypted do not. */
	if (header.epoch == KDTLS_EPOCH_HANDSHAKE ? !header.unified : header.unified)
		return 0;
	if (!server_hello_done(session) && follows_hello(session, &header, record)) {
		buffer_record(session, record, len);
		return 0;
	}
	if (header.unified)
		return session->tx.handshake.cipher ? process_encrypted(session, &header, record) :
						      0;

	plain = (struct kdtls_plaintext){ header.type, header.epoch, header.seq,
					  record + header.len, header.body_len };
	return process_plaintext(session, &plain, header.version);
}

int kdtls_input_record(struct kdtls_session *session, u8 *record, size_t len)
{
	if (process_record(session, record, len))
		return -1;
	if (!server_hello_done(session))
		return 0;
	for (unsigned int i = 0; i < session->buffered_count; i++) {
		if (process_record(session, session->buffered[i].data, session->buffered[i].len))
			return -1;
	}
	kdtls_input_drop_buffered(session);
	return 0;
}
