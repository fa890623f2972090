// SPDX-License-Identifier: MIT
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "wire/record.h"

/* One AEAD operation, in place. The tag follows the @len bytes of @text. */
struct aead_op {
	bool encrypt;
	u64 number;
	const u8 *aad;
	int aad_len;
	u8 *text;
	int len;
};

/* @context already has @secret as its key, which saves most of an HMAC's cost. */
static int hmac(void *context, const u8 *secret, unsigned int secret_len, const u8 *data,
		unsigned int data_len, u8 *out, unsigned int out_len)
{
	u8 whole[EVP_MAX_MD_SIZE];

	if (!EVP_MAC_init(context, NULL, 0, NULL) || !EVP_MAC_update(context, data, data_len) ||
	    !EVP_MAC_final(context, whole, NULL, sizeof(whole)))
		return -ENOMEM;
	memcpy(out, whole, out_len);
	explicit_bzero(whole, sizeof(whole));
	return 0;
}

static bool derive_keys(struct kdtls_keys *keys, const struct kdtls_cipher *cipher,
			const u8 *secret)
{
	char *hash = cipher->hash_len == SHA384_DIGEST_LENGTH ? "SHA384" : "SHA256";
	OSSL_PARAM params[] = { OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, hash, strlen(hash)),
				OSSL_PARAM_END };
	EVP_MAC *mac = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_HMAC, NULL);
	EVP_MAC_CTX *ctx = mac ? EVP_MAC_CTX_new(mac) : NULL;
	bool derived = ctx && EVP_MAC_init(ctx, secret, cipher->hash_len, params) &&
		       !kdtls_derive_keys(cipher, secret, hmac, ctx, keys);

	EVP_MAC_CTX_free(ctx);
	EVP_MAC_free(mac);
	return derived;
}

static const EVP_CIPHER *aead_of(const struct kdtls_cipher *cipher)
{
	if (cipher->mode == KDTLS_MODE_GCM)
		return cipher->key_len == 16 ? EVP_aes_128_gcm() : EVP_aes_256_gcm();
	if (cipher->mode == KDTLS_MODE_CCM)
		return cipher->key_len == 16 ? EVP_aes_128_ccm() : EVP_aes_256_ccm();
	return EVP_chacha20_poly1305();
}

static const EVP_CIPHER *mask_cipher_of(const struct kdtls_cipher *cipher)
{
	if (cipher->mode == KDTLS_MODE_CHACHA20_POLY1305)
		return EVP_chacha20();
	return cipher->key_len == 16 ? EVP_aes_128_ecb() : EVP_aes_256_ecb();
}

static bool cipher_ctrl(EVP_CIPHER_CTX *ctx, int request, int len, void *data)
{
	return EVP_CIPHER_CTX_ctrl(ctx, request, len, data) > 0;
}

/* Completes @traffic, whose @keys are set, or else clears it. */
static bool init_aead(struct kdtls_traffic_keys *traffic, const struct kdtls_cipher *cipher)
{
	EVP_CIPHER_CTX *ctx = EVP_CIPHER_CTX_new();

	traffic->cipher = cipher;
	traffic->aead = ctx;
	/* CCM must be told the lengths of the nonce and the tag before the key. */
	if (ctx && EVP_EncryptInit_ex(ctx, aead_of(cipher), NULL, NULL, NULL) &&
	    (cipher->mode != KDTLS_MODE_CCM ||
	     (cipher_ctrl(ctx, EVP_CTRL_AEAD_SET_IVLEN, KDTLS_NONCE_LEN, NULL) &&
	      cipher_ctrl(ctx, EVP_CTRL_AEAD_SET_TAG, cipher->tag_len, NULL))) &&
	    EVP_EncryptInit_ex(ctx, NULL, NULL, traffic->keys.key, NULL))
		return true;
	kdtls_traffic_keys_clear(traffic);
	return false;
}

bool kdtls_traffic_keys_init_1_2(struct kdtls_traffic_keys *traffic,
				 const struct kdtls_cipher *cipher, const u8 *secret)
{
	kdtls_traffic_keys_clear(traffic);
	kdtls_split_keys(cipher, secret, &traffic->keys);
	return init_aead(traffic, cipher);
}

