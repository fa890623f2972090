// SPDX-License-Identifier: GPL-2.0-only
/* One direction's key for one epoch. */
#include <crypto/hash.h>
#include <crypto/sha2.h>
#include <linux/slab.h>

#include "base/memory.h"
#include "core/cipher.h"
#include "core/record.h"
#include "core/schedule.h"
#include "crypto/aes_cache.h"
#include "crypto/backend.h"
#include "crypto/key.h"
#include "crypto/tfm_cache.h"

static struct crypto_shash *kdtls_key_hmac_alloc(const struct kdtls_cipher *cipher)
{
	return crypto_alloc_shash(cipher->hash_len == SHA384_DIGEST_SIZE ? "hmac(sha384)" :
									   "hmac(sha256)",
				  0, 0);
}

/* @shash already has @secret as its key, which saves half of an HMAC's cost. */
static int kdtls_key_hmac(void *shash, const u8 *secret, unsigned int secret_len, const u8 *data,
			  unsigned int data_len, u8 *out, unsigned int out_len)
{
	u8 digest[KDTLS_MAX_SECRET_LEN];
	int err;

	err = crypto_shash_tfm_digest(shash, data, data_len, digest);
	if (!err)
		memcpy(out, digest, out_len);
	memzero_explicit(digest, sizeof(digest));
	return err;
}

static int kdtls_key_probe_hash(const struct kdtls_cipher *cipher)
{
	struct crypto_shash *shash = kdtls_key_hmac_alloc(cipher);

	if (IS_ERR(shash))
		return PTR_ERR(shash);
	crypto_free_shash(shash);
	return 0;
}

/* The result is not cached: a driver's module can be loaded or removed, and FIPS mode bans some. */
int kdtls_key_list_ciphers(struct dtls_ciphers *ciphers)
{
	const struct kdtls_cipher *cipher;
	unsigned int id;
	int err;

	*ciphers = (struct dtls_ciphers){};
	for (id = DTLS_CIPHER_AES_128_GCM; id < KDTLS_CIPHER_IDS; id++) {
		cipher = kdtls_cipher_find(id, DTLS_PROTOCOL_1_2);
		err = kdtls_backend_of(cipher) == KDTLS_BACKEND_API ?
			      kdtls_tfm_cache_probe(cipher) :
			      0;
		if (!err)
			ciphers->dtls_1_2 |= BIT(id);
		if (!err && cipher->hash_len) {
			err = kdtls_key_probe_hash(cipher);
			ciphers->dtls_1_3 |= err ? 0 : BIT(id);
		}
		/* These errors do not show whether the cipher is available. */
		if (err == -ENOMEM || err == -EINTR)
			return err;
	}
	return 0;
}

/* Returns a key that is all zeros, or an ERR_PTR(). */
struct kdtls_key *kdtls_key_alloc(const struct kdtls_cipher *cipher, enum kdtls_backend backend,
				  u64 epoch, bool is_rx)
{
	struct kdtls_key *key = kzalloc(struct_size(key, rx_state, is_rx), KDTLS_GFP_PEER);
	int err;

	if (!key)
		return ERR_PTR(-ENOMEM);
	key->cipher = cipher;
	key->epoch = epoch;
	key->is_rx = is_rx;
	key->backend = backend;
	err = backend == KDTLS_BACKEND_API ? kdtls_tfm_cache_add_key(key) : 0;
	if (err) {
		kfree(key);
		return ERR_PTR(err);
	}
	return key;
}

/* Derives the keys from @key's secret. With @previous, first derives that secret from its. */
static int kdtls_key_derive(struct kdtls_key *key, const struct kdtls_key *previous)
{
	struct crypto_shash *shash = kdtls_key_hmac_alloc(key->cipher);
	const struct kdtls_cipher *cipher = key->cipher;
	int err = 0;

	if (IS_ERR(shash))
		return PTR_ERR(shash);
	if (previous)
		err = crypto_shash_setkey(shash, previous->secret, cipher->hash_len) ?:
			      kdtls_derive_next(cipher, previous->secret, kdtls_key_hmac, shash,
						key->secret);
	if (!err)
		err = crypto_shash_setkey(shash, key->secret, cipher->hash_len) ?:
			      kdtls_derive_keys(cipher, key->secret, kdtls_key_hmac, shash,
						&key->keys);
	crypto_free_shash(shash);
	return err;
}

/* Returns the key or an ERR_PTR(). */
struct kdtls_key *kdtls_key_new(const struct kdtls_cipher *cipher, u64 epoch, const u8 *secret,
				unsigned int secret_len, bool is_rx)
{
	struct kdtls_key *key = kdtls_key_alloc(cipher, kdtls_backend_of(cipher), epoch, is_rx);
	int err = 0;

	if (IS_ERR(key))
		return key;

	memcpy(key->secret, secret, secret_len);
	if (epoch == KDTLS_EPOCH_1_2)
		kdtls_split_keys(cipher, key->secret, &key->keys);
	else
		err = kdtls_key_derive(key, NULL);
	if (err) {
		kdtls_key_free(key);
		return ERR_PTR(err);
	}
	if (epoch < KDTLS_EPOCH_APPLICATION)
		memzero_explicit(key->secret, sizeof(key->secret));
	return key;
}

/* Returns the next epoch's key, or an ERR_PTR(). On success it wipes @key's secret. */
struct kdtls_key *kdtls_key_next(struct kdtls_key *key)
{
	struct kdtls_key *next = kdtls_key_alloc(key->cipher, key->backend, key->epoch + 1,
						 key->is_rx);
	int err;

	if (IS_ERR(next))
		return next;
	err = kdtls_key_derive(next, key);
	if (err) {
		kdtls_key_free(next);
		return ERR_PTR(err);
	}
	memzero_explicit(key->secret, sizeof(key->secret));
	return next;
}

/* Replaces an unused key with a copy that has a replay window, and so can decrypt. */
int kdtls_key_add_rx_state(struct kdtls_key **key)
{
	struct kdtls_key *copy = kdtls_key_alloc((*key)->cipher, (*key)->backend, (*key)->epoch,
						 true);

	if (IS_ERR(copy))
		return PTR_ERR(copy);
	copy->keys = (*key)->keys;
	copy->expires = (*key)->expires;
	kdtls_key_free(*key);
	*key = copy;
	return 0;
}

void kdtls_key_free(struct kdtls_key *key)
{
	if (!key)
		return;
	might_sleep();
	if (kdtls_key_is_vector(key))
		kdtls_aes_cache_remove_key(key);
	else if (key->backend == KDTLS_BACKEND_API)
		kdtls_tfm_cache_remove_key(key);
	kfree_sensitive(key);
}
