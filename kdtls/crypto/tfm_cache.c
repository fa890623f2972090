// SPDX-License-Identifier: GPL-2.0-only
/*
 * Running a key on the kernel's crypto API. A key's transforms take up to 5 KiB, too much for
 * each direction of an idle connection, so keys borrow them from a cache. A key keeps its
 * transform until another key needs one and this is the one that was lent longest ago.
 */
#include <crypto/internal/aead.h>
#include <crypto/internal/cipher.h>
#include <linux/scatterlist.h>

#include "core/record.h"
#include "crypto/tfm_cache.h"

/* For each cipher: enough for 512 busy connections */
#define MAX_TRANSFORMS 1024

/*
 * Leaves out offload engines, which are slow for small records. Every engine is asynchronous,
 * but so are the drivers for x86's AES instructions on many kernels, and the generic GCM costs
 * 12 times as much. There, each engine has one of the other three flags.
 */
#define UNWANTED_DRIVERS                                             \
	(CRYPTO_ALG_KERN_DRIVER_ONLY | CRYPTO_ALG_ALLOCATES_MEMORY | \
	 (IS_ENABLED(CONFIG_X86) ? CRYPTO_ALG_NEED_FALLBACK : CRYPTO_ALG_ASYNC))

/**
 * struct kdtls_tfm - the transforms for one key; lasts until the module is unloaded
 * @node: in its cache's list
 * @lock: covers the rest
 * @owner: the key that has borrowed it, or NULL. That key points back here
 * @aead_is_keyed: whether @aead has @owner's key yet
 * @aead: encrypts and decrypts
 * @mask: computes the record number mask of AES suites. It costs a ninth as much as the kernel's
 *	AES library, where that uses no CPU instructions
 * @request: for @aead
 * @wait: for a driver that finishes @request later
 * @src: @aad, and the ciphertext if that is not decrypted in place
 * @dst: @aad, and the record
 * @nonce: of the record in @request, in the form that the driver wants
 * @aad: a copy, since the caller's may be on its stack
 */
struct kdtls_tfm {
	struct list_head node;
	struct mutex lock; /* inside a socket's mutexes */
	const struct kdtls_key *owner;
	bool aead_is_keyed;
	struct crypto_aead *aead;
	struct crypto_cipher *mask;
	struct aead_request *request;
	struct crypto_wait wait;
	struct scatterlist src[2];
	struct scatterlist dst[2];
	u8 nonce[16];
	u8 aad[KDTLS_MAX_AAD_LEN];
};

/**
 * struct kdtls_tfm_cache - one cipher's transforms; it grows with the number of keys
 * @list: under list_lock; the next to be lent is first. Valid once @size is not 0
 * @size: of @list; under setup_lock
 * @keys: how many exist
 * @driver: of the first transform, and so of all; set before a key exists
 */
struct kdtls_tfm_cache {
	struct list_head list;
	unsigned int size;
	atomic_t keys;
	const char *driver;
};

static struct kdtls_tfm_cache caches[KDTLS_CIPHER_IDS];
static DEFINE_MUTEX(setup_lock);
static DEFINE_SPINLOCK(list_lock);

static const char *const aead_names[] = {
	[KDTLS_MODE_GCM] = "gcm(aes)",
	[KDTLS_MODE_CCM] = "ccm(aes)",
	[KDTLS_MODE_CHACHA20_POLY1305] = "rfc7539(chacha20,poly1305)",
};

static struct crypto_aead *kdtls_tfm_alloc_aead(const struct kdtls_cipher *cipher)
{
	return crypto_alloc_aead(kdtls_tfm_cache_driver(cipher) ?: aead_names[cipher->mode], 0,
				 UNWANTED_DRIVERS);
}

static void kdtls_tfm_free(struct kdtls_tfm *tfm)
{
	aead_request_free(tfm->request);
	if (!IS_ERR_OR_NULL(tfm->mask))
		crypto_free_cipher(tfm->mask);
	if (!IS_ERR(tfm->aead))
		crypto_free_aead(tfm->aead);
	kfree_sensitive(tfm);
}

static int kdtls_tfm_init(struct kdtls_tfm *tfm, const struct kdtls_cipher *cipher)
{
	tfm->aead = kdtls_tfm_alloc_aead(cipher);
	if (IS_ERR(tfm->aead))
		return PTR_ERR(tfm->aead);
	if (cipher->hash_len && cipher->mode != KDTLS_MODE_CHACHA20_POLY1305)
		tfm->mask = crypto_alloc_cipher("aes", 0, 0);
	if (IS_ERR(tfm->mask))
		return PTR_ERR(tfm->mask);
	tfm->request = aead_request_alloc(tfm->aead, GFP_KERNEL);
	if (!tfm->request)
		return -ENOMEM;

	aead_request_set_callback(tfm->request, CRYPTO_TFM_REQ_MAY_BACKLOG, crypto_req_done,
				  &tfm->wait);
	mutex_init(&tfm->lock);
	crypto_init_wait(&tfm->wait);
	sg_init_table(tfm->src, ARRAY_SIZE(tfm->src));
	sg_init_table(tfm->dst, ARRAY_SIZE(tfm->dst));
	return crypto_aead_setauthsize(tfm->aead, cipher->tag_len);
}

