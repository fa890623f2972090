// SPDX-License-Identifier: GPL-2.0-only
/*
 * A key's crypto objects take up to 5 KiB, too much for each direction of an idle
 * connection. So keys borrow them from the CPU, which keeps the last few loaded.
 * Only GCM is dear to load, and a key in current use has that for itself.
 */
#include <crypto/internal/aead.h>
#include <crypto/internal/cipher.h>
#include <linux/percpu.h>
#include <linux/scatterlist.h>

#include "compat/crypto.h"
#include "key.h"

/* For each cipher on each CPU */
#define ENGINES 8

/*
 * Leaves out offload engines, which are slow for small records. It must not leave
 * out asynchronous drivers: that is how many kernels offer x86's AES
 * instructions, and the generic GCM costs 12 times as much.
 */
#define UNWANTED_DRIVERS (CRYPTO_ALG_KERN_DRIVER_ONLY | CRYPTO_ALG_ALLOCATES_MEMORY)

/**
 * struct engine - lasts until the module is unloaded
 * @lock: covers the rest. Other CPUs take it only to wipe a key, or after a task has migrated
 * @aead_owner: whose key @aead has, or NULL; also read without the lock
 * @mask_owner: the same for @mask
 * @last_user: whose nonce and one-time keys are left here; the same
 * @aead: for keys that have none of their own
 * @mask: for the AES ciphers of DTLS 1.3. Where the AES library uses no CPU
 *	instructions, this costs a ninth as much
 * @request: for any AEAD of @aead's driver
 * @wait: for a driver that finishes @request later
 * @nonce: of the record in @request, in the form that the driver wants
 * @aad_prefix: the part of its AAD for which there is no room before it
 * @sg: those bytes, and the record
 * @source: those bytes, the rest of the AAD, and a ciphertext that lies elsewhere
 */
struct engine {
	struct mutex lock; /* inside a socket's mutexes */
	const struct kdtls_key *aead_owner;
	const struct kdtls_key *mask_owner;
	const struct kdtls_key *last_user;
	struct crypto_aead *aead;
	struct crypto_cipher *mask;
	struct aead_request *request;
	struct crypto_wait wait;
	u8 nonce[16];
	u8 aad_prefix[KDTLS_AAD_PREFIX_LEN];
	struct scatterlist sg[2];
	struct scatterlist source[3];
};

struct engine_rows {
	struct engine *of[KDTLS_CIPHER_IDS];
};

/* The pointers are set under setup_lock, before a key of their cipher exists. */
static DEFINE_PER_CPU(struct engine_rows, engines);
static const char *drivers[KDTLS_CIPHER_IDS];
static DECLARE_BITMAP(ready, KDTLS_CIPHER_IDS);
static DEFINE_MUTEX(setup_lock);

static const char *const aead_names[] = {
	[KDTLS_MODE_GCM] = "gcm(aes)",
	[KDTLS_MODE_CCM] = "ccm(aes)",
	[KDTLS_MODE_CHACHA20_POLY1305] = "rfc7539(chacha20,poly1305)",
};

static bool has_aes_mask(const struct kdtls_cipher *cipher)
{
	return cipher->hash_len && cipher->mode != KDTLS_MODE_CHACHA20_POLY1305;
}

/* The first one chooses the driver, so that any request fits any of them. */
static struct crypto_aead *aead_new(const struct kdtls_cipher *cipher)
{
	const char *name = drivers[cipher->id] ?: aead_names[cipher->mode];
	struct crypto_aead *aead = crypto_alloc_aead(name, 0, UNWANTED_DRIVERS);
	int err;

	if (IS_ERR(aead))
		return aead;
	err = crypto_aead_setauthsize(aead, cipher->tag_len);
	if (err) {
		crypto_free_aead(aead);
		return ERR_PTR(err);
	}
	return aead;
}

/* After a failure, another call goes on from there. */
static int equip(struct engine *engine, const struct kdtls_cipher *cipher)
{
	struct crypto_cipher *mask;
	struct crypto_aead *aead;

	if (!engine->aead) {
		aead = aead_new(cipher);
		if (IS_ERR(aead))
			return PTR_ERR(aead);
		engine->aead = aead;
		drivers[cipher->id] = crypto_tfm_alg_driver_name(crypto_aead_tfm(aead));
	}
	if (!engine->mask && has_aes_mask(cipher)) {
		mask = crypto_alloc_cipher("aes", 0, 0);
		if (IS_ERR(mask))
			return PTR_ERR(mask);
		engine->mask = mask;
	}
	if (engine->request)
		return 0;

	engine->request = aead_request_alloc(engine->aead, GFP_KERNEL);
	if (!engine->request)
		return -ENOMEM;
	aead_request_set_callback(engine->request, CRYPTO_TFM_REQ_MAY_BACKLOG, crypto_req_done,
				  &engine->wait);
	mutex_init(&engine->lock);
	crypto_init_wait(&engine->wait);
	sg_init_table(engine->sg, ARRAY_SIZE(engine->sg));
	sg_set_buf(engine->sg, engine->aad_prefix, sizeof(engine->aad_prefix));
	sg_init_table(engine->source, ARRAY_SIZE(engine->source));
	engine->source[0] = engine->sg[0];
	return 0;
}

