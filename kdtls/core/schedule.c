// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "schedule.h"

#define LABEL(name) "dtls13" name
#define LONGEST_LABEL LABEL("traffic upd")

/* HKDF-Expand-Label with no context. No output is longer than one hash. */
static int kdtls_hkdf_expand_label(const struct kdtls_cipher *cipher, const u8 *secret,
				   kdtls_hmac_fn *hmac, void *context, const char *label, u8 *out,
				   unsigned int out_len)
{
	u8 info[sizeof(LONGEST_LABEL) + 4];
	unsigned int label_len = strlen(label);

	put_unaligned_be16(out_len, info);
	info[2] = label_len;
	memcpy(info + 3, label, label_len);
	info[3 + label_len] = 0; /* the context's length */
	info[4 + label_len] = 1; /* HKDF's block counter */
	return hmac(context, secret, cipher->hash_len, info, label_len + 5, out, out_len);
}

int kdtls_derive_keys(const struct kdtls_cipher *cipher, const u8 *secret, kdtls_hmac_fn *hmac,
		      void *context, struct kdtls_keys *keys)
{
	int err;

	err = kdtls_hkdf_expand_label(cipher, secret, hmac, context, LABEL("key"), keys->key,
				      cipher->key_len);
	if (err)
		return err;
	err = kdtls_hkdf_expand_label(cipher, secret, hmac, context, LABEL("iv"), keys->iv,
				      KDTLS_NONCE_LEN);
	if (err)
		return err;
	return kdtls_hkdf_expand_label(cipher, secret, hmac, context, LABEL("sn"), keys->mask_key,
				       cipher->key_len);
}

int kdtls_derive_next(const struct kdtls_cipher *cipher, const u8 *secret, kdtls_hmac_fn *hmac,
		      void *context, u8 *next)
{
	return kdtls_hkdf_expand_label(cipher, secret, hmac, context, LONGEST_LABEL, next,
				       cipher->hash_len);
}

void kdtls_split_keys(const struct kdtls_cipher *cipher, const u8 *secret, struct kdtls_keys *keys)
{
	memset(keys, 0, sizeof(*keys));
	memcpy(keys->key, secret, cipher->key_len);
	memcpy(keys->iv, secret + cipher->key_len, KDTLS_NONCE_LEN - cipher->explicit_len);
}