bool kdtls_traffic_keys_init_1_3(struct kdtls_traffic_keys *traffic,
				 const struct kdtls_cipher *cipher, const u8 *secret)
{
	kdtls_traffic_keys_clear(traffic);
	traffic->mask = EVP_CIPHER_CTX_new();
	if (traffic->mask && derive_keys(&traffic->keys, cipher, secret) &&
	    EVP_EncryptInit_ex(traffic->mask, mask_cipher_of(cipher), NULL, traffic->keys.mask_key,
			       NULL))
		return init_aead(traffic, cipher);
	kdtls_traffic_keys_clear(traffic);
	return false;
}

void kdtls_traffic_keys_clear(struct kdtls_traffic_keys *traffic)
{
	EVP_CIPHER_CTX_free(traffic->aead);
	EVP_CIPHER_CTX_free(traffic->mask);
	explicit_bzero(traffic, sizeof(*traffic));
}

static bool run_aead(const struct kdtls_traffic_keys *traffic, const struct aead_op *op)
{
	const struct kdtls_cipher *cipher = traffic->cipher;
	bool ccm = cipher->mode == KDTLS_MODE_CCM;
	u8 nonce[KDTLS_NONCE_LEN], *tag = op->text + op->len;
	EVP_CIPHER_CTX *ctx = traffic->aead;
	int written;

	kdtls_nonce(nonce, traffic->keys.iv, op->number);
	/* CCM changes direction only when given a key, and must be told the text's length first. */
	return EVP_CipherInit_ex(ctx, NULL, NULL, ccm ? traffic->keys.key : NULL, nonce,
				 op->encrypt) &&
	       (op->encrypt || cipher_ctrl(ctx, EVP_CTRL_AEAD_SET_TAG, cipher->tag_len, tag)) &&
	       (!ccm || EVP_CipherUpdate(ctx, NULL, &written, NULL, op->len)) &&
	       EVP_CipherUpdate(ctx, NULL, &written, op->aad, op->aad_len) &&
	       EVP_CipherUpdate(ctx, op->text, &written, op->text, op->len) &&
	       EVP_CipherFinal_ex(ctx, tag, &written) &&
	       (!op->encrypt || cipher_ctrl(ctx, EVP_CTRL_AEAD_GET_TAG, cipher->tag_len, tag));
}

/* RFC 9147 4.2.3. OpenSSL's ChaCha20 takes the counter and the nonce as one IV. */
static bool make_mask(const struct kdtls_traffic_keys *traffic, const u8 *sample,
		      u8 mask[KDTLS_MASK_SAMPLE_LEN])
{
	static const u8 zeros[KDTLS_MASK_SAMPLE_LEN];
	bool chacha = traffic->cipher->mode == KDTLS_MODE_CHACHA20_POLY1305;
	int written;

	return (!chacha || EVP_EncryptInit_ex(traffic->mask, NULL, NULL, NULL, sample)) &&
	       EVP_EncryptUpdate(traffic->mask, mask, &written, chacha ? zeros : sample,
				 sizeof(zeros));
}

static int encrypt_1_3(const struct kdtls_traffic_keys *traffic,
		       const struct kdtls_plaintext *plain, const u8 *cid, u8 cid_len, u8 *record)
{
	struct aead_op op = {
		.encrypt = true,
		.number = plain->seq,
		.aad = record,
		.aad_len = KDTLS_UNIFIED_HEADER_LEN + cid_len,
		.text = record + KDTLS_UNIFIED_HEADER_LEN + cid_len,
		.len = plain->len + 1,
	};
	int body_len = op.len + traffic->cipher->tag_len;
	u8 mask[KDTLS_MASK_SAMPLE_LEN];

	kdtls_unified_write(record, cid, cid_len, plain->epoch, plain->seq, body_len);
	memcpy(op.text, plain->content, plain->len);
	op.text[plain->len] = plain->type;
	if (!run_aead(traffic, &op) || !make_mask(traffic, op.text, mask))
		return -1;
	kdtls_unified_mask(record, cid_len, mask);
	return op.aad_len + body_len;
}

