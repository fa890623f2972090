// SPDX-License-Identifier: MIT
/* How long a session can be resumed, and the keys that a server seals its tickets with. */
#include <sys/param.h>

#include <openssl/core_names.h>
#include <openssl/rand.h>

#include "session.h"

#define DAY_SECONDS 86400L
#define SERVER_SECONDS 7200L
/* RFC 8446 4.6.1. The server usually ends it sooner. */
#define CLIENT_SECONDS (7 * DAY_SECONDS)
#define KEY_NAME_LEN 16

/* A timeout cannot be 0, so a session whose @end has come is dated back instead. */
static void end_at(SSL_SESSION *agreed, int64_t end)
{
	if (SSL_SESSION_get_time(agreed) >= end)
		SSL_SESSION_set_time(agreed, end - 1);
	SSL_SESSION_set_timeout(agreed, end - SSL_SESSION_get_time(agreed));
}

void kdtls_lifetime_start(struct kdtls_session *session)
{
	SSL_SESSION *agreed = SSL_get_session(session->ssl);
	int64_t end = (int64_t)SSL_SESSION_get_time(agreed) +
		      (kdtls_is_server(session) ? SERVER_SECONDS : CLIENT_SECONDS);
	int64_t expiry = kdtls_proof_of(agreed).expiry;

	end_at(agreed, MIN(end, expiry ?: end));
}

int64_t kdtls_lifetime_end(const SSL_SESSION *agreed)
{
	return (int64_t)SSL_SESSION_get_time(agreed) + SSL_SESSION_get_timeout(agreed);
}

/* OpenSSL restarts the clock with each ticket, so resumptions could follow each other for ever. */
void kdtls_lifetime_keep(struct kdtls_session *session)
{
	if (session->resumable_until)
		end_at(SSL_get_session(session->ssl), session->resumable_until);
}

static int prepare_ticket(SSL *ssl, void *arg)
{
	kdtls_lifetime_keep(kdtls_session_of(ssl));
	return 1;
}

/* Each seed is a hash of the last, so forked processes agree, and no old one can be recovered. */
static bool rotate(struct kdtls_ticket_seeds *seeds)
{
	while (kdtls_now() >= seeds->since + SERVER_SECONDS * 1000) {
		memcpy(seeds->previous, seeds->current, KDTLS_DIGEST_LEN);
		if (kdtls_policy_add(seeds->current, "next", "", 0, NULL))
			return false;
		seeds->since += SERVER_SECONDS * 1000;
	}
	return true;
}

static bool derive(const u8 *seed, const char *purpose, u8 out[KDTLS_DIGEST_LEN])
{
	memcpy(out, seed, KDTLS_DIGEST_LEN);
	return !kdtls_policy_add(out, purpose, "", 0, NULL);
}

/* Sets @name when sealing, and otherwise finds the seed that has it. */
static const u8 *choose_seed(const struct kdtls_ticket_seeds *seeds, u8 *name, bool seal)
{
	const u8 *candidates[] = { seeds->current, seeds->previous };
	u8 digest[KDTLS_DIGEST_LEN];

	for (size_t i = 0; i < ARRAY_SIZE(candidates) && derive(candidates[i], "name", digest);
	     i++) {
		if (seal)
			memcpy(name, digest, KEY_NAME_LEN);
		if (!memcmp(name, digest, KEY_NAME_LEN))
			return candidates[i];
	}
	return NULL;
}

/* Returns 0 for no such key, 1 for success, and 2 to have the ticket replaced as well. */
static int set_ticket_keys(SSL *ssl, unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher,
			   EVP_MAC_CTX *mac, int seal)
{
	bool opens_1_3 = !seal && SSL_version(ssl) == DTLS_PROTOCOL_1_3;
	struct kdtls_config *config = kdtls_session_of(ssl)->config;
	OSSL_PARAM hash[] = { OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 6),
			      OSSL_PARAM_END };
	u8 keys[2][KDTLS_DIGEST_LEN];
	const u8 *seed;
	bool set;

	pthread_mutex_lock(&config->lock);
	seed = rotate(&config->seeds) ? choose_seed(&config->seeds, name, seal) : NULL;
	set = seed && derive(seed, "cipher", keys[0]) && derive(seed, "mac", keys[1]);
	pthread_mutex_unlock(&config->lock);

	set = set && (!seal || RAND_bytes(iv, EVP_CIPHER_get_iv_length(EVP_aes_256_cbc())) == 1) &&
	      EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), NULL, keys[0], iv, seal) &&
	      EVP_MAC_init(mac, keys[1], KDTLS_DIGEST_LEN, hash);
	explicit_bzero(keys, sizeof(keys));
	/* A DTLS 1.3 ticket is meant for one use. */
	return set && opens_1_3 ? 2 : set;
}

int kdtls_lifetime_attach(struct kdtls_config *config, struct kdtls_error *err)
{
	struct kdtls_ticket_seeds *seeds = &config->seeds;

	if (RAND_priv_bytes(seeds->current, KDTLS_DIGEST_LEN) != 1 ||
	    RAND_priv_bytes(seeds->previous, KDTLS_DIGEST_LEN) != 1)
		return kdtls_fail_random(err);
	seeds->since = kdtls_now();
	SSL_CTX_set_timeout(config->ctx, SERVER_SECONDS);
	SSL_CTX_set_session_ticket_cb(config->ctx, prepare_ticket, NULL, NULL);
	SSL_CTX_set_tlsext_ticket_key_evp_cb(config->ctx, set_ticket_keys);
	return 0;
}
