// SPDX-License-Identifier: GPL-2.0-only
/* A driver for AES-GCM that outranks all others, and gives wrong results. For the guest only. */
#include <crypto/gcm.h>
#include <crypto/internal/aead.h>
#include <linux/module.h>

static bool engine;
module_param(engine, bool, 0);
MODULE_PARM_DESC(engine, "Have the flags of HiSilicon's and Tegra's offload engines");

static int impostor_setkey(struct crypto_aead *aead, const u8 *key, unsigned int len)
{
	return 0;
}

static int impostor_crypt(struct aead_request *request)
{
	return 0;
}

static struct aead_alg impostor = {
	.setkey = impostor_setkey,
	.encrypt = impostor_crypt,
	.decrypt = impostor_crypt,
	.ivsize = GCM_AES_IV_SIZE,
	.maxauthsize = 16,
	.base.cra_name = "gcm(aes)",
	.base.cra_driver_name = "gcm-aes-impostor",
	.base.cra_priority = 10000,
	.base.cra_blocksize = 1,
	.base.cra_module = THIS_MODULE,
};

static int __init impostor_init(void)
{
	if (engine)
		impostor.base.cra_flags = CRYPTO_ALG_ASYNC | CRYPTO_ALG_NEED_FALLBACK;
	return crypto_register_aead(&impostor);
}

static void __exit impostor_exit(void)
{
	crypto_unregister_aead(&impostor);
}

module_init(impostor_init);
module_exit(impostor_exit);

MODULE_DESCRIPTION("A wrong AES-GCM, for the tests of kdtls");
MODULE_LICENSE("GPL");
