/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_CRYPTO_CHACHA_H
#define _KDTLS_CRYPTO_CHACHA_H

#include "crypto/key.h"
#include "crypto/run.h"

void kdtls_chacha_mask(const struct kdtls_key *key, const u8 *sample, u8 mask[2]);
/* These two need KDTLS_HAVE_CHACHA_LIBRARY. Encryption is in place, at @record's dst. */
void kdtls_chacha_encrypt(const struct kdtls_key *key, const struct kdtls_run *run,
			  const struct kdtls_run_record *record);
bool kdtls_chacha_decrypt(const struct kdtls_key *key, const struct kdtls_run *run,
			  const struct kdtls_run_record *record);

#endif /* _KDTLS_CRYPTO_CHACHA_H */
