// SPDX-License-Identifier: MIT
/* Records that other stacks sent, decrypted and encrypted again with kdtls/core/. */
#include <jansson.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <unistd.h>

#include "core/message.h"
#include "core/replay.h"
#include "core/schedule.h"
#include "support.h"

#define LARGEST 2048
#define RECORDED(name) "tests/core/vectors/" name ".records.json"

struct bytes {
	u8 data[LARGEST];
	size_t len;
};

/* What a receiver remembers of one sender. */
struct direction {
	u64 epoch;
	u8 secret[KDTLS_MAX_SECRET_LEN];
	struct kdtls_replay replay;
};

struct recording {
	const char *path;
	unsigned int cipher;
	const char *aead, *mask;
	unsigned int records, updates;
};

static struct bytes hex_field(const json_t *vector, const char *name)
{
	const char *hex = json_string_value(json_object_get(vector, name));
	struct bytes bytes = {};

	assert_non_null(hex);
	assert_true(OPENSSL_hexstr2buf_ex(bytes.data, LARGEST, &bytes.len, hex, '\0'));
	return bytes;
}

static u64 number_field(const json_t *vector, const char *name)
{
	assert_true(json_is_integer(json_object_get(vector, name)));
	return json_integer_value(json_object_get(vector, name));
}

static void expect_field(const json_t *vector, const char *name, const u8 *data, size_t len)
{
	struct bytes wanted = hex_field(vector, name);

	assert_int_equal(len, wanted.len);
	assert_memory_equal(data, wanted.data, len);
}

static int hmac(void *context, const u8 *secret, unsigned int secret_len, const u8 *data,
		unsigned int data_len, u8 *out, unsigned int out_len)
{
	u8 digest[EVP_MAX_MD_SIZE];

	assert_non_null(HMAC(EVP_sha256(), secret, secret_len, data, data_len, digest, NULL));
	memcpy(out, digest, out_len);
	return 0;
}

static void make_mask(const char *name, const u8 *key, const u8 *sample, u8 mask[16])
{
	const EVP_CIPHER *cipher = EVP_get_cipherbyname(name);
	bool sample_is_iv = EVP_CIPHER_get_iv_length(cipher);
	EVP_CIPHER_CTX *ctx = EVP_CIPHER_CTX_new();
	static const u8 zeros[16];
	int len;

	assert_true(EVP_EncryptInit(ctx, cipher, key, sample));
	assert_true(EVP_EncryptUpdate(ctx, mask, &len, sample_is_iv ? zeros : sample, 16));
	EVP_CIPHER_CTX_free(ctx);
}

/* Decrypts the body of @record in place, and returns the plaintext's length. */
static int decrypt(const char *name, const u8 *key, const u8 *nonce, u8 *record,
		   const struct kdtls_header *header)
{
	const EVP_CIPHER *cipher = EVP_get_cipherbyname(name);
	EVP_CIPHER_CTX *ctx = EVP_CIPHER_CTX_new();
	int len = header->body_len - 16, done;
	u8 *body = record + header->len;

	assert_true(EVP_DecryptInit(ctx, cipher, NULL, NULL));
	assert_true(EVP_CIPHER_CTX_ctrl(ctx, EVP_CTRL_AEAD_SET_IVLEN, KDTLS_NONCE_LEN, NULL));
	assert_true(EVP_CIPHER_CTX_ctrl(ctx, EVP_CTRL_AEAD_SET_TAG, 16, body + len));
	assert_true(EVP_DecryptInit(ctx, NULL, key, nonce));
	if (EVP_CIPHER_get_mode(cipher) == EVP_CIPH_CCM_MODE)
		assert_true(EVP_DecryptUpdate(ctx, NULL, &done, NULL, len));
	assert_true(EVP_DecryptUpdate(ctx, NULL, &done, record, header->len));
	assert_true(EVP_DecryptUpdate(ctx, body, &done, body, len));
	assert_true(EVP_DecryptFinal(ctx, body + len, &done));
	EVP_CIPHER_CTX_free(ctx);
	return len;
}

static void expect_same_encoding(u8 type, const u8 *content, int len)
{
	struct kdtls_ack_list list = {};
	struct kdtls_fragment fragment;
	u8 again[LARGEST];

	if (type == KDTLS_HANDSHAKE) {
		assert_int_equal(kdtls_fragment_parse(&fragment, content, len), len);
		assert_int_equal(kdtls_fragment_write(again, &fragment), len);
	} else if (type == KDTLS_ACK) {
		for (int i = kdtls_ack_parse(content, len); i > 0; i--)
			kdtls_ack_add(&list, kdtls_ack_number(content, i - 1));
		assert_in_range(list.numbers[0].epoch, 2, 8);
		assert_int_equal(kdtls_ack_write(again, &list, list.count), len);
	} else {
		return;
	}
	assert_memory_equal(again, content, len);
}