static int kdtls_tfm_cache_grow(struct kdtls_tfm_cache *cache, const struct kdtls_cipher *cipher)
{
	struct kdtls_tfm *tfm = kzalloc(sizeof(*tfm), GFP_KERNEL);
	int err;

	lockdep_assert_held(&setup_lock);

	if (!tfm)
		return -ENOMEM;
	err = kdtls_tfm_init(tfm, cipher);
	if (err) {
		kdtls_tfm_free(tfm);
		return err;
	}
	if (!cache->size++) {
		INIT_LIST_HEAD(&cache->list);
		WRITE_ONCE(cache->driver, crypto_tfm_alg_driver_name(crypto_aead_tfm(tfm->aead)));
	}
	spin_lock(&list_lock);
	list_add(&tfm->node, &cache->list);
	spin_unlock(&list_lock);
	return 0;
}

/* Looks for the driver that a key would get, and loads its module if need be. */
int kdtls_tfm_cache_probe(const struct kdtls_cipher *cipher)
{
	struct crypto_aead *aead = kdtls_tfm_alloc_aead(cipher);

	if (IS_ERR(aead))
		return PTR_ERR(aead);
	crypto_free_aead(aead);
	return 0;
}

const char *kdtls_tfm_cache_driver(const struct kdtls_cipher *cipher)
{
	return READ_ONCE(caches[cipher->id].driver);
}

/* Fails only if the cipher has no transform at all. */
int kdtls_tfm_cache_add_key(struct kdtls_key *key)
{
	struct kdtls_tfm_cache *cache = &caches[key->cipher->id];
	int err = 0;

	mutex_lock(&setup_lock);
	if (cache->size <= atomic_read(&cache->keys) && cache->size < MAX_TRANSFORMS)
		err = kdtls_tfm_cache_grow(cache, key->cipher);
	if (cache->size) {
		atomic_inc(&cache->keys);
		err = 0;
	}
	mutex_unlock(&setup_lock);
	return err;
}

static void kdtls_tfm_set_mask_key(struct kdtls_tfm *tfm, const u8 *key, unsigned int len)
{
	if (tfm->mask)
		WARN_ON_ONCE(crypto_cipher_setkey(tfm->mask, key, len));
}

static void kdtls_tfm_wipe(struct kdtls_tfm *tfm, unsigned int key_len)
{
	static const u8 zeros[KDTLS_MAX_KEY_LEN] __aligned(16);

	lockdep_assert_held(&tfm->lock);

	crypto_aead_setkey(tfm->aead, zeros, key_len);
	kdtls_tfm_set_mask_key(tfm, zeros, key_len);
	memzero_explicit(tfm->nonce, sizeof(tfm->nonce));
	memzero_explicit(aead_request_ctx(tfm->request), crypto_aead_reqsize(tfm->aead));
}

/* Wipes the cache's copy of @key. */
void kdtls_tfm_cache_remove_key(const struct kdtls_key *key)
{
	struct kdtls_tfm_cache *cache = &caches[key->cipher->id];
	struct kdtls_tfm *tfm = key->tfm;

	atomic_dec(&cache->keys);
	if (!tfm)
		return;
	mutex_lock(&tfm->lock);
	if (tfm->owner == key) {
		kdtls_tfm_wipe(tfm, key->cipher->key_len);
		tfm->owner = NULL;
		spin_lock(&list_lock);
		list_move(&tfm->node, &cache->list);
		spin_unlock(&list_lock);
	}
	mutex_unlock(&tfm->lock);
}

/* No key may exist. The next one chooses its driver afresh. */
void kdtls_tfm_cache_destroy(void)
{
	struct kdtls_tfm_cache *cache;
	struct kdtls_tfm *tfm, *next;

	for (cache = caches; cache < caches + ARRAY_SIZE(caches); cache++) {
		if (!cache->size)
			continue;
		list_for_each_entry_safe(tfm, next, &cache->list, node)
			kdtls_tfm_free(tfm);
		*cache = (struct kdtls_tfm_cache){};
	}
}

/* A failure is tried again for the next record. */
static int kdtls_tfm_set_aead_key(const struct kdtls_key *key)
{
	int err = crypto_aead_setkey(key->tfm->aead, key->keys.key, key->cipher->key_len);

	key->tfm->aead_is_keyed = !err;
	return err;
}

