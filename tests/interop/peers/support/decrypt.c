// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/kdf.h>

#include "decrypt.h"

#define MASTER_SECRET_LEN 48
#define KEY_EXPANSION "key expansion"

static int hmac(void *context, const u8 *secret, unsigned int secret_len, const u8 *data,
		unsigned int data_len, u8 *out, unsigned int out_len)
{
	u8 whole[EVP_MAX_MD_SIZE];

	HMAC(secret_len == 32 ? EVP_sha256() : EVP_sha384(), secret, secret_len, data, data_len,
	     whole, NULL);
	memcpy(out, whole, out_len);
	return 0;
}

static void derive(struct epoch_keys *keys, const struct kdtls_cipher *cipher, const u8 *secret,
		   u64 epoch)
{
	*keys = (struct epoch_keys){ .cipher = cipher, .epoch = epoch };
	memcpy(keys->secret, secret, cipher->hash_len);
	kdtls_derive_keys(cipher, secret, hmac, NULL, &keys->keys);
}

void keys_from_secret(struct epoch_keys *keys, const struct suite *suite, const u8 *secret,
		      u64 epoch)
{
	derive(keys, kdtls_cipher_find(suite->cipher, DTLS_PROTOCOL_1_3), secret, epoch);
}

void keys_after_update(struct epoch_keys *next, const struct epoch_keys *keys)
{
	u8 secret[KDTLS_MAX_SECRET_LEN];

	kdtls_derive_next(keys->cipher, keys->secret, hmac, NULL, secret);
	derive(next, keys->cipher, secret, keys->epoch + 1);
}

/* RFC 5246 6.3 */
void keys_from_master(struct epoch_keys *keys, const struct suite *suite, const u8 *master,
		      const u8 randoms[2][KDTLS_RANDOM_LEN], enum side side)
{
	const struct kdtls_cipher *cipher = kdtls_cipher_find(suite->cipher, DTLS_PROTOCOL_1_2);
	size_t iv_len = KDTLS_NONCE_LEN - cipher->explicit_len;
	char *hash = strstr(suite->name, "SHA384") ? "SHA384" : "SHA256";
	OSSL_PARAM parameters[] = {
		OSSL_PARAM_utf8_string(OSSL_KDF_PARAM_DIGEST, hash, strlen(hash)),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_SECRET, (u8 *)master, MASTER_SECRET_LEN),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_SEED, KEY_EXPANSION, strlen(KEY_EXPANSION)),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_SEED, (u8 *)randoms[SERVER],
					KDTLS_RANDOM_LEN),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_SEED, (u8 *)randoms[CLIENT],
					KDTLS_RANDOM_LEN),
		OSSL_PARAM_END
	};
	u8 block[2 * (KDTLS_MAX_KEY_LEN + KDTLS_NONCE_LEN)] = {};
	EVP_KDF *prf = EVP_KDF_fetch(NULL, "TLS1-PRF", NULL);
	EVP_KDF_CTX *context = EVP_KDF_CTX_new(prf);

	EVP_KDF_derive(context, block, sizeof(block), parameters);
	EVP_KDF_CTX_free(context);
	EVP_KDF_free(prf);

	*keys = (struct epoch_keys){ .cipher = cipher, .epoch = KDTLS_EPOCH_1_2 };
	memcpy(keys->keys.key, block + side * cipher->key_len, cipher->key_len);
	memcpy(keys->keys.iv, block + 2 * cipher->key_len + side * iv_len, iv_len);
}

static struct algorithms {
	enum kdtls_mode mode;
	int key_len;
	const char *names[2];
	EVP_CIPHER *aead;
	EVP_CIPHER *mask;
} algorithms[] = {
	{ KDTLS_MODE_GCM, 16, .names = { "AES-128-GCM", "AES-128-ECB" } },
	{ KDTLS_MODE_GCM, 32, .names = { "AES-256-GCM", "AES-256-ECB" } },
	{ KDTLS_MODE_CCM, 16, .names = { "AES-128-CCM", "AES-128-ECB" } },
	{ KDTLS_MODE_CCM, 32, .names = { "AES-256-CCM", "AES-256-ECB" } },
	{ KDTLS_MODE_CHACHA20_POLY1305, 32, .names = { "ChaCha20-Poly1305", "ChaCha20" } },
};

/* Fetch them once, since a fetch for each record would be slow. */
static void __attribute__((constructor)) fetch_algorithms(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(algorithms); i++) {
		algorithms[i].aead = EVP_CIPHER_fetch(NULL, algorithms[i].names[0], NULL);
		algorithms[i].mask = EVP_CIPHER_fetch(NULL, algorithms[i].names[1], NULL);
	}
}

static const struct algorithms *algorithms_of(const struct epoch_keys *keys)
{
	const struct algorithms *found = algorithms;

	while (found->mode != keys->cipher->mode || found->key_len != keys->cipher->key_len)
		found++;
	return found;
}

