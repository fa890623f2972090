// SPDX-License-Identifier: MIT
/*
 * Epoch 0 is taken from OpenSSL's records, and all else from the message callback, which has the
 * plaintext. The callback could serve for both, but in early 3.0 releases it garbles a message
 * that OpenSSL has fragmented.
 */
#include "handshake/fail.h"
#include "handshake/hello_id.h"
#include "handshake/output.h"
#include "handshake/psk.h"
#include "handshake/raw_key.h"
#include "handshake/ticket_keys.h"
#include "util/clock.h"

size_t kdtls_record_limit(const struct kdtls_session *session)
{
	SSL_SESSION *ssl_session = SSL_get_session(session->ssl);
	u8 code = ssl_session ? SSL_SESSION_get_max_fragment_length(ssl_session) : 0;

	if (code < TLSEXT_max_fragment_length_512 || code > TLSEXT_max_fragment_length_4096)
		return DTLS_MAX_RECORD;
	/* OpenSSL 4.1 counts the type byte of DTLS 1.3 as content. */
	return (256U << code) - (SSL_version(session->ssl) == DTLS_PROTOCOL_1_3);
}

static bool add_ticket(struct kdtls_session *session, const struct kdtls_fragment *message)
{
	struct kdtls_plaintext ticket = { KDTLS_HANDSHAKE, KDTLS_EPOCH_APPLICATION, 0,
					  message->body, message->len };

	/* Resumption would admit a client after its pre-shared key was revoked. */
	if (kdtls_psk_identity(session))
		return true;
	/* The kernel fragments tickets by the path MTU, and would never get this one through. */
	if (session->path_is_narrow &&
	    KDTLS_RECORD_OVERHEAD + KDTLS_FRAGMENT_HEADER_LEN + message->len >
		    session->flight.datagram_size)
		return true;
	return kdtls_hs_flight_add(&session->flight, &ticket, DTLS_PROTOCOL_1_2);
}

static bool add_if_encrypted(struct kdtls_session *session, const struct kdtls_fragment *message)
{
	/* The hellos come before this key. SSL_version() still says 1.3 during a 1.2 cookie. */
	bool is_1_3 = session->tx.handshake.cipher;

	/* The kernel numbers the tickets itself, starting after Finished. */
	if (is_1_3 && message->type == KDTLS_NEW_SESSION_TICKET)
		return add_ticket(session, message);
	session->tx.next_message = message->message_seq + 1;
	session->finished_written |= message->type == KDTLS_FINISHED;
	if (!is_1_3 && message->type != KDTLS_FINISHED)
		return true;
	return kdtls_hs_flight_add_message(&session->flight, message,
					   is_1_3 ? KDTLS_EPOCH_HANDSHAKE : KDTLS_EPOCH_1_2,
					   DTLS_PROTOCOL_1_2);
}

/*
 * The configuration and any pre-shared key are chosen by the first hello's name and protocols,
 * but OpenSSL reports those of the last. So neither may change: RFC 8446 4.1.2.
 */
static void check_same_offer(struct kdtls_session *session, const struct kdtls_fragment *hello)
{
	char name[KDTLS_MAX_SERVER_NAME + 1];
	struct kdtls_offer offer = {};
	/* The first byte tells a malformed offer from the part of it that could be read. */
	u8 digest[KDTLS_DIGEST_LEN] = { kdtls_client_hello_offer(hello, &offer, name) };

	if (kdtls_digest_add(digest, offer.server_name ?: "", offer.alpn, offer.alpn_len, NULL)) {
		kdtls_session_fail_nomem(session);
	} else if (!session->has_offer) {
		memcpy(session->offer_digest, digest, sizeof(digest));
		session->has_offer = true;
	} else if (memcmp(session->offer_digest, digest, sizeof(digest))) {
		session->alert_out = SSL_AD_ILLEGAL_PARAMETER;
		kdtls_session_fail(
			session, KDTLS_ERROR_PROTOCOL, EPROTO,
			"the client changed its server name or ALPN list between its hellos; it must repeat them");
	}
}

static void read_client_hello(struct kdtls_session *session, const struct kdtls_fragment *hello)
{
	kdtls_raw_key_read_hello(session, hello);
	kdtls_hello_id_read(session, hello);
	/* A session without a socket reads only one hello. */
	if (session->fd >= 0)
		check_same_offer(session, hello);
}

void kdtls_output_message_cb(int written, int version, int type, const void *content, size_t len,
			     SSL *ssl, void *arg)
{
	struct kdtls_session *session = kdtls_session_of(ssl);
	struct kdtls_fragment message;
	const u8 *bytes = content;

	/* The verify hook may have chosen the alert already. */
	if (written && type == KDTLS_ALERT && len == KDTLS_ALERT_LEN &&
	    bytes[0] == KDTLS_ALERT_FATAL && session->alert_out < 0)
		session->alert_out = bytes[1];
	if (type != KDTLS_HANDSHAKE || kdtls_fragment_parse(&message, bytes, len) < 0)
		return;
	message.message_seq += session->message_offset;
	/* OpenSSL reads no further in a DTLS 1.2 hello that lacks its cookie. */
	if (message.type == KDTLS_CLIENT_HELLO && kdtls_client_hello_random(&message))
		memcpy(session->client_random, kdtls_client_hello_random(&message),
		       KDTLS_RANDOM_LEN);
	if (message.type == KDTLS_CLIENT_HELLO && !written)
		read_client_hello(session, &message);
	session->hello_seen |= message.type == SSL3_MT_SERVER_HELLO;
	if (message.type == SSL3_MT_CLIENT_KEY_EXCHANGE)
		kdtls_psk_parse_key_exchange(session, &message);
	if (message.type == KDTLS_FINISHED)
		session->resumable_until = kdtls_resumption_expiry(SSL_get_session(ssl));
	if (!written) {
		session->rx.next_message = message.message_seq + 1;
		session->progress_at = kdtls_now_ms();
	} else if (session->state == KDTLS_STATE_RUNNING && !add_if_encrypted(session, &message)) {
		kdtls_session_fail_nomem(session);
	}
}

static bool add_plain_record(struct kdtls_session *session, const struct kdtls_header *header,
			     const u8 *content)
{
	struct kdtls_plaintext plain = { header->type, 0, 0, content, header->body_len };
	struct kdtls_fragment fragment;

	if (header->type == KDTLS_CHANGE_CIPHER_SPEC)
		return kdtls_hs_flight_add(&session->flight, &plain, header->version);
	if (header->type != KDTLS_HANDSHAKE ||
	    kdtls_fragment_parse(&fragment, content, header->body_len) < 0)
		return true;
	fragment.message_seq += session->message_offset;
	return kdtls_hs_flight_add_message(&session->flight, &fragment, 0, header->version);
}

int kdtls_output_collect(struct kdtls_session *session)
{
	BIO *out = SSL_get_wbio(session->ssl);
	struct kdtls_header header;
	bool added = true;
	u8 *record;
	size_t left = BIO_get_mem_data(out, &record);

	while (added && !kdtls_header_parse(&header, record, left, 0)) {
		if (!header.unified && !header.epoch)
			added = add_plain_record(session, &header, record + header.len);
		record += header.len + header.body_len;
		left -= header.len + header.body_len;
	}
	BIO_reset(out);
	return added ? 0 : kdtls_session_fail_nomem(session);
}
