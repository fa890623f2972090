// SPDX-License-Identifier: GPL-2.0-only
/* Choosing, at load, which code serves each cipher. */
#include <linux/fips.h>
#include <linux/moduleparam.h>
#include <linux/sysfs.h>

#include "compat/crypto.h"
#include "crypto/backend.h"
#include "crypto/crypt.h"
#include "crypto/selftest.h"

#define MIN_VECTOR_BITS 128

static bool crypto_api;
module_param(crypto_api, bool, 0444);
MODULE_PARM_DESC(crypto_api, "Run every cipher on the kernel's crypto API (default: N)");

static enum kdtls_backend backends[KDTLS_CIPHER_IDS] __ro_after_init;

enum kdtls_backend kdtls_backend_of(const struct kdtls_cipher *cipher)
{
	return backends[cipher->id];
}

static const char *kdtls_backend_name(enum kdtls_backend backend)
{
	if (backend == KDTLS_BACKEND_LIBRARY || !__is_defined(KDTLS_HAVE_VECTOR_AES))
		return "kdtls-chacha20-poly1305-lib";
	if (IS_ENABLED(CONFIG_ARM64))
		return "kdtls-aes-ce";
	if (kdtls_aes_bits == MIN_VECTOR_BITS)
		return "kdtls-aesni-avx";
	return kdtls_aes_bits == 256 ? "kdtls-vaes-avx2" : "kdtls-vaes-avx512";
}

const char *kdtls_backend_driver(const struct kdtls_cipher *cipher)
{
	enum kdtls_backend backend = kdtls_backend_of(cipher);

	return backend == KDTLS_BACKEND_API ? kdtls_tfm_cache_driver(cipher) :
					      kdtls_backend_name(backend);
}

/* Read-only parameters tell an operator, and kdtls doctor, what each mode runs on. */
static int kdtls_backend_show(char *buffer, const struct kernel_param *param)
{
	enum kdtls_backend backend = *(enum kdtls_backend *)param->arg;

	return sysfs_emit(buffer, "%s\n",
			  backend == KDTLS_BACKEND_API ? "crypto-api" :
							 kdtls_backend_name(backend));
}

static int kdtls_backend_refuse(const char *value, const struct kernel_param *param)
{
	return -EPERM;
}

static const struct kernel_param_ops driver_ops = {
	.set = kdtls_backend_refuse,
	.get = kdtls_backend_show,
};

module_param_cb(gcm_driver, &driver_ops, &backends[DTLS_CIPHER_AES_128_GCM], 0444);
MODULE_PARM_DESC(gcm_driver, "The code that AES-GCM runs on (read-only)");
module_param_cb(ccm_driver, &driver_ops, &backends[DTLS_CIPHER_AES_128_CCM], 0444);
MODULE_PARM_DESC(ccm_driver, "The code that AES-CCM runs on (read-only)");
module_param_cb(chacha_driver, &driver_ops, &backends[DTLS_CIPHER_CHACHA20_POLY1305], 0444);
MODULE_PARM_DESC(chacha_driver, "The code that ChaCha20-Poly1305 runs on (read-only)");

static enum kdtls_backend __init kdtls_backend_candidate(const struct kdtls_cipher *cipher)
{
	return cipher->mode == KDTLS_MODE_CHACHA20_POLY1305 ? KDTLS_BACKEND_LIBRARY :
							      KDTLS_BACKEND_VECTOR;
}

/*
 * Gives @backend each of its ciphers that the crypto API has too, and so can check. If they
 * disagree on any, it gets none, and the result is -EBADMSG.
 */
static int __init kdtls_backend_try(enum kdtls_backend backend)
{
	const struct kdtls_cipher *cipher;
	unsigned long passed = 0;
	unsigned int id;
	int err;

	for (id = DTLS_CIPHER_AES_128_GCM; id < KDTLS_CIPHER_IDS; id++) {
		cipher = kdtls_cipher_find(id, DTLS_PROTOCOL_1_2);
		if (kdtls_backend_candidate(cipher) != backend)
			continue;
		err = kdtls_selftest(cipher, backend);
		if (err == -EBADMSG)
			pr_err("%s disagrees with the crypto API's %s, and is not used\n",
			       kdtls_backend_name(backend), kdtls_tfm_cache_driver(cipher));
		if (err == -EBADMSG || err == -ENOMEM)
			return err;
		if (err)
			pr_info("cipher %u cannot be checked, and stays on the crypto API: %pe\n",
				id, ERR_PTR(err));
		else
			__set_bit(id, &passed);
	}
	for_each_set_bit(id, &passed, KDTLS_CIPHER_IDS)
		backends[id] = backend;
	return 0;
}

static int __init kdtls_backend_try_widths(void)
{
	unsigned int bits;
	int err;

	for (bits = kdtls_simd_aes_bits(); bits >= MIN_VECTOR_BITS; bits /= 2) {
		err = kdtls_aes_cache_init(bits) ?: kdtls_backend_try(KDTLS_BACKEND_VECTOR);
		if (!err)
			return 0;
		kdtls_aes_cache_destroy();
		if (err != -EBADMSG)
			return err;
	}
	return 0;
}

int __init kdtls_backends_init(void)
{
	int err = 0;

	if (crypto_api || fips_enabled)
		return 0;
	if (__is_defined(KDTLS_HAVE_CHACHA_LIBRARY))
		err = kdtls_backend_try(KDTLS_BACKEND_LIBRARY);
	if (__is_defined(KDTLS_HAVE_VECTOR_AES) && err != -ENOMEM)
		err = kdtls_backend_try_widths();
	/* Let go of the drivers that were the reference: a faster one may load later. */
	kdtls_tfm_cache_destroy();
	return err == -EBADMSG ? 0 : err;
}

void kdtls_backends_destroy(void)
{
	if (__is_defined(KDTLS_HAVE_VECTOR_AES))
		kdtls_aes_cache_destroy();
	kdtls_tfm_cache_destroy();
}
