// SPDX-License-Identifier: MIT
/* Calls the objects that Kbuild made of kdtls/crypto/aes/, as the module does. */
#include "../../module/crypto/vector.h"
#include "model.h"

#define KEY_LEN 16

static unsigned int bits;
static union vector_key expanded;

unsigned int cipher_init(void)
{
	bits = vector_bits();
	if (!bits)
		errx(1, "the module's own ciphers cannot run on this CPU");
	kdtls_aes_call(bits, kdtls_aes_expand, &expanded.key, payload, payload + KEY_LEN,
		       payload + 2 * KEY_LEN, KEY_LEN, RECORD_TAG);
	return bits;
}

void cipher_masks(const struct kdtls_run *run)
{
	kdtls_aes_call(bits, kdtls_aes_masks, &expanded.key, run);
}

void cipher_encrypt(const struct kdtls_run *run)
{
	kdtls_aes_call(bits, kdtls_gcm_encrypt, &expanded.key, run);
}

uint32_t cipher_decrypt(const struct kdtls_run *run)
{
	return kdtls_aes_call(bits, kdtls_gcm_decrypt, &expanded.key, run);
}