static noinline void kdtls_tfm_borrow(struct kdtls_key *key)
{
	struct list_head *list = &caches[key->cipher->id].list;
	struct kdtls_tfm *tfm;

	spin_lock(&list_lock);
	tfm = list_first_entry(list, struct kdtls_tfm, node);
	list_move_tail(&tfm->node, list);
	spin_unlock(&list_lock);

	mutex_lock(&tfm->lock);
	key->tfm = tfm;
	tfm->owner = key;
	/* Nothing of the previous owner may stay, since it will not find this to wipe it. */
	memzero_explicit(tfm->nonce, sizeof(tfm->nonce));
	memzero_explicit(aead_request_ctx(tfm->request), crypto_aead_reqsize(tfm->aead));
	kdtls_tfm_set_mask_key(tfm, key->keys.mask_key, key->cipher->key_len);
	kdtls_tfm_set_aead_key(key);
}

void kdtls_tfm_lock(struct kdtls_key *key)
{
	if (likely(key->tfm)) {
		mutex_lock(&key->tfm->lock);
		if (likely(key->tfm->owner == key))
			return;
		mutex_unlock(&key->tfm->lock);
	}
	kdtls_tfm_borrow(key);
}

void kdtls_tfm_unlock(const struct kdtls_key *key)
{
	mutex_unlock(&key->tfm->lock);
}

/* RFC 9147 4.2.3 */
void kdtls_tfm_mask(const struct kdtls_key *key, const u8 *sample, u8 mask[2])
{
	u8 block[KDTLS_MASK_SAMPLE_LEN];

	lockdep_assert_held(&key->tfm->lock);

	crypto_cipher_encrypt_one(key->tfm->mask, block, sample);
	memcpy(mask, block, 2);
	memzero_explicit(block, sizeof(block));
}

/* Returns the list of the AAD and then @text. One piece is faster than two. */
static __always_inline struct scatterlist *kdtls_tfm_map(struct scatterlist sg[2], const u8 *aad,
							 unsigned int aad_len, const u8 *text,
							 unsigned int len)
{
	if (aad + aad_len == text) {
		sg_set_buf(&sg[1], aad, aad_len + len);
		return &sg[1];
	}
	sg_set_buf(&sg[0], aad, aad_len);
	sg_set_buf(&sg[1], text, len);
	return sg;
}

static __always_inline int kdtls_tfm_crypt(const struct kdtls_key *key, const struct kdtls_run *run,
					   const struct kdtls_run_record *record, bool encrypt)
{
	unsigned int tagged_len = run->len + key->cipher->tag_len;
	struct kdtls_tfm *tfm = key->tfm;
	struct aead_request *request = tfm->request;
	struct scatterlist *src, *dst;
	const u8 *aad = record->aad;
	u8 *nonce = tfm->nonce;
	int err;

	lockdep_assert_held(&tfm->lock);

	if (unlikely(!tfm->aead_is_keyed)) {
		err = kdtls_tfm_set_aead_key(key);
		if (err)
			return err;
	}
	/* CCM's IV starts with the size of its counter, less one. */
	if (key->cipher->mode == KDTLS_MODE_CCM)
		*nonce++ = sizeof(tfm->nonce) - KDTLS_NONCE_LEN - 2;
	kdtls_nonce(nonce, key->keys.iv, record->number);

	if (aad + run->aad_len != record->dst) {
		if (WARN_ON_ONCE(run->aad_len > sizeof(tfm->aad)))
			return -EINVAL;
		aad = memcpy(tfm->aad, aad, run->aad_len);
	}
	dst = kdtls_tfm_map(tfm->dst, aad, run->aad_len, record->dst, tagged_len);
	src = dst;
	if (!encrypt && record->src != record->dst)
		src = kdtls_tfm_map(tfm->src, aad, run->aad_len, record->src, tagged_len);
	aead_request_set_ad(request, run->aad_len);
	aead_request_set_crypt(request, src, dst, encrypt ? run->len : tagged_len, tfm->nonce);
	err = encrypt ? crypto_aead_encrypt(request) : crypto_aead_decrypt(request);
	return crypto_wait_req(err, &tfm->wait);
}

int kdtls_tfm_encrypt(const struct kdtls_key *key, const struct kdtls_run *run,
		      const struct kdtls_run_record *record)
{
	return kdtls_tfm_crypt(key, run, record, true);
}

bool kdtls_tfm_decrypt(const struct kdtls_key *key, const struct kdtls_run *run,
		       const struct kdtls_run_record *record)
{
	return !kdtls_tfm_crypt(key, run, record, false);
}