static int equip_cpu(int cpu, const struct kdtls_cipher *cipher)
{
	struct engine **row = &per_cpu(engines, cpu).of[cipher->id];
	int i, err = 0;

	lockdep_assert_held(&setup_lock);

	if (!*row)
		*row = kcalloc_node(ENGINES, sizeof(**row), GFP_KERNEL, cpu_to_node(cpu));
	if (!*row)
		return -ENOMEM;
	for (i = 0; i < ENGINES && !err; i++)
		err = equip(*row + i, cipher);
	return err;
}

/* Not when the module loads: most ciphers are never used, and a CPU's driver may come later. */
int kdtls_engines_prepare(const struct kdtls_cipher *cipher)
{
	int cpu, err = 0;

	if (test_bit_acquire(cipher->id, ready))
		return 0;

	mutex_lock(&setup_lock);
	for_each_possible_cpu(cpu)
		err = err ?: equip_cpu(cpu, cipher);
	/* Pairs with the test above. */
	smp_mb__before_atomic();
	if (!err)
		set_bit(cipher->id, ready);
	mutex_unlock(&setup_lock);
	return err;
}

/* Looks for the driver that a first key would get, and loads its module if need be. */
int kdtls_engine_probe(const struct kdtls_cipher *cipher)
{
	struct crypto_aead *aead = crypto_alloc_aead(aead_names[cipher->mode], 0, UNWANTED_DRIVERS);

	if (IS_ERR(aead))
		return PTR_ERR(aead);
	crypto_free_aead(aead);
	return 0;
}

const char *kdtls_engine_driver(const struct kdtls_cipher *cipher)
{
	return drivers[cipher->id];
}

void kdtls_engines_destroy(void)
{
	struct engine *row, *engine;
	int cpu, id;

	for_each_possible_cpu(cpu) {
		for (id = 0; id < KDTLS_CIPHER_IDS; id++) {
			row = per_cpu(engines, cpu).of[id];
			for (engine = row; row && engine < row + ENGINES && engine->aead;
			     engine++) {
				aead_request_free(engine->request);
				if (engine->mask)
					crypto_free_cipher(engine->mask);
				crypto_free_aead(engine->aead);
			}
			kfree_sensitive(row);
		}
	}
}

static void wipe(struct engine *engine, const struct kdtls_key *key)
{
	static const u8 zeros[KDTLS_MAX_KEY_LEN] __aligned(16);

	mutex_lock(&engine->lock);
	if (engine->aead_owner == key) {
		crypto_aead_setkey(engine->aead, zeros, key->cipher->key_len);
		WRITE_ONCE(engine->aead_owner, NULL);
	}
	if (engine->mask_owner == key) {
		crypto_cipher_setkey(engine->mask, zeros, key->cipher->key_len);
		WRITE_ONCE(engine->mask_owner, NULL);
	}
	if (engine->last_user == key) {
		memzero_explicit(engine->nonce, sizeof(engine->nonce));
		memzero_explicit(aead_request_ctx(engine->request),
				 crypto_aead_reqsize(engine->aead));
		WRITE_ONCE(engine->last_user, NULL);
	}
	mutex_unlock(&engine->lock);
}

/* Wipes every loaded copy of a key, which its address must then name no more. */
void kdtls_engines_forget(const struct kdtls_key *key)
{
	struct engine *row, *engine;
	int cpu;

	for_each_possible_cpu(cpu) {
		row = per_cpu(engines, cpu).of[key->cipher->id];
		for (engine = row; engine < row + ENGINES; engine++) {
			if (READ_ONCE(engine->aead_owner) == key ||
			    READ_ONCE(engine->mask_owner) == key ||
			    READ_ONCE(engine->last_user) == key)
				wipe(engine, key);
		}
	}
}

/* Short of memory, the key just goes on borrowing. */
void kdtls_key_get_own_aead(struct kdtls_key *key)
{
	struct crypto_aead *aead;

	if (key->aead || key->cipher->mode != KDTLS_MODE_GCM)
		return;
	aead = aead_new(key->cipher);
	if (IS_ERR(aead))
		return;
	if (crypto_aead_setkey(aead, key->keys.key, key->cipher->key_len))
		crypto_free_aead(aead);
	else
		key->aead = aead;
}

void kdtls_key_put_own_aead(struct kdtls_key *key)
{
	if (key->aead)
		crypto_free_aead(key->aead);
	key->aead = NULL;
}

/* A holder that was preempted must not hold up other connections, so any engine will do. */
static noinline struct engine *take_other(struct engine *row, unsigned int usual)
{
	unsigned int i;

	for (i = 1; i < ENGINES; i++) {
		if (mutex_trylock(&row[(usual + i) % ENGINES].lock))
			return &row[(usual + i) % ENGINES];
	}
	mutex_lock(&row[usual].lock);
	return &row[usual];
}

