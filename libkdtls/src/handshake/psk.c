// SPDX-License-Identifier: MIT
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "config/psk.h"
#include "handshake/conninfo.h"
#include "handshake/fail.h"
#include "handshake/hooks.h"
#include "handshake/psk.h"

static bool make_mac(struct kdtls_psk_digest *digest, const u8 *key, size_t len)
{
	return HMAC(EVP_sha256(), digest->key, sizeof(digest->key), key, len, digest->mac, NULL);
}

static bool make_digest(struct kdtls_psk_digest *digest, const u8 *key, size_t len)
{
	return RAND_bytes(digest->key, sizeof(digest->key)) == 1 && make_mac(digest, key, len);
}

/* A client uses only the key that it offers. */
static const struct kdtls_psk *find_added(const struct kdtls_session *session, const char *identity)
{
	const struct kdtls_psk *psk = kdtls_psks_find(session->config, identity);

	return kdtls_session_is_server(session) || psk == session->config->first_psk ? psk : NULL;
}

static int ask_lookup(struct kdtls_session *session, const struct kdtls_hook_call *call)
{
	const struct kdtls_config *config = session->config;
	size_t len = config->psk_lookup(config->psk_lookup_arg, session, call->arg, call->out,
					call->size);

	return len > call->size ? 0 : len;
}

/* This and the next fill @key, which has KDTLS_PSK_MAX bytes, and return its length or 0. */
static size_t find_key(struct kdtls_session *session, const char *identity, u8 *key)
{
	struct kdtls_hook_call call = { .name = "the PSK lookup",
					.ask = ask_lookup,
					.arg = identity,
					.out = key,
					.size = KDTLS_PSK_MAX };
	const struct kdtls_psk *psk = find_added(session, identity);
	size_t len = 0;

	if (psk) {
		len = psk->len;
		memcpy(key, psk->bytes, len);
	} else if (session->config->psk_lookup && kdtls_session_is_server(session)) {
		len = kdtls_hooks_call(session, &call);
	}
	return kdtls_psk_check_len(len) ? 0 : len;
}

static bool look_up_anew(struct kdtls_session *session, const char *identity)
{
	bool asks = session->config->psk_lookup && !find_added(session, identity);
	struct kdtls_psk_entry *last = session->last_psk ?: OPENSSL_malloc(sizeof(*last));

	if (!last)
		return false;
	session->last_psk = last;
	snprintf(last->identity, sizeof(last->identity), "%s", identity);
	if (asks)
		kdtls_hs_conninfo_set_early_sni(session);
	last->key_len = find_key(session, identity, last->key);
	/* The application may give another key when it is next asked. */
	return !asks || !last->key_len ||
	       make_digest(&session->looked_up_psk, last->key, last->key_len);
}

/* A lookup may be slow, so a second hello gets the first one's answer. */
static size_t look_up(struct kdtls_session *session, const char *identity, u8 *key)
{
	if ((!session->last_psk || strcmp(session->last_psk->identity, identity)) &&
	    !look_up_anew(session, identity)) {
		kdtls_session_fail_nomem(session);
		return 0;
	}
	session->psk_unknown = !session->last_psk->key_len;
	memcpy(key, session->last_psk->key, session->last_psk->key_len);
	return session->last_psk->key_len;
}

bool kdtls_psk_get_digest(const struct kdtls_session *session, struct kdtls_psk_digest *digest)
{
	const struct kdtls_psk *psk = find_added(session, kdtls_psk_identity(session));

	*digest = session->looked_up_psk;
	return !psk || make_digest(digest, psk->bytes, psk->len);
}

int kdtls_psk_check_digest(struct kdtls_session *session, const char *identity,
			   const struct kdtls_psk_digest *digest)
{
	struct kdtls_psk_digest current = *digest;
	char shown[KDTLS_IDENTITY_SIZE];
	u8 key[KDTLS_PSK_MAX];
	size_t len = find_key(session, identity, key);
	bool made = make_mac(&current, key, len);

	explicit_bzero(key, sizeof(key));
	if (!made)
		return kdtls_session_fail_nomem(session);
	if (len && !CRYPTO_memcmp(current.mac, digest->mac, sizeof(current.mac)))
		return 0;
	return kdtls_session_fail(session, KDTLS_ERROR_VERIFY, EKEYREJECTED,
				  "the pre-shared key of %.200s %s; give both ends the same one",
				  kdtls_identity_show(identity, shown),
				  len ? "has changed" : "is no longer in use");
}

/*
 * OpenSSL may ignore a key that it asked for, and use a ticket instead. So the identity is
 * stored in the SSL_SESSION, and counts only if that session is used.
 */
static bool store_identity(SSL_SESSION *ssl_session, const char *identity)
{
	return SSL_SESSION_set1_ticket_appdata(ssl_session, identity, strlen(identity) + 1);
}

static SSL_SESSION *make_psk_session(SSL *ssl, const char *identity, const u8 *key, size_t len)
{
	const struct kdtls_cipher_suite *suite = kdtls_session_of(ssl)->config->psk_suite;
	struct stack_st_SSL_CIPHER *ciphers = SSL_get_ciphers(ssl);
	SSL_SESSION *psk_session = SSL_SESSION_new();

	for (int i = 0; psk_session && i < sk_SSL_CIPHER_num(ciphers); i++) {
		const SSL_CIPHER *cipher = sk_SSL_CIPHER_value(ciphers, i);

		if (kdtls_suite_of(cipher) == suite &&
		    SSL_SESSION_set_cipher(psk_session, cipher) &&
		    SSL_SESSION_set1_master_key(psk_session, key, len) &&
		    SSL_SESSION_set_protocol_version(psk_session, DTLS_PROTOCOL_1_3) &&
		    SSL_SESSION_set1_id_context(psk_session, kdtls_session_of(ssl)->policy_digest,
						KDTLS_DIGEST_LEN) &&
		    store_identity(psk_session, identity))
			return psk_session;
	}
	SSL_SESSION_free(psk_session);
	return NULL;
}

