// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include <openssl/core_names.h>
#include <openssl/rand.h>

#include "config/ticket_file.h"
#include "handshake/chain_info.h"
#include "handshake/ticket_keys.h"
#include "util/clock.h"

#define DAY_SECONDS 86400L
#define SERVER_LIFETIME_S 7200L
/* RFC 8446 4.6.1. The server usually ends it sooner. */
#define CLIENT_LIFETIME_S (7 * DAY_SECONDS)
#define KEY_NAME_LEN 16

/* A timeout cannot be 0, so a session that has already expired is backdated instead. */
static void set_expiry(SSL_SESSION *ssl_session, int64_t end)
{
	if (SSL_SESSION_get_time(ssl_session) >= end)
		SSL_SESSION_set_time(ssl_session, end - 1);
	SSL_SESSION_set_timeout(ssl_session, end - SSL_SESSION_get_time(ssl_session));
}

void kdtls_resumption_set_expiry(struct kdtls_session *session)
{
	SSL_SESSION *ssl_session = SSL_get_session(session->ssl);
	int64_t end = (int64_t)SSL_SESSION_get_time(ssl_session) +
		      (kdtls_session_is_server(session) ? SERVER_LIFETIME_S : CLIENT_LIFETIME_S);
	int64_t expiry = kdtls_chain_info_get(ssl_session).expiry;

	set_expiry(ssl_session, MIN(end, expiry ?: end));
}

int64_t kdtls_resumption_expiry(const SSL_SESSION *ssl_session)
{
	return (int64_t)SSL_SESSION_get_time(ssl_session) + SSL_SESSION_get_timeout(ssl_session);
}

/* OpenSSL restarts the lifetime with each ticket, which would allow resumption for ever. */
void kdtls_resumption_keep_expiry(struct kdtls_session *session)
{
	if (session->resumable_until)
		set_expiry(SSL_get_session(session->ssl), session->resumable_until);
}

static int prepare_ticket(SSL *ssl, void *arg)
{
	kdtls_resumption_keep_expiry(kdtls_session_of(ssl));
	return 1;
}

/* Each seed is a hash of the last, so forked processes agree, and old seeds cannot be recovered. */
static bool rotate(struct kdtls_ticket_seeds *seeds)
{
	while (kdtls_now_ms() >= seeds->since + SERVER_LIFETIME_S * 1000) {
		memcpy(seeds->previous, seeds->current, KDTLS_DIGEST_LEN);
		if (kdtls_digest_add(seeds->current, "next", "", 0, NULL))
			return false;
		seeds->since += SERVER_LIFETIME_S * 1000;
	}
	return true;
}

static bool derive(const u8 *seed, const char *purpose, u8 out[KDTLS_DIGEST_LEN])
{
	memcpy(out, seed, KDTLS_DIGEST_LEN);
	return !kdtls_digest_add(out, purpose, "", 0, NULL);
}

/* Writes the seed at @index, of which 0 encrypts. Returns false after the last. */
static bool get_seed(const struct kdtls_session *session, unsigned int index, u8 *seed)
{
	struct kdtls_config *config = session->config;
	const struct kdtls_given_keys *given = &config->given_keys;
	bool found;

	if (index >= (given->count ?: 2))
		return false;
	/* A server with another policy gets other keys, and so cannot read our tickets. */
	if (given->count) {
		memcpy(seed, given->keys[index], KDTLS_DIGEST_LEN);
		return !kdtls_digest_add(seed, "scope", given->scope, KDTLS_DIGEST_LEN, NULL) &&
		       !kdtls_digest_add(seed, "policy", session->policy_digest, KDTLS_DIGEST_LEN,
					 NULL);
	}
	pthread_mutex_lock(&config->lock);
	found = rotate(&config->seeds);
	memcpy(seed, index ? config->seeds.previous : config->seeds.current, KDTLS_DIGEST_LEN);
	pthread_mutex_unlock(&config->lock);
	return found;
}

/* Sets the key @name when encrypting. When decrypting, finds the seed that has that name. */
static bool choose_seed(const struct kdtls_session *session, u8 *name, bool encrypt, u8 *seed)
{
	u8 digest[KDTLS_DIGEST_LEN];

	for (unsigned int i = 0; get_seed(session, i, seed) && derive(seed, "name", digest); i++) {
		if (encrypt)
			memcpy(name, digest, KEY_NAME_LEN);
		if (!memcmp(name, digest, KEY_NAME_LEN))
			return true;
	}
	return false;
}

/* Returns 0 for no such key, 1 for success, and 2 to have the ticket replaced as well. */
static int set_ticket_keys(SSL *ssl, unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher,
			   EVP_MAC_CTX *mac, int encrypt)
{
	bool decrypts_1_3 = !encrypt && SSL_version(ssl) == DTLS_PROTOCOL_1_3;
	OSSL_PARAM hash[] = { OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 6),
			      OSSL_PARAM_END };
	u8 keys[2][KDTLS_DIGEST_LEN], seed[KDTLS_DIGEST_LEN];
	bool set;

	set = choose_seed(kdtls_session_of(ssl), name, encrypt, seed) &&
	      derive(seed, "cipher", keys[0]) && derive(seed, "mac", keys[1]);
	explicit_bzero(seed, sizeof(seed));
	set = set &&
	      (!encrypt || RAND_bytes(iv, EVP_CIPHER_get_iv_length(EVP_aes_256_cbc())) == 1) &&
	      EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), NULL, keys[0], iv, encrypt) &&
	      EVP_MAC_init(mac, keys[1], KDTLS_DIGEST_LEN, hash);
	explicit_bzero(keys, sizeof(keys));
	/* A DTLS 1.3 ticket is meant for one use. */
	return set && decrypts_1_3 ? 2 : set;
}

int kdtls_ticket_keys_setup(struct kdtls_config *config, struct kdtls_error *err)
{
	struct kdtls_ticket_seeds *seeds = &config->seeds;

	if (config->given_keys.count && kdtls_ticket_file_set_scope(config, err))
		return -1;
	if (RAND_priv_bytes(seeds->current, KDTLS_DIGEST_LEN) != 1 ||
	    RAND_priv_bytes(seeds->previous, KDTLS_DIGEST_LEN) != 1)
		return kdtls_error_rng(err);
	seeds->since = kdtls_now_ms();
	SSL_CTX_set_timeout(config->ctx, SERVER_LIFETIME_S);
	SSL_CTX_set_session_ticket_cb(config->ctx, prepare_ticket, NULL, NULL);
	SSL_CTX_set_tlsext_ticket_key_evp_cb(config->ctx, set_ticket_keys);
	return 0;
}