static int encrypt_1_2(const struct kdtls_traffic_keys *traffic,
		       const struct kdtls_plaintext *plain, u8 *record)
{
	const struct kdtls_cipher *cipher = traffic->cipher;
	int body_len = cipher->explicit_len + plain->len + cipher->tag_len;
	u8 aad[KDTLS_AAD_1_2_LEN];
	struct aead_op op = {
		.encrypt = true,
		.number = kdtls_number_1_2(plain->epoch, plain->seq),
		.aad = aad,
		.aad_len = sizeof(aad),
		.text = record + KDTLS_CLASSIC_HEADER_LEN + cipher->explicit_len,
		.len = plain->len,
	};

	kdtls_classic_write(record, plain->type, plain->epoch, plain->seq, body_len);
	kdtls_put_be(op.number, record + KDTLS_CLASSIC_HEADER_LEN, cipher->explicit_len);
	kdtls_aad_1_2(aad, op.number, plain->type, DTLS_PROTOCOL_1_2, plain->len);
	memcpy(op.text, plain->content, plain->len);
	return run_aead(traffic, &op) ? KDTLS_CLASSIC_HEADER_LEN + body_len : -1;
}

int kdtls_plaintext_write(const struct kdtls_plaintext *plain, u16 version, u8 *record)
{
	kdtls_classic_write(record, plain->type, plain->epoch, plain->seq, plain->len);
	put_unaligned_be16(version, record + 1);
	memcpy(record + KDTLS_CLASSIC_HEADER_LEN, plain->content, plain->len);
	return KDTLS_CLASSIC_HEADER_LEN + plain->len;
}

int kdtls_hs_encrypt(const struct kdtls_traffic_keys *traffic, const struct kdtls_plaintext *plain,
		     const struct dtls_cid *cid, u8 *record)
{
	if (!traffic->cipher)
		return -1;
	if (plain->epoch == KDTLS_EPOCH_1_2)
		return encrypt_1_2(traffic, plain, record);
	return encrypt_1_3(traffic, plain, cid ? cid->id : NULL, cid ? cid->len : 0, record);
}

bool kdtls_hs_decrypt(const struct kdtls_traffic_keys *traffic, const struct kdtls_header *header,
		      u8 *record, u64 expected, struct kdtls_plaintext *plain)
{
	struct aead_op op = {
		.aad = record,
		.aad_len = header->len,
		.text = record + header->len,
		.len = (int)header->body_len - traffic->cipher->tag_len,
	};
	u8 mask[KDTLS_MASK_SAMPLE_LEN];
	int len;

	if (op.len <= 0 || !make_mask(traffic, op.text, mask))
		return false;
	op.number = kdtls_seq_expand(expected, kdtls_header_unmask(header, record, mask),
				     header->seq_len);
	if (!run_aead(traffic, &op))
		return false;
	len = kdtls_inner_parse(op.text, op.len, &plain->type);
	plain->epoch = header->epoch;
	plain->seq = op.number;
	plain->content = op.text;
	plain->len = len;
	return len >= 0;
}

bool kdtls_hs_decrypt_1_2(const struct kdtls_traffic_keys *traffic,
			  const struct kdtls_header *header, u8 *record,
			  struct kdtls_plaintext *plain)
{
	const struct kdtls_cipher *cipher = traffic->cipher;
	u8 aad[KDTLS_AAD_1_2_LEN];
	struct aead_op op = {
		.number = kdtls_number_1_2(header->epoch, header->seq),
		.aad = aad,
		.aad_len = sizeof(aad),
		.text = record + header->len + cipher->explicit_len,
		.len = (int)header->body_len - cipher->explicit_len - cipher->tag_len,
	};

	if (op.len < 0)
		return false;
	kdtls_aad_1_2(aad, op.number, header->type, header->version, op.len);
	if (cipher->explicit_len)
		op.number = get_unaligned_be64(record + header->len);
	*plain = (struct kdtls_plaintext){ header->type, header->epoch, header->seq, op.text,
					   op.len };
	return run_aead(traffic, &op);
}
