// SPDX-License-Identifier: GPL-2.0-only
/* Runs for the code that takes one record at a time: the crypto API and the ChaCha20 library. */
#include "compat/crypto.h"
#include "crypto/chacha_poly.h"
#include "crypto/crypt.h"

static bool kdtls_key_uses_library(const struct kdtls_key *key)
{
	return __is_defined(KDTLS_HAVE_CHACHA_LIBRARY) && key->backend == KDTLS_BACKEND_LIBRARY;
}

static void kdtls_aead_mask(const struct kdtls_key *key, const u8 *sample, u8 mask[2])
{
	if (key->cipher->mode == KDTLS_MODE_CHACHA20_POLY1305)
		kdtls_chacha_mask(key, sample, mask);
	else
		kdtls_tfm_mask(key, sample, mask);
}

void kdtls_aead_mask_each(const struct kdtls_key *key, const struct kdtls_run *run)
{
	struct kdtls_run_record *record;

	for (record = run->records; record < run->records + run->count; record++)
		kdtls_aead_mask(key, record->src, record->mask);
}

int kdtls_aead_encrypt_each(const struct kdtls_key *key, const struct kdtls_run *run)
{
	struct kdtls_run_record *record;
	int err = 0;

	for (record = run->records; record < run->records + run->count; record++) {
		if (record->src != record->dst)
			memcpy(record->dst, record->src, run->len - run->split_last);
		if (run->split_last)
			record->dst[run->len - 1] = run->last;
		if (kdtls_key_uses_library(key))
			kdtls_chacha_encrypt(key, run, record);
		else
			err = kdtls_tfm_encrypt(key, run, record);
		if (unlikely(err))
			return err;
		if (run->want_masks)
			kdtls_aead_mask(key, record->dst, record->mask);
	}
	return 0;
}

u32 kdtls_aead_decrypt_each(const struct kdtls_key *key, const struct kdtls_run *run)
{
	struct kdtls_run_record *record = run->records;
	u32 authentic = 0;
	unsigned int i;

	for (i = 0; i < run->count; i++, record++) {
		if (kdtls_key_uses_library(key) ? kdtls_chacha_decrypt(key, run, record) :
						  kdtls_tfm_decrypt(key, run, record))
			authentic |= BIT(i);
		if (run->split_last)
			record->last = record->dst[run->len - 1];
	}
	return authentic;
}
