// SPDX-License-Identifier: GPL-2.0-only
/* Checking the module's own cipher code, as this compiler built it, against the crypto API. */
#include <linux/random.h>
#include <linux/slab.h>

#include "crypto/crypt.h"
#include "crypto/selftest.h"

#define BUFFER_LEN 2400
#define MAX_RECORDS 19

struct kdtls_selftest_shape {
	u16 len;
	u8 aad_len;
	u8 count;
	bool split_last;
};

/* Empty, partial and whole blocks; records in lanes, with some left over; strides and tails */
static const struct kdtls_selftest_shape shapes[] __initconst = {
	{ 0, 13, 1, false },	       { 7, 5, 3, true },
	{ 27, 40, 5, false },	       { 113, 5, 5, true },
	{ 33, 16, MAX_RECORDS, true }, { 1535, 13, 1, false },
	{ 1041, 23, 2, true },	       { 200, 5, 2, true },
};

/**
 * struct kdtls_selftest_side - a key, and what it has produced
 * @key: the same bytes on both sides
 * @records: with their masks and last bytes
 * @text: the ciphertexts and tags, or the plaintexts, end to end
 */
struct kdtls_selftest_side {
	struct kdtls_key *key;
	struct kdtls_run_record records[MAX_RECORDS];
	u8 text[BUFFER_LEN];
};

struct kdtls_selftest {
	struct kdtls_selftest_side reference;
	struct kdtls_selftest_side own;
	u8 random[BUFFER_LEN];
};

static int __init kdtls_selftest_encrypt(const u8 *random, struct kdtls_selftest_side *side,
					 struct kdtls_run *run)
{
	struct kdtls_aead aead;
	unsigned int i;
	int err;

	for (i = 0; i < run->count; i++) {
		side->records[i] = (struct kdtls_run_record){
			.src = random + i * (run->len - run->split_last),
			.dst = side->text + i * (run->len + side->key->cipher->tag_len),
			.aad = random + BUFFER_LEN / 2 + i,
			.number = get_unaligned_be64(random + i),
		};
	}
	run->records = side->records;
	kdtls_aead_begin(&aead, side->key);
	err = kdtls_aead_encrypt(&aead, run);
	kdtls_aead_end(&aead);
	return err;
}

/* Decrypts the reference's records, with a forged tag in the last if there are several. */
static bool __init kdtls_selftest_decrypt(struct kdtls_selftest *test, struct kdtls_run *run)
{
	unsigned int content_len = run->len - run->split_last, i;
	const struct kdtls_run_record *expected = test->reference.records;
	struct kdtls_run_record *records = test->own.records;
	unsigned int good = run->count - 1 ?: 1;
	struct kdtls_aead aead;
	bool agrees;

	for (i = 0; i < run->count; i++) {
		if (memcmp(records[i].mask, expected[i].mask, sizeof(records[i].mask)))
			return false;
		memset(records[i].mask, 0, sizeof(records[i].mask));
		records[i].src = expected[i].dst;
		records[i].dst = test->own.text + i * content_len;
	}
	kdtls_aead_begin(&aead, test->own.key);
	if (run->want_masks)
		kdtls_aead_masks(&aead, run);
	if (good < run->count)
		expected[good].dst[run->len + test->own.key->cipher->tag_len - 1] ^= 1;
	agrees = kdtls_aead_decrypt(&aead, run) == BIT(good) - 1;
	kdtls_aead_end(&aead);

	for (i = 0; i < good; i++) {
		agrees &= !memcmp(records[i].mask, expected[i].mask, sizeof(records[i].mask));
		agrees &= !run->split_last || records[i].last == run->last;
	}
	return agrees && !memcmp(test->own.text, test->random, good * content_len);
}

static int __init kdtls_selftest_run(struct kdtls_selftest *test,
				     const struct kdtls_selftest_shape *shape)
{
	const struct kdtls_cipher *cipher = test->own.key->cipher;
	struct kdtls_run run = {
		.count = shape->count,
		.len = shape->len,
		.aad_len = shape->aad_len,
		.split_last = shape->split_last,
		.last = test->random[BUFFER_LEN - 1],
		.want_masks = cipher->hash_len,
	};
	int err = kdtls_selftest_encrypt(test->random, &test->reference, &run) ?:
			  kdtls_selftest_encrypt(test->random, &test->own, &run);

	if (err)
		return err;
	if (memcmp(test->own.text, test->reference.text, run.count * (run.len + cipher->tag_len)))
		return -EBADMSG;
	return kdtls_selftest_decrypt(test, &run) ? 0 : -EBADMSG;
}

static int __init kdtls_selftest_add_key(struct kdtls_selftest_side *side, const u8 *random,
					 const struct kdtls_cipher *cipher,
					 enum kdtls_backend backend)
{
	struct kdtls_key *key = kdtls_key_alloc(cipher, backend, 0, false);

	if (IS_ERR(key))
		return PTR_ERR(key);
	memcpy(&key->keys, random, sizeof(key->keys));
	side->key = key;
	return 0;
}

int __init kdtls_selftest(const struct kdtls_cipher *cipher, enum kdtls_backend backend)
{
	struct kdtls_selftest *test = kzalloc(sizeof(*test), GFP_KERNEL);
	unsigned int i;
	int err;

	if (!test)
		return -ENOMEM;
	get_random_bytes(test->random, sizeof(test->random));
	err = kdtls_selftest_add_key(&test->reference, test->random, cipher, KDTLS_BACKEND_API) ?:
		      kdtls_selftest_add_key(&test->own, test->random, cipher, backend);
	for (i = 0; i < ARRAY_SIZE(shapes) && !err; i++)
		err = kdtls_selftest_run(test, &shapes[i]);
	kdtls_key_free(test->own.key);
	kdtls_key_free(test->reference.key);
	kfree(test);
	return err;
}
