// SPDX-License-Identifier: GPL-2.0-only
#include <crypto/hash.h>
#include <crypto/sha2.h>
#include <linux/slab.h>

#include "key.h"
#include "memory.h"

static struct crypto_shash *hmac_alloc(const struct kdtls_cipher *cipher)
{
	return crypto_alloc_shash(cipher->hash_len == SHA384_DIGEST_SIZE ? "hmac(sha384)" :
									   "hmac(sha256)",
				  0, 0);
}

static int hmac(void *shash, const u8 *secret, unsigned int secret_len, const u8 *data,
		unsigned int data_len, u8 *out, unsigned int out_len)
{
	u8 digest[KDTLS_MAX_SECRET_LEN];
	int err;

	err = crypto_shash_setkey(shash, secret, secret_len) ?:
		      crypto_shash_tfm_digest(shash, data, data_len, digest);
	if (!err)
		memcpy(out, digest, out_len);
	memzero_explicit(digest, sizeof(digest));
	return err;
}

static int kdtls_key_probe_hash(const struct kdtls_cipher *cipher)
{
	struct crypto_shash *shash = hmac_alloc(cipher);

	if (IS_ERR(shash))
		return PTR_ERR(shash);
	crypto_free_shash(shash);
	return 0;
}

/* Asks anew each time, since a driver's module can come and go, and FIPS mode bans some. */
int kdtls_key_list_ciphers(struct dtls_ciphers *ciphers)
{
	const struct kdtls_cipher *cipher;
	unsigned int id;
	int err;

	*ciphers = (struct dtls_ciphers){};
	for (id = DTLS_CIPHER_AES_128_GCM; id < KDTLS_CIPHER_IDS; id++) {
		cipher = kdtls_cipher_find(id, DTLS_PROTOCOL_1_2);
		err = kdtls_engine_probe(cipher);
		if (!err)
			ciphers->dtls_1_2 |= BIT(id);
		if (!err && cipher->hash_len) {
			err = kdtls_key_probe_hash(cipher);
			ciphers->dtls_1_3 |= err ? 0 : BIT(id);
		}
		/* These say nothing about the cipher. */
		if (err == -ENOMEM || err == -EINTR)
			return err;
	}
	return 0;
}

static struct kdtls_key *blank_key(const struct kdtls_cipher *cipher, u64 epoch, bool opens)
{
	struct kdtls_key *key = kzalloc(struct_size(key, opened, opens), KDTLS_GFP_PEER);
	static atomic_t serial;

	if (!key)
		return NULL;
	key->cipher = cipher;
	key->epoch = epoch;
	key->opens = opens;
	key->serial = atomic_inc_return(&serial);
	return key;
}

/* Fills in @key from its secret, which with a @previous key is first derived from that one's. */
static int derive(struct kdtls_key *key, const struct kdtls_key *previous)
{
	struct crypto_shash *shash = hmac_alloc(key->cipher);
	int err = 0;

	if (IS_ERR(shash))
		return PTR_ERR(shash);
	if (previous)
		err = kdtls_derive_next(key->cipher, previous->secret, hmac, shash, key->secret);
	if (!err)
		err = kdtls_derive_keys(key->cipher, key->secret, hmac, shash, &key->keys);
	crypto_free_shash(shash);
	return err;
}

/* Returns the key or an ERR_PTR(). */
struct kdtls_key *kdtls_key_new(const struct kdtls_cipher *cipher, u64 epoch, const u8 *secret,
				unsigned int secret_len, bool opens)
{
	int err = kdtls_engines_prepare(cipher);
	struct kdtls_key *key;

	if (err)
		return ERR_PTR(err);
	key = blank_key(cipher, epoch, opens);
	if (!key)
		return ERR_PTR(-ENOMEM);

	memcpy(key->secret, secret, secret_len);
	if (epoch == KDTLS_EPOCH_1_2)
		kdtls_split_keys(cipher, key->secret, &key->keys);
	else
		err = derive(key, NULL);
	if (err) {
		kdtls_key_free(key);
		return ERR_PTR(err);
	}
	if (epoch < KDTLS_EPOCH_APPLICATION)
		memzero_explicit(key->secret, sizeof(key->secret));
	return key;
}

/* Returns the key of the next epoch or an ERR_PTR(). It can succeed only once. */
struct kdtls_key *kdtls_key_next(struct kdtls_key *key)
{
	struct kdtls_key *next = blank_key(key->cipher, key->epoch + 1, key->opens);
	int err = next ? derive(next, key) : -ENOMEM;

	if (err) {
		kdtls_key_free(next);
		return ERR_PTR(err);
	}
	memzero_explicit(key->secret, sizeof(key->secret));
	return next;
}

/* Replaces an unused key with a copy that can open records. */
int kdtls_key_make_opener(struct kdtls_key **key)
{
	struct kdtls_key *copy = blank_key((*key)->cipher, (*key)->epoch, true);

	if (!copy)
		return -ENOMEM;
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
	kdtls_key_put_own_aead(key);
	kdtls_engines_forget(key);
	kfree_sensitive(key);
}