const char *kdtls_psk_identity(const struct kdtls_session *session)
{
	SSL_SESSION *ssl_session = SSL_get_session(session->ssl);
	void *identity;
	size_t len;

	/* With a certificate, the same place holds a struct kdtls_chain_info. */
	if (!ssl_session || SSL_SESSION_get0_peer(ssl_session))
		return NULL;
	SSL_SESSION_get0_ticket_appdata(ssl_session, &identity, &len);
	return len && !((char *)identity)[len - 1] ? identity : NULL;
}

static int find_1_3(SSL *ssl, const unsigned char *bytes, size_t bytes_len, SSL_SESSION **found)
{
	struct kdtls_session *session = kdtls_session_of(ssl);
	char identity[KDTLS_IDENTITY_SIZE];
	u8 key[KDTLS_PSK_MAX];
	size_t len;

	*found = NULL;
	if (bytes_len > KDTLS_IDENTITY_MAX)
		return 1;
	kdtls_identity_encode(bytes, bytes_len, identity);
	len = look_up(session, identity, key);
	/* OpenSSL does not free the result of a callback that fails. */
	if (len && !session->error.kind)
		*found = make_psk_session(ssl, identity, key, len);
	explicit_bzero(key, sizeof(key));
	return !session->error.kind && (!len || *found);
}

static bool is_psk_suite(const SSL *ssl)
{
	const struct kdtls_cipher_suite *suite = kdtls_suite_of(SSL_get_pending_cipher(ssl));

	return suite && suite->kind == KDTLS_SUITE_PSK;
}

/* OpenSSL truncates a DTLS 1.2 identity at a zero byte, so it is parsed here: RFC 4279 2. */
void kdtls_psk_parse_key_exchange(struct kdtls_session *session,
				  const struct kdtls_fragment *message)
{
	char identity[KDTLS_IDENTITY_SIZE];
	size_t len;

	if (!is_psk_suite(session->ssl) || message->len < sizeof(u16))
		return;
	len = get_unaligned_be16(message->body);
	if (len > KDTLS_IDENTITY_MAX || len > message->len - sizeof(u16))
		return;
	kdtls_identity_encode(message->body + sizeof(u16), len, identity);
	if (!store_identity(SSL_get_session(session->ssl), identity))
		kdtls_session_fail_nomem(session);
}

static unsigned int find_1_2(SSL *ssl, const char *truncated_identity, unsigned char *key,
			     unsigned int size)
{
	struct kdtls_session *session = kdtls_session_of(ssl);
	const char *identity;

	/* OpenSSL also asks here about what find_1_3() did not know. */
	if (SSL_version(ssl) != DTLS_PROTOCOL_1_2 || size < KDTLS_PSK_MAX)
		return 0;
	identity = kdtls_psk_identity(session);
	session->psk_unknown = !identity;
	return identity ? look_up(session, identity, key) : 0;
}

static int offer_1_3(SSL *ssl, const EVP_MD *hash, const unsigned char **identity,
		     size_t *identity_len, SSL_SESSION **offered)
{
	const struct kdtls_config *config = kdtls_session_of(ssl)->config;
	const struct kdtls_psk *psk = config->first_psk;

	*identity = config->offered_identity.bytes;
	*identity_len = config->offered_identity.len;
	*offered = make_psk_session(ssl, psk->identity, psk->bytes, psk->len);
	return !!*offered;
}

static unsigned int offer_1_2(SSL *ssl, const char *hint, char *identity,
			      unsigned int identity_size, unsigned char *key, unsigned int size)
{
	struct kdtls_session *session = kdtls_session_of(ssl);
	const struct kdtls_raw_identity *raw = &session->config->offered_identity;
	const struct kdtls_psk *psk = session->config->first_psk;

	if (memchr(raw->bytes, '\0', raw->len)) {
		kdtls_session_fail(
			session, KDTLS_ERROR_PROTOCOL, EPROTONOSUPPORT,
			"a client cannot send a PSK identity with a zero byte in DTLS 1.2; use DTLS 1.3, or another identity");
		return 0;
	}
	if (raw->len >= identity_size || psk->len > size)
		return 0;
	memcpy(identity, raw->bytes, raw->len);
	identity[raw->len] = '\0';
	memcpy(key, psk->bytes, psk->len);
	return psk->len;
}

/* Resumption would admit a client after its pre-shared key was revoked. */
static int forbid_resumption(SSL *ssl, int is_forward_secure)
{
	return is_psk_suite(ssl);
}

void kdtls_psk_setup(struct kdtls_config *config)
{
	if (!kdtls_config_has_psk(config))
		return;
	SSL_CTX_set_not_resumable_session_callback(config->ctx, forbid_resumption);
	SSL_CTX_set_psk_server_callback(config->ctx, find_1_2);
	if (config->psk_suite)
		SSL_CTX_set_psk_find_session_callback(config->ctx, find_1_3);
	if (!config->first_psk)
		return;
	kdtls_identity_decode(config->first_psk->identity, &config->offered_identity);
	SSL_CTX_set_psk_client_callback(config->ctx, offer_1_2);
	if (config->psk_suite)
		SSL_CTX_set_psk_use_session_callback(config->ctx, offer_1_3);
}
