/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Encrypting and decrypting runs of records, with whichever code serves the key. It is inline
 * because a kernel's function call can cost as much as a small record's AES.
 */
#ifndef _KDTLS_CRYPTO_CRYPT_H
#define _KDTLS_CRYPTO_CRYPT_H

#include "compat/simd.h"
#include "crypto/aes_cache.h"
#include "crypto/key.h"
#include "crypto/run.h"
#include "crypto/tfm_cache.h"

/**
 * struct kdtls_aead - a key that is ready for use; lives on the caller's stack
 * @key: the caller holds its lock
 * @aes: its expanded form if the vector code serves it, and otherwise NULL
 */
struct kdtls_aead {
	struct kdtls_key *key;
	struct kdtls_aes_key *aes;
};

void kdtls_aead_mask_each(const struct kdtls_key *key, const struct kdtls_run *run);
int kdtls_aead_encrypt_each(const struct kdtls_key *key, const struct kdtls_run *run);
u32 kdtls_aead_decrypt_each(const struct kdtls_key *key, const struct kdtls_run *run);

static __always_inline bool kdtls_aead_is_vector(const struct kdtls_aead *aead)
{
	return __is_defined(KDTLS_HAVE_VECTOR_AES) && likely(aead->aes);
}

/*
 * Needs kdtls_simd_usable(), and process context if kdtls_key_may_sleep(). The caller must not
 * sleep until kdtls_aead_end().
 */
static __always_inline void kdtls_aead_begin(struct kdtls_aead *aead, struct kdtls_key *key)
{
	lockdep_assert(kdtls_simd_usable());

	aead->key = key;
	aead->aes = NULL;
	if (kdtls_key_is_vector(key)) {
		kdtls_simd_begin();
		aead->aes = kdtls_aes_cache_get(key);
	} else if (kdtls_key_may_sleep(key)) {
		lockdep_assert_preemption_enabled();
		kdtls_tfm_lock(key);
	}
}

/* Sets each record's mask from the 16 bytes at its src. Uses only @run's records and count. */
static __always_inline void kdtls_aead_masks(struct kdtls_aead *aead, const struct kdtls_run *run)
{
	if (kdtls_aead_is_vector(aead))
		kdtls_aes_call(kdtls_aes_bits, kdtls_aes_masks, aead->aes, run);
	else
		kdtls_aead_mask_each(aead->key, run);
}

/* Returns 0 or -errno. The crypto API needs each src and dst to be in the linear mapping. */
static __always_inline int kdtls_aead_encrypt(struct kdtls_aead *aead, const struct kdtls_run *run)
{
	if (!kdtls_aead_is_vector(aead))
		return kdtls_aead_encrypt_each(aead->key, run);
	if (likely(aead->key->cipher->mode == KDTLS_MODE_GCM))
		kdtls_aes_call(kdtls_aes_bits, kdtls_gcm_encrypt, aead->aes, run);
	else
		kdtls_aes_call(kdtls_aes_bits, kdtls_ccm_encrypt, aead->aes, run);
	return 0;
}

/* Bit i of the result says that record i is authentic. */
static __always_inline u32 kdtls_aead_decrypt(struct kdtls_aead *aead, const struct kdtls_run *run)
{
	if (!kdtls_aead_is_vector(aead))
		return kdtls_aead_decrypt_each(aead->key, run);
	if (likely(aead->key->cipher->mode == KDTLS_MODE_GCM))
		return kdtls_aes_call(kdtls_aes_bits, kdtls_gcm_decrypt, aead->aes, run);
	return kdtls_aes_call(kdtls_aes_bits, kdtls_ccm_decrypt, aead->aes, run);
}

static __always_inline void kdtls_aead_end(struct kdtls_aead *aead)
{
	if (kdtls_aead_is_vector(aead))
		kdtls_simd_end();
	else if (kdtls_key_may_sleep(aead->key))
		kdtls_tfm_unlock(aead->key);
}

#endif /* _KDTLS_CRYPTO_CRYPT_H */