/* Only the first two secrets come from the recording. Returns whether this one was derived. */
static bool enter_epoch(const struct kdtls_cipher *cipher, struct direction *from,
			const json_t *vector)
{
	struct direction next = { .epoch = number_field(vector, "epoch") };

	if (next.epoch == from->epoch)
		return false;
	if (next.epoch > KDTLS_EPOCH_APPLICATION)
		assert_int_equal(kdtls_derive_next(cipher, from->secret, hmac, NULL, next.secret),
				 0);
	else
		memcpy(next.secret, hex_field(vector, "secret").data, cipher->hash_len);
	expect_field(vector, "secret", next.secret, cipher->hash_len);
	*from = next;
	return next.epoch > KDTLS_EPOCH_APPLICATION;
}

static void decrypt_record(const struct recording *recording, const struct kdtls_cipher *cipher,
			   struct direction *from, const json_t *vector)
{
	struct bytes wire = hex_field(vector, "record");
	size_t cid_len = hex_field(vector, "cid").len;
	u8 mask[16], nonce[KDTLS_NONCE_LEN], type;
	struct kdtls_header header;
	struct kdtls_keys keys;
	u8 *body;
	u64 seq;
	int len;

	assert_int_equal(kdtls_derive_keys(cipher, from->secret, hmac, NULL, &keys), 0);
	expect_field(vector, "key", keys.key, cipher->key_len);
	expect_field(vector, "iv", keys.iv, sizeof(keys.iv));
	expect_field(vector, "sn_key", keys.mask_key, cipher->key_len);

	assert_int_equal(kdtls_header_parse(&header, wire.data, wire.len, cid_len), 0);
	assert_int_equal(header.epoch, from->epoch % 4);
	body = wire.data + header.len;
	make_mask(recording->mask, keys.mask_key, body, mask);
	seq = kdtls_seq_expand(from->replay.next, kdtls_header_unmask(&header, wire.data, mask),
			       header.seq_len);
	assert_int_equal(seq, number_field(vector, "seq"));
	expect_field(vector, "aad", wire.data, header.len);

	kdtls_nonce(nonce, keys.iv, seq);
	len = decrypt(recording->aead, keys.key, nonce, wire.data, &header);
	len = kdtls_inner_parse(body, len, &type);
	expect_field(vector, "content", body, len);
	assert_int_equal(type, number_field(vector, "type"));
	assert_true(kdtls_replay_accept(&from->replay, seq));
	expect_same_encoding(type, body, len);

	memset(wire.data, 0, header.len);
	kdtls_unified_write(wire.data, cid_len ? hex_field(vector, "cid").data : NULL, cid_len,
			    from->epoch, seq, header.body_len);
	kdtls_unified_mask(wire.data, cid_len, mask);
	assert_memory_equal(wire.data, hex_field(vector, "record").data, header.len);
}

static void decrypt_recording(struct recording recording)
{
	const struct kdtls_cipher *cipher = kdtls_cipher_find(recording.cipher, DTLS_PROTOCOL_1_3);
	json_t *vectors = json_load_file(recording.path, 0, NULL), *vector;
	struct direction client = {}, server = {};
	unsigned int updates = 0;
	size_t i;

	assert_int_equal(json_array_size(vectors), recording.records);
	json_array_foreach(vectors, i, vector) {
		const char *sender = json_string_value(json_object_get(vector, "sender"));
		struct direction *from = strcmp(sender, "client") ? &server : &client;

		updates += enter_epoch(cipher, from, vector);
		decrypt_record(&recording, cipher, from, vector);
	}
	assert_int_equal(updates, recording.updates);
	json_decref(vectors);
}

static void open_gcm_recording(const char *path, unsigned int records, unsigned int updates)
{
	decrypt_recording((struct recording){ path, DTLS_CIPHER_AES_128_GCM, "aes-128-gcm",
					      "aes-128-ecb", records, updates });
}

static void aes_gcm_through_five_updates(void **state)
{
	open_gcm_recording(RECORDED("aes128gcm-keyupdate"), 27, 5);
}

static void aes_gcm_with_connection_ids(void **state)
{
	open_gcm_recording(RECORDED("cid-rrc-rebind"), 28, 5);
}

static void aes_ccm(void **state)
{
	decrypt_recording((struct recording){ RECORDED("aes128ccm"), DTLS_CIPHER_AES_128_CCM,
					      "aes-128-ccm", "aes-128-ecb", 18, 0 });
}

static void chacha20_and_its_number_mask(void **state)
{
	decrypt_recording((struct recording){ RECORDED("chacha20"), DTLS_CIPHER_CHACHA20_POLY1305,
					      "chacha20-poly1305", "chacha20", 18, 0 });
}

static void illustrated_dtls(void **state)
{
	const char *path = getenv("ILLUSTRATED_DTLS");

	if (!path)
		path = "../shared/vectors/illustrated-dtls/records.json";
	if (access(path, R_OK)) {
		print_message("# %s is absent: see tests/core/vectors/README.md\n", path);
		skip();
	}
	open_gcm_recording(path, 9, 0);
}

int main(void)
{
	const struct CMUnitTest vectors[] = {
		TEST(aes_gcm_through_five_updates),
		TEST(aes_gcm_with_connection_ids),
		TEST(aes_ccm),
		TEST(chacha20_and_its_number_mask),
		TEST(illustrated_dtls),
	};

	return !!cmocka_run_group_tests(vectors, NULL, NULL);
}
