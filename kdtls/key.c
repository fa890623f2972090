// SPDX-License-Identifier: GPL-2.0-only
#include <crypto/hash.h>
#include <crypto/sha2.h>

#include "key.h"

/*
 * Leaves out offload engines, which are slow for small records. It must not leave
 * out asynchronous drivers: that is how many kernels offer x86's AES
 * instructions, and the generic GCM costs 12 times as much.
 */
#define UNWANTED_DRIVERS (CRYPTO_ALG_KERN_DRIVER_ONLY | CRYPTO_ALG_ALLOCATES_MEMORY)

static const char *const aead_names[] = {
	[KDTLS_MODE_GCM] = "gcm(aes)",
	[KDTLS_MODE_CCM] = "ccm(aes)",
	[KDTLS_MODE_CHACHA20_POLY1305] = "rfc7539(chacha20,poly1305)",
};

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

static int derive_keys(const struct kdtls_key *key, struct kdtls_keys *keys)
{
	struct crypto_shash *shash;
	int err;

	if (key->epoch == KDTLS_EPOCH_1_2) {
		kdtls_split_keys(key->cipher, key->secret, keys);
		return 0;
	}

	shash = hmac_alloc(key->cipher);
	if (IS_ERR(shash))
		return PTR_ERR(shash);
	err = kdtls_derive_keys(key->cipher, key->secret, hmac, shash, keys);
	crypto_free_shash(shash);
	return err;
}

static int prepare_aead(struct kdtls_key *key, const u8 *aead_key)
{
	struct crypto_aead *aead;
	int err;

	aead = crypto_alloc_aead(aead_names[key->cipher->mode], 0, UNWANTED_DRIVERS);
	if (IS_ERR(aead))
		return PTR_ERR(aead);

	err = crypto_aead_setkey(aead, aead_key, key->cipher->key_len) ?:
		      crypto_aead_setauthsize(aead, key->cipher->tag_len);
	if (!err) {
		key->request = aead_request_alloc(aead, GFP_KERNEL_ACCOUNT);
		err = key->request ? 0 : -ENOMEM;
	}
	if (err) {
		crypto_free_aead(aead);
		return err;
	}
	aead_request_set_callback(key->request, CRYPTO_TFM_REQ_MAY_BACKLOG, crypto_req_done,
				  &key->wait);
	return 0;
}

/* Returns a key that holds only its secret, or NULL. */
struct kdtls_key *kdtls_key_new(const struct kdtls_cipher *cipher, u64 epoch, const u8 *secret,
				unsigned int secret_len)
{
	struct kdtls_key *key = kzalloc(sizeof(*key), GFP_KERNEL_ACCOUNT);

	if (!key)
		return NULL;
	key->cipher = cipher;
	key->epoch = epoch;
	memcpy(key->secret, secret, secret_len);
	crypto_init_wait(&key->wait);
	return key;
}

/* Makes the key usable. After a failure it may be tried again. */
int kdtls_key_prepare(struct kdtls_key *key)
{
	struct kdtls_keys keys;
	int err;

	err = derive_keys(key, &keys);
	if (!err && key->epoch != KDTLS_EPOCH_1_2)
		err = kdtls_mask_prepare(&key->mask, key->cipher, keys.mask_key);
	if (!err)
		err = prepare_aead(key, keys.key);
	if (!err) {
		memcpy(key->iv, keys.iv, sizeof(key->iv));
		if (key->epoch < KDTLS_EPOCH_APPLICATION)
			memzero_explicit(key->secret, sizeof(key->secret));
	}
	memzero_explicit(&keys, sizeof(keys));
	return err;
}

/* Returns the prepared key of the next epoch or an ERR_PTR(). It can succeed only once. */
struct kdtls_key *kdtls_key_next(struct kdtls_key *key)
{
	struct crypto_shash *shash;
	struct kdtls_key *next;
	int err = -ENOMEM;

	shash = hmac_alloc(key->cipher);
	if (IS_ERR(shash))
		return ERR_CAST(shash);

	next = kdtls_key_new(key->cipher, key->epoch + 1, key->secret, 0);
	if (next)
		err = kdtls_derive_next(key->cipher, key->secret, hmac, shash, next->secret) ?:
			      kdtls_key_prepare(next);
	crypto_free_shash(shash);
	if (err) {
		kdtls_key_free(next);
		return ERR_PTR(err);
	}
	memzero_explicit(key->secret, sizeof(key->secret));
	return next;
}

void kdtls_key_free(struct kdtls_key *key)
{
	if (!key)
		return;
	if (key->request) {
		crypto_free_aead(crypto_aead_reqtfm(key->request));
		aead_request_free(key->request);
	}
	kdtls_mask_forget(&key->mask);
	kfree_sensitive(key);
}

const char *kdtls_key_driver(const struct kdtls_key *key)
{
	return crypto_tfm_alg_driver_name(key->request->base.tfm);
}

/* For a DTLS 1.2 key, whose records all have an ID of this length. */
void kdtls_key_set_cid_len(struct kdtls_key *key, u8 cid_len)
{
	key->has_aad_prefix = cid_len;
	kdtls_aad_prefix(key->aad_prefix, cid_len);
}

static __always_inline int run(struct kdtls_key *key, u64 number, u8 *aad, unsigned int aad_len,
			       unsigned int len, bool encrypt)
{
	unsigned int sealed_len = len + key->cipher->tag_len;
	struct aead_request *request = key->request;
	struct scatterlist sg[2] = {}, *first = sg + 1;
	u8 *nonce = key->nonce;

	/* CCM's IV starts with the size of its counter, less one. */
	if (key->cipher->mode == KDTLS_MODE_CCM)
		*nonce++ = sizeof(key->nonce) - KDTLS_NONCE_LEN - 2;
	kdtls_nonce(nonce, key->iv, number);

	sg_set_buf(first, aad, aad_len + sealed_len);
	sg_mark_end(first);
	if (unlikely(key->has_aad_prefix)) {
		sg_set_buf(--first, key->aad_prefix, sizeof(key->aad_prefix));
		aad_len += sizeof(key->aad_prefix);
	}
	aead_request_set_ad(request, aad_len);
	aead_request_set_crypt(request, first, first, encrypt ? len : sealed_len, key->nonce);
	return crypto_wait_req(encrypt ? crypto_aead_encrypt(request) :
					 crypto_aead_decrypt(request),
			       &key->wait);
}

int kdtls_key_encrypt(struct kdtls_key *key, u64 number, u8 *aad, unsigned int aad_len,
		      unsigned int len)
{
	return run(key, number, aad, aad_len, len, true);
}

int kdtls_key_decrypt(struct kdtls_key *key, u64 number, u8 *aad, unsigned int aad_len,
		      unsigned int len)
{
	return run(key, number, aad, aad_len, len, false);
}
