/* SPDX-License-Identifier: GPL-2.0-only */
/* The entry points of one width. */
#ifndef _KDTLS_CRYPTO_AES_ENTRY_H
#define _KDTLS_CRYPTO_AES_ENTRY_H

#include <linux/compiler.h>

#include "crypto/aes/ccm.h"
#include "crypto/aes/gcm.h"

static __always_inline struct kdtls_aes_result kdtls_aes_leave(u32 authentic)
{
	return (struct kdtls_aes_result){ authentic, kdtls_vec_leave() };
}

struct kdtls_aes_result KDTLS_VEC_NAME(kdtls_aes_expand)(struct kdtls_aes_key *key,
							 const u8 *secret, const u8 *mask_secret,
							 const u8 *iv, unsigned int key_len,
							 unsigned int tag_len)
{
	key->tag_len = tag_len;
	kdtls_aes_expand(key, secret, mask_secret, iv, key_len > KDTLS_AES_BLOCK);
	return kdtls_aes_leave(0);
}

struct kdtls_aes_result KDTLS_VEC_NAME(kdtls_aes_masks)(struct kdtls_aes_key *key,
							const struct kdtls_run *run)
{
	kdtls_aes_masks(key, run, false);
	return kdtls_aes_leave(0);
}

struct kdtls_aes_result KDTLS_VEC_NAME(kdtls_gcm_encrypt)(struct kdtls_aes_key *key,
							  const struct kdtls_run *run)
{
	kdtls_gcm_run(key, run, true);
	if (run->want_masks)
		kdtls_aes_masks(key, run, true);
	return kdtls_aes_leave(0);
}

struct kdtls_aes_result KDTLS_VEC_NAME(kdtls_gcm_decrypt)(struct kdtls_aes_key *key,
							  const struct kdtls_run *run)
{
	return kdtls_aes_leave(kdtls_gcm_run(key, run, false));
}

struct kdtls_aes_result KDTLS_VEC_NAME(kdtls_ccm_encrypt)(struct kdtls_aes_key *key,
							  const struct kdtls_run *run)
{
	kdtls_ccm_run(key, run, true);
	if (run->want_masks)
		kdtls_aes_masks(key, run, true);
	return kdtls_aes_leave(0);
}

struct kdtls_aes_result KDTLS_VEC_NAME(kdtls_ccm_decrypt)(struct kdtls_aes_key *key,
							  const struct kdtls_run *run)
{
	return kdtls_aes_leave(kdtls_ccm_run(key, run, false));
}

#endif /* _KDTLS_CRYPTO_AES_ENTRY_H */