static __always_inline struct engine *take(const struct kdtls_key *key)
{
	struct engine *row = raw_cpu_read(engines.of[key->cipher->id]);
	unsigned int usual = key->serial % ENGINES;

	return likely(mutex_trylock(&row[usual].lock)) ? &row[usual] : take_other(row, usual);
}

static noinline int load_aead(struct engine *engine, const struct kdtls_key *key)
{
	int err = crypto_aead_setkey(engine->aead, key->keys.key, key->cipher->key_len);

	WRITE_ONCE(engine->aead_owner, err ? NULL : key);
	return err;
}

static __always_inline int run(struct engine *engine, struct kdtls_key *key, u64 number, u8 *aad,
			       unsigned int aad_len, unsigned int len, const u8 *sealed,
			       bool encrypt)
{
	unsigned int sealed_len = len + key->cipher->tag_len;
	struct aead_request *request = engine->request;
	struct scatterlist *sg = &engine->sg[1], *source = sg;
	u8 *nonce = engine->nonce;
	int err;

	if (!key->aead && engine->aead_owner != key) {
		err = load_aead(engine, key);
		if (err)
			return err;
	}

	WRITE_ONCE(engine->last_user, key);
	/* CCM's IV starts with the size of its counter, less one. */
	if (key->cipher->mode == KDTLS_MODE_CCM)
		*nonce++ = sizeof(engine->nonce) - KDTLS_NONCE_LEN - 2;
	kdtls_nonce(nonce, key->keys.iv, number);

	sg_set_buf(sg, aad, aad_len + sealed_len);
	if (sealed) {
		source = &engine->source[1];
		sg_set_buf(source, aad, aad_len);
		sg_set_buf(source + 1, sealed, sealed_len);
	}
	if (unlikely(key->cid_len)) {
		kdtls_aad_prefix(engine->aad_prefix, key->cid_len);
		aad_len += sizeof(engine->aad_prefix);
		sg--;
		source--;
	}
	aead_request_set_tfm(request, key->aead ?: engine->aead);
	aead_request_set_ad(request, aad_len);
	aead_request_set_crypt(request, source, sg, encrypt ? len : sealed_len, engine->nonce);
	err = encrypt ? crypto_aead_encrypt(request) : crypto_aead_decrypt(request);
	return crypto_wait_req(err, &engine->wait);
}

static noinline void chacha_mask(const struct kdtls_key *key, const u8 *ciphertext, u8 mask[2])
{
	u32 words[CHACHA_KEY_SIZE / sizeof(u32)];
	u8 block[CHACHA_BLOCK_SIZE];
	struct chacha_state state;

	memcpy(words, key->keys.mask_key, sizeof(words));
	le32_to_cpu_array(words, ARRAY_SIZE(words));
	/* The sample is the block counter and then the nonce, as is this IV. */
	chacha_init(kdtls_chacha_state(&state), words, ciphertext);
	chacha20_block(kdtls_chacha_state(&state), block);
	memcpy(mask, block, 2);
	memzero_explicit(&state, sizeof(state));
	memzero_explicit(words, sizeof(words));
}

/* RFC 9147 4.2.3 */
static __always_inline void make_mask(struct engine *engine, const struct kdtls_key *key,
				      const u8 *ciphertext, u8 mask[2])
{
	u8 block[KDTLS_MASK_SAMPLE_LEN];

	if (!engine->mask) {
		chacha_mask(key, ciphertext, mask);
		return;
	}
	if (unlikely(engine->mask_owner != key)) {
		WARN_ON_ONCE(crypto_cipher_setkey(engine->mask, key->keys.mask_key,
						  key->cipher->key_len));
		WRITE_ONCE(engine->mask_owner, key);
	}
	crypto_cipher_encrypt_one(engine->mask, block, ciphertext);
	memcpy(mask, block, 2);
}

int kdtls_key_encrypt(struct kdtls_key *key, u64 number, u8 *aad, unsigned int aad_len,
		      unsigned int len, u8 mask[2])
{
	struct engine *engine = take(key);
	int err = run(engine, key, number, aad, aad_len, len, NULL, true);

	if (mask && likely(!err))
		make_mask(engine, key, aad + aad_len, mask);
	mutex_unlock(&engine->lock);
	return err;
}

int kdtls_key_decrypt(struct kdtls_key *key, u64 number, u8 *aad, unsigned int aad_len,
		      unsigned int len, const u8 *sealed)
{
	struct engine *engine = take(key);
	int err = run(engine, key, number, aad, aad_len, len, sealed, false);

	mutex_unlock(&engine->lock);
	return err;
}

void kdtls_key_mask(struct kdtls_key *key, const u8 *ciphertext, u8 mask[2])
{
	struct engine *engine = take(key);

	make_mask(engine, key, ciphertext, mask);
	mutex_unlock(&engine->lock);
}

KDTLS_IMPORT_NS("CRYPTO_INTERNAL");
