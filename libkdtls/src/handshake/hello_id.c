// SPDX-License-Identifier: MIT
#include <openssl/rand.h>

#include "handshake/fail.h"
#include "handshake/hello_id.h"
#include "handshake/ssl_ctx.h"
#include "wire/key_block.h"

/*
 * OpenSSL sends an ID only for a session that it hopes to resume. A server that resumed this one
 * would need no key. So it has no ID context, for which OpenSSL refuses such a ServerHello, and a
 * master secret that nobody knows.
 */
static int offer_dummy_session(SSL *ssl, const void *id, size_t len, struct kdtls_error *err)
{
	SSL_SESSION *dummy = SSL_SESSION_new();
	u8 master[KDTLS_MASTER_LEN];
	int failed = 0;

	if (RAND_priv_bytes(master, sizeof(master)) != 1)
		failed = kdtls_error_rng(err);
	else if (!dummy || !SSL_SESSION_set1_master_key(dummy, master, sizeof(master)) ||
		 !SSL_SESSION_set_protocol_version(dummy, DTLS_PROTOCOL_1_2) ||
		 !SSL_SESSION_set1_id(dummy, id, len) || !SSL_set_session(ssl, dummy))
		failed = kdtls_error_nomem(err);
	explicit_bzero(master, sizeof(master));
	SSL_SESSION_free(dummy);
	return failed;
}

int kdtls_session_set_hello_id(struct kdtls_session *session, const void *id, size_t len,
			       struct kdtls_error *err)
{
	struct kdtls_saved_error *app_errors __restore_errors = kdtls_errors_save();

	if (!session || kdtls_session_is_server(session) || session->state != KDTLS_STATE_NEW)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "only a client can set a session ID, before its first step");
	if (!id || !len || len > KDTLS_MAX_SESSION_ID)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "a session ID needs 1 to %d bytes", KDTLS_MAX_SESSION_ID);
	if (kdtls_config_offers_version(session->config, DTLS_PROTOCOL_1_3))
		return kdtls_error_set(
			err, KDTLS_ERROR_USAGE, EINVAL,
			"only DTLS 1.2 has a session ID; set KDTLS_PROTOCOL to DTLS_PROTOCOL_1_2");
	if (session->ticket_given)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL, KDTLS_ID_OR_TICKET);
	if (offer_dummy_session(session->ssl, id, len, err))
		return -1;
	memmove(session->hello_id, id, len);
	session->hello_id_len = len;
	return 0;
}

/*
 * The last hello that OpenSSL reads is in the transcript, so its ID counts. DTLS 1.3 looks a key up
 * at the first hello already, and the ID must then stay the same: RFC 8446 4.1.2.
 */
void kdtls_hello_id_read(struct kdtls_session *session, const struct kdtls_fragment *hello)
{
	u8 id[KDTLS_MAX_SESSION_ID];
	size_t len = kdtls_client_hello_session_id(hello, id);

	if (!session->last_psk) {
		memcpy(session->hello_id, id, len);
		session->hello_id_len = len;
	} else if (len != session->hello_id_len || memcmp(id, session->hello_id, len)) {
		session->alert_out = SSL_AD_ILLEGAL_PARAMETER;
		kdtls_session_fail(
			session, KDTLS_ERROR_PROTOCOL, EPROTO,
			"the client changed its session ID between its hellos; it must repeat it");
	}
}

const void *kdtls_session_hello_id(const struct kdtls_session *session, size_t *len)
{
	bool exists = session && session->hello_id_len &&
		      (session->call || session->state == KDTLS_STATE_ESTABLISHED);

	if (len)
		*len = exists ? session->hello_id_len : 0;
	return exists ? session->hello_id : NULL;
}
