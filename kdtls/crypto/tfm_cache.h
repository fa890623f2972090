/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_CRYPTO_TFM_CACHE_H
#define _KDTLS_CRYPTO_TFM_CACHE_H

#include "core/cipher.h"
#include "crypto/key.h"
#include "crypto/run.h"

/* That of DTLS 1.2 with the longest connection ID */
#define KDTLS_MAX_AAD_LEN 278

int kdtls_tfm_cache_probe(const struct kdtls_cipher *cipher);
const char *kdtls_tfm_cache_driver(const struct kdtls_cipher *cipher);
int kdtls_tfm_cache_add_key(struct kdtls_key *key);
void kdtls_tfm_cache_remove_key(const struct kdtls_key *key);
void kdtls_tfm_cache_destroy(void);

void kdtls_tfm_lock(struct kdtls_key *key);
void kdtls_tfm_unlock(const struct kdtls_key *key);
/* These need kdtls_tfm_lock(). Encryption is in place, at @record's dst. */
void kdtls_tfm_mask(const struct kdtls_key *key, const u8 *sample, u8 mask[2]);
int kdtls_tfm_encrypt(const struct kdtls_key *key, const struct kdtls_run *run,
		      const struct kdtls_run_record *record);
bool kdtls_tfm_decrypt(const struct kdtls_key *key, const struct kdtls_run *run,
		       const struct kdtls_run_record *record);

#endif /* _KDTLS_CRYPTO_TFM_CACHE_H */