/* Takes the nonce, and the content's length, from @plaintext. */
static bool decrypt(const struct epoch_keys *keys, const u8 *aad, int aad_len, const u8 *ciphertext,
		    struct plaintext *plaintext)
{
	bool is_ccm = keys->cipher->mode == KDTLS_MODE_CCM, authentic;
	EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
	int len;

	authentic = EVP_DecryptInit(context, algorithms_of(keys)->aead, NULL, NULL) &&
		    EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_IVLEN, KDTLS_NONCE_LEN, NULL) &&
		    EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, keys->cipher->tag_len,
					(u8 *)ciphertext + plaintext->len) &&
		    EVP_DecryptInit(context, NULL, keys->keys.key, plaintext->nonce) &&
		    (!is_ccm || EVP_DecryptUpdate(context, NULL, &len, NULL, plaintext->len)) &&
		    EVP_DecryptUpdate(context, NULL, &len, aad, aad_len) &&
		    EVP_DecryptUpdate(context, plaintext->content, &len, ciphertext,
				      plaintext->len) &&
		    (is_ccm || EVP_DecryptFinal(context, plaintext->content + len, &len));
	EVP_CIPHER_CTX_free(context);
	return authentic;
}

static void make_mask(const struct epoch_keys *keys, const u8 *sample, u8 *mask)
{
	bool is_chacha = keys->cipher->mode == KDTLS_MODE_CHACHA20_POLY1305;
	static const u8 zeros[KDTLS_MASK_SAMPLE_LEN];
	EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
	int len;

	EVP_EncryptInit(context, algorithms_of(keys)->mask, keys->keys.mask_key, sample);
	EVP_EncryptUpdate(context, mask, &len, is_chacha ? zeros : sample, KDTLS_MASK_SAMPLE_LEN);
	EVP_CIPHER_CTX_free(context);
}

static bool decrypt_1_3(struct epoch_keys *keys, const struct kdtls_header *header,
			const u8 *record, struct plaintext *plaintext)
{
	u8 aad[KDTLS_UNIFIED_HEADER_LEN + UINT8_MAX], mask[2 * KDTLS_MASK_SAMPLE_LEN];

	memcpy(aad, record, header->len);
	make_mask(keys, record + header->len, mask);
	plaintext->seq = kdtls_seq_expand(keys->next_seq, kdtls_header_unmask(header, aad, mask),
					  header->seq_len);
	plaintext->len = header->body_len - keys->cipher->tag_len;
	kdtls_nonce(plaintext->nonce, keys->keys.iv, plaintext->seq);
	if (!decrypt(keys, aad, header->len, record + header->len, plaintext))
		return false;
	keys->next_seq = MAX(keys->next_seq, plaintext->seq + 1);
	plaintext->len = kdtls_inner_parse(plaintext->content, plaintext->len, &plaintext->type);
	return plaintext->len >= 0;
}

/* RFC 9146 5.3 */
static bool decrypt_with_cid(const struct epoch_keys *keys, const struct kdtls_header *header,
			     const u8 *record, struct plaintext *plaintext)
{
	u8 aad[KDTLS_AAD_PREFIX_LEN + KDTLS_CLASSIC_HEADER_LEN + UINT8_MAX];
	int aad_len = KDTLS_AAD_PREFIX_LEN + header->len;

	kdtls_aad_prefix(aad, header->cid_len);
	memcpy(aad + KDTLS_AAD_PREFIX_LEN, record, header->len);
	put_unaligned_be16(plaintext->len, aad + aad_len - 2);
	if (!decrypt(keys, aad, aad_len, record + header->len + keys->cipher->explicit_len,
		     plaintext))
		return false;
	plaintext->len = kdtls_inner_parse(plaintext->content, plaintext->len, &plaintext->type);
	return plaintext->len >= 0;
}

static bool decrypt_1_2(const struct epoch_keys *keys, const struct kdtls_header *header,
			const u8 *record, struct plaintext *plaintext)
{
	const u8 *body = record + header->len;
	u64 number = kdtls_number_1_2(header->epoch, header->seq);
	int explicit_len = keys->cipher->explicit_len;
	u8 aad[KDTLS_AAD_1_2_LEN];

	plaintext->type = header->type;
	plaintext->seq = header->seq;
	plaintext->len = (int)header->body_len - explicit_len - keys->cipher->tag_len;
	if (plaintext->len < 0)
		return false;
	kdtls_nonce(plaintext->nonce, keys->keys.iv,
		    explicit_len ? get_unaligned_be64(body) : number);
	if (header->cid_len)
		return decrypt_with_cid(keys, header, record, plaintext);
	kdtls_aad_1_2(aad, number, header->type, header->version, plaintext->len);
	return decrypt(keys, aad, sizeof(aad), body + explicit_len, plaintext);
}

bool decrypt_record(struct epoch_keys *keys, const struct kdtls_header *header, const u8 *record,
		    struct plaintext *plaintext)
{
	if (!keys->cipher)
		return false;
	if (header->unified)
		return decrypt_1_3(keys, header, record, plaintext);
	return decrypt_1_2(keys, header, record, plaintext);
}
