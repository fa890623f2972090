// SPDX-License-Identifier: MIT
/* The cipher table and the key schedule. */
#include <math.h>

#include "core/schedule.h"
#include "support.h"

/* From RFC 5288, 6655, 7905 and 8446; the limits, as powers of 2, from kdtls(7). */
static const struct {
	unsigned int id, key_len, tag_len, iv_len_1_2, secret_len_1_3;
	double blocks, forgeries;
} specified[] = {
	{ DTLS_CIPHER_AES_128_GCM, 16, 16, 4, 32, 34.5, 36 },
	{ DTLS_CIPHER_AES_256_GCM, 32, 16, 4, 48, 34.5, 36 },
	{ DTLS_CIPHER_CHACHA20_POLY1305, 32, 16, 12, 32, 48, 36 },
	{ DTLS_CIPHER_AES_128_CCM, 16, 16, 4, 32, 33, 23.5 },
	{ DTLS_CIPHER_AES_256_CCM, 32, 16, 4, 0, 33, 23.5 },
	{ DTLS_CIPHER_AES_128_CCM_8, 16, 8, 4, 0, 33, 23.5 },
	{ DTLS_CIPHER_AES_256_CCM_8, 32, 8, 4, 0, 33, 23.5 },
};

static void table_matches_the_specifications(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(specified); i++) {
		const struct kdtls_cipher *cipher;

		cipher = kdtls_cipher_find(specified[i].id, DTLS_PROTOCOL_1_2);
		assert_non_null(cipher);
		assert_int_equal(cipher->key_len, specified[i].key_len);
		assert_int_equal(cipher->tag_len, specified[i].tag_len);
		assert_int_equal(cipher->block_limit, (u64)exp2(specified[i].blocks));
		assert_int_equal(cipher->forgery_limit, (u64)exp2(specified[i].forgeries));
		assert_int_equal(kdtls_cipher_secret_len(cipher, DTLS_PROTOCOL_1_2),
				 specified[i].key_len + specified[i].iv_len_1_2);
		assert_int_equal(kdtls_cipher_secret_len(cipher, DTLS_PROTOCOL_1_3),
				 specified[i].secret_len_1_3);
		assert_ptr_equal(kdtls_cipher_find(specified[i].id, DTLS_PROTOCOL_1_3),
				 specified[i].secret_len_1_3 ? cipher : NULL);
	}
}

static void unknown_ciphers_and_versions_are_not_found(void **state)
{
	assert_null(kdtls_cipher_find(0, DTLS_PROTOCOL_1_2));
	assert_null(kdtls_cipher_find(ARRAY_SIZE(specified) + 1, DTLS_PROTOCOL_1_2));
	assert_null(kdtls_cipher_find(256 + DTLS_CIPHER_AES_128_GCM, DTLS_PROTOCOL_1_3));
	assert_null(kdtls_cipher_find(DTLS_CIPHER_AES_128_GCM, 0xfeff));
}

static void use_is_whole_blocks_plus_one(void **state)
{
	assert_int_equal(kdtls_cipher_blocks(0), 1);
	assert_int_equal(kdtls_cipher_blocks(1), 2);
	assert_int_equal(kdtls_cipher_blocks(16), 2);
	assert_int_equal(kdtls_cipher_blocks(17), 3);
	assert_int_equal(kdtls_cipher_blocks(16385), 1026);
}

static void secret_of_1_2_is_key_then_iv(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(specified); i++) {
		unsigned int key_len = specified[i].key_len, iv_len = specified[i].iv_len_1_2;
		u8 *secret = exact_random(key_len + iv_len);
		struct kdtls_keys keys, wanted = {};

		memcpy(wanted.key, secret, key_len);
		memcpy(wanted.iv, secret + key_len, iv_len);
		memset(&keys, 0xff, sizeof(keys));
		kdtls_split_keys(kdtls_cipher_find(specified[i].id, DTLS_PROTOCOL_1_2), secret,
				 &keys);
		assert_memory_equal(&keys, &wanted, sizeof(keys));
		free(secret);
	}
}

static int mock_hmac(void *context, const u8 *secret, unsigned int secret_len, const u8 *data,
		     unsigned int data_len, u8 *out, unsigned int out_len)
{
	assert_ptr_equal(context, secret);
	assert_int_equal(secret_len, 48);
	check_expected(data);
	check_expected(data_len);
	assert_int_equal(out_len, data[1]);
	memset(out, data[1], out_len);
	return mock_type(int);
}

static void expect_hmac(const char *info, size_t len, int result)
{
	expect_memory(mock_hmac, data, info, len);
	expect_value(mock_hmac, data_len, len);
	will_return(mock_hmac, result);
}

/* No recording uses SHA-384, so its HkdfLabel structures are spelt out here. */
static void sha384_labels_are_right_and_failures_are_passed_on(void **state)
{
	static const char *const infos[] = { "\0\40\11dtls13key\0\1", "\0\14\10dtls13iv\0\1",
					     "\0\40\10dtls13sn\0\1" };
	const struct kdtls_cipher *cipher;
	struct kdtls_keys keys;
	u8 secret[48], next[48];

	cipher = kdtls_cipher_find(DTLS_CIPHER_AES_256_GCM, DTLS_PROTOCOL_1_3);
	for (int failing = 0; failing <= 3; failing++) {
		for (int call = 0; call < 3 && call <= failing; call++)
			expect_hmac(infos[call], 5 + infos[call][2], call == failing ? -EIO : 0);
		assert_int_equal(kdtls_derive_keys(cipher, secret, mock_hmac, secret, &keys),
				 failing < 3 ? -EIO : 0);
	}
	expect_hmac("\0\60\21dtls13traffic upd\0\1", 22, -ENOMEM);
	assert_int_equal(kdtls_derive_next(cipher, secret, mock_hmac, secret, next), -ENOMEM);
}

int main(void)
{
	const struct CMUnitTest keys[] = {
		TEST(table_matches_the_specifications),
		TEST(unknown_ciphers_and_versions_are_not_found),
		TEST(use_is_whole_blocks_plus_one),
		TEST(secret_of_1_2_is_key_then_iv),
		TEST(sha384_labels_are_right_and_failures_are_passed_on),
	};

	return !!cmocka_run_group_tests(keys, NULL, NULL);
}
