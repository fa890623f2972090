/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_CRYPTO_KEY_H
#define _KDTLS_CRYPTO_KEY_H

#include "core/cipher.h"
#include "core/replay.h"
#include "core/schedule.h"

/* The code that serves a cipher */
enum kdtls_backend {
	KDTLS_BACKEND_API, /* the kernel's crypto API */
	KDTLS_BACKEND_LIBRARY, /* the kernel's ChaCha20 and Poly1305 */
	KDTLS_BACKEND_VECTOR, /* aes/ */
};

/**
 * struct kdtls_key_rx_state - the replay window and failure counts of a receive key
 * @forgeries: failed decryptions
 * @trials: how many of those were attempts to resynchronise the sequence number
 * @stuck_at: @replay.next at the last failed resynchronisation
 * @searches: failed resynchronisations since @stuck_at changed
 * @replay: the replay window
 */
struct kdtls_key_rx_state {
	u64 forgeries;
	u64 trials;
	u64 stuck_at;
	unsigned int searches;
	struct kdtls_replay replay;
};

/**
 * struct kdtls_key - one epoch's key in one direction; covered by tx.lock or rx.lock
 * @cipher: the AEAD
 * @epoch: the full epoch number
 * @tfm: on the crypto API: the transform that it borrowed last, or NULL
 * @serial: on the vector code: names it in each CPU's cache; 0 until its first use
 * @keys: the AEAD key, the IV and the key for record number masks
 * @secret: the traffic secret; wiped once nothing more will be derived from it
 * @backend: enum kdtls_backend
 * @is_rx: whether it has @rx_state
 * @seq: sending: the next sequence number
 * @expires: receiving: when a retired key is freed, in jiffies, or 0
 * @rx_state: one element if @is_rx, otherwise none
 */
struct kdtls_key {
	const struct kdtls_cipher *cipher;
	u64 epoch;
	struct kdtls_tfm *tfm;
	u64 serial;
	struct kdtls_keys keys;
	u8 secret[KDTLS_MAX_SECRET_LEN];
	u8 backend;
	bool is_rx;
	u64 seq;
	unsigned long expires;
	struct kdtls_key_rx_state rx_state[];
};

static inline bool kdtls_key_is_vector(const struct kdtls_key *key)
{
	return __is_defined(KDTLS_HAVE_VECTOR_AES) && likely(key->backend == KDTLS_BACKEND_VECTOR);
}

/* The crypto API's transforms are shared, under a mutex. */
static inline bool kdtls_key_may_sleep(const struct kdtls_key *key)
{
	return key->backend == KDTLS_BACKEND_API;
}

int kdtls_key_list_ciphers(struct dtls_ciphers *ciphers);
struct kdtls_key *kdtls_key_alloc(const struct kdtls_cipher *cipher, enum kdtls_backend backend,
				  u64 epoch, bool is_rx);
struct kdtls_key *kdtls_key_new(const struct kdtls_cipher *cipher, u64 epoch, const u8 *secret,
				unsigned int secret_len, bool is_rx);
struct kdtls_key *kdtls_key_next(struct kdtls_key *key);
int kdtls_key_add_rx_state(struct kdtls_key **key);
void kdtls_key_free(struct kdtls_key *key);

#endif /* _KDTLS_CRYPTO_KEY_H */
