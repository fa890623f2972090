// SPDX-License-Identifier: MIT
/* The results are OpenSSL's, and nothing is touched that crypto/run.h does not allow. */
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/record.h"
#include "support.h"

#define MAX_AAD_LEN 278
#define GUARD_LEN 65536
#define AREA_LEN 65536
#define FILLER 0xa5

enum flag {
	SPLIT_LAST = 1,
	IN_PLACE = 2,
	WANT_MASKS = 4,
	GUARD_IN_FRONT = 8,
	AAD_IN_FRONT = 16,
	FLAG_COMBINATIONS = 32,
};

enum area {
	PLAINTEXT,
	CIPHERTEXT,
	AAD,
	AREAS,
};

/**
 * struct sample - a run, and what OpenSSL makes of it
 * @run: points to @records
 * @records: their buffers lie against guard pages
 * @flags: enum flag
 * @tagged_len: of each ciphertext with its tag
 * @plaintexts: each has the last byte too
 * @ciphertexts: OpenSSL's
 * @masks: OpenSSL's
 */
struct sample {
	struct kdtls_run run;
	struct kdtls_run_record records[KDTLS_RUN_RECORDS];
	unsigned int flags;
	size_t tagged_len;
	u8 plaintexts[KDTLS_RUN_RECORDS][KDTLS_RUN_BYTES];
	u8 ciphertexts[KDTLS_RUN_RECORDS][KDTLS_RUN_BYTES + KDTLS_MAX_TAG_LEN];
	u8 masks[KDTLS_RUN_RECORDS][2 * KDTLS_AES_BLOCK];
};

static struct subject tested;
static struct sample sample;

/* Returns @len bytes that have a guard page directly behind them, or in front of them. */
static u8 *guarded(enum area area, unsigned int index, size_t len)
{
	static u8 *areas[AREAS][KDTLS_RUN_RECORDS];
	u8 **start = &areas[area][index];

	if (!*start) {
		*start = mmap(NULL, AREA_LEN + 2 * GUARD_LEN, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		assert_ptr_not_equal(*start, MAP_FAILED);
		*start += GUARD_LEN;
		assert_int_equal(mprotect(*start, AREA_LEN, PROT_READ | PROT_WRITE), 0);
	}
	return sample.flags & GUARD_IN_FRONT ? *start : *start + AREA_LEN - len;
}

static void expect(bool holds, const char *what, unsigned int index)
{
	if (!holds)
		fail_msg("%s: cipher %u, length %u, AAD %u, record %u of %u, flags %u", what,
			 tested.cipher->id, sample.run.len, sample.run.aad_len, index,
			 sample.run.count, sample.flags);
}

static EVP_CIPHER_CTX *openssl_context(const char *mode)
{
	static EVP_CIPHER_CTX *contexts[KDTLS_CIPHER_IDS][2];
	EVP_CIPHER_CTX **context = &contexts[tested.cipher->id][!strcmp(mode, "ECB")];
	char name[32];

	if (!*context) {
		snprintf(name, sizeof(name), "AES-%d-%s", tested.cipher->key_len * 8, mode);
		*context = EVP_CIPHER_CTX_new();
		assert_true(EVP_EncryptInit(*context, EVP_get_cipherbyname(name), NULL, NULL));
	}
	return *context;
}

static void ask_openssl(unsigned int i)
{
	bool is_ccm = tested.cipher->mode == KDTLS_MODE_CCM;
	EVP_CIPHER_CTX *aead = openssl_context(is_ccm ? "CCM" : "GCM");
	EVP_CIPHER_CTX *ecb = openssl_context("ECB");
	int len = sample.run.len, tag_len = tested.cipher->tag_len, done;
	u8 nonce[KDTLS_NONCE_LEN], *out = sample.ciphertexts[i];

	kdtls_nonce(nonce, tested.keys.iv, sample.records[i].number);
	assert_true(EVP_CIPHER_CTX_ctrl(aead, EVP_CTRL_AEAD_SET_IVLEN, sizeof(nonce), NULL));
	assert_true(!is_ccm || EVP_CIPHER_CTX_ctrl(aead, EVP_CTRL_AEAD_SET_TAG, tag_len, NULL));
	assert_true(EVP_EncryptInit_ex(aead, NULL, NULL, tested.keys.key, nonce));
	assert_true(!is_ccm || EVP_EncryptUpdate(aead, NULL, &done, NULL, len));
	assert_true(
		EVP_EncryptUpdate(aead, NULL, &done, sample.records[i].aad, sample.run.aad_len));
	assert_true(EVP_EncryptUpdate(aead, out, &done, sample.plaintexts[i], len));
	assert_true(EVP_EncryptFinal_ex(aead, out + len, &done));
	assert_true(EVP_CIPHER_CTX_ctrl(aead, EVP_CTRL_AEAD_GET_TAG, tag_len, out + len));

	assert_true(EVP_EncryptInit_ex(ecb, NULL, NULL, tested.keys.mask_key, NULL));
	assert_true(EVP_EncryptUpdate(ecb, sample.masks[i], &done, out, KDTLS_MASK_SAMPLE_LEN));
}

static void make_sample(unsigned int len, unsigned int aad_len, unsigned int count,
			unsigned int flags)
{
	sample.flags = flags;
	sample.tagged_len = len + tested.cipher->tag_len;
	sample.run = (struct kdtls_run){
		.records = sample.records,
		.count = count,
		.len = len,
		.aad_len = aad_len,
		.split_last = flags & SPLIT_LAST && len,
		.last = random_below(256),
		.want_masks = flags & WANT_MASKS && sample.tagged_len >= KDTLS_MASK_SAMPLE_LEN,
	};
	for (unsigned int i = 0; i < count; i++) {
		u8 *aad = guarded(AAD, i, aad_len + KDTLS_RUN_SLACK);

		fill_randomly(aad, aad_len + KDTLS_RUN_SLACK);
		sample.records[i] = (struct kdtls_run_record){ .aad = aad };
		fill_randomly(&sample.records[i].number, sizeof(u64));
		fill_randomly(sample.plaintexts[i], len);
		if (sample.run.split_last)
			sample.plaintexts[i][len - 1] = sample.run.last;
		ask_openssl(i);
	}
}

static void check_masks(void)
{
	for (unsigned int i = 0; i < sample.run.count; i++) {
		expect(!memcmp(sample.records[i].mask, sample.masks[i], 2), "wrong mask", i);
		memset(sample.records[i].mask, 0, 2);
	}
}

/* Returns the place for a record's ciphertext. In DTLS 1.3 its header, the AAD, touches it. */
static u8 *place_ciphertext(unsigned int i)
{
	size_t aad_len = sample.run.aad_len;
	u8 *header;

	if (!(sample.flags & AAD_IN_FRONT) || sample.tagged_len < KDTLS_RUN_SLACK)
		return guarded(CIPHERTEXT, i, sample.tagged_len);
	header = guarded(CIPHERTEXT, i, aad_len + sample.tagged_len);
	sample.records[i].aad = memcpy(header, guarded(AAD, i, aad_len + KDTLS_RUN_SLACK), aad_len);
	return header + aad_len;
}

static void check_encrypting(void)
{
	size_t content_len = sample.run.len - sample.run.split_last;

	for (unsigned int i = 0; i < sample.run.count; i++) {
		u8 *dst = place_ciphertext(i), *src = dst;

		memset(dst, FILLER, sample.tagged_len);
		if (!(sample.flags & IN_PLACE)) {
			src = guarded(PLAINTEXT, i, content_len + KDTLS_RUN_SLACK);
			fill_randomly(src + content_len, KDTLS_RUN_SLACK);
		}
		sample.records[i].src = memcpy(src, sample.plaintexts[i], content_len);
		sample.records[i].dst = dst;
	}
	call(&tested, ENCRYPT, &sample.run);
	for (unsigned int i = 0; i < sample.run.count; i++)
		expect(!memcmp(sample.records[i].dst, sample.ciphertexts[i], sample.tagged_len),
		       "wrong ciphertext or tag", i);
	if (sample.run.want_masks)
		check_masks();
}

/* Unless they are decrypted in place, the plaintexts lie end to end. */
static void lay_out_for_decrypting(void)
{
	size_t content_len = sample.run.len - sample.run.split_last;
	u8 *contents = guarded(PLAINTEXT, 0, sample.run.count * content_len + KDTLS_RUN_SLACK);

	memset(contents, FILLER, sample.run.count * content_len);
	for (unsigned int i = 0; i < sample.run.count; i++) {
		u8 *src = place_ciphertext(i);

		sample.records[i].src = memcpy(src, sample.ciphertexts[i], sample.tagged_len);
		sample.records[i].dst = sample.flags & IN_PLACE ? src : contents + i * content_len;
	}
}

static u32 all_records(void)
{
	return (1ULL << sample.run.count) - 1;
}

static void check_decrypting(void)
{
	size_t content_len = sample.run.len - sample.run.split_last;
	size_t kept_from = sample.flags & IN_PLACE ? sample.run.len : 0;

	lay_out_for_decrypting();
	if (sample.run.want_masks) {
		call(&tested, MASKS, &sample.run);
		check_masks();
	}
	expect(call(&tested, DECRYPT, &sample.run) == all_records(), "wrong verdict", 0);
	for (unsigned int i = 0; i < sample.run.count; i++) {
		const struct kdtls_run_record *record = &sample.records[i];

		expect(!memcmp(record->dst, sample.plaintexts[i], content_len), "wrong plaintext",
		       i);
		expect(!sample.run.split_last || record->last == sample.run.last, "wrong last byte",
		       i);
		expect(!memcmp(record->src + kept_from, sample.ciphertexts[i] + kept_from,
			       sample.tagged_len - kept_from),
		       "the source was written", i);
	}
}

/* Half the runs begin with a key that has just been expanded, and has no powers yet. */
static void check_run(unsigned int len, unsigned int aad_len, unsigned int count,
		      unsigned int flags)
{
	if (random_below(2)) {
		fill_randomly(&tested.keys, sizeof(tested.keys));
		call(&tested, EXPAND, NULL);
	}
	make_sample(len, aad_len, count, flags);
	check_encrypting();
	if (random_below(2))
		call(&tested, EXPAND, NULL);
	check_decrypting();
}

/* Up to two of the widest strides and a tail, each length gets every combination of flags. */
static void check_lengths(struct subject *subject)
{
	for (unsigned int len = 0; len <= KDTLS_RUN_BYTES; len++) {
		unsigned int first = random_below(FLAG_COMBINATIONS);

		for (unsigned int i = 0; i < (len <= 3 * 512 ? FLAG_COMBINATIONS : 1); i++)
			check_run(len, i % 3 ? 5 : 13, 1, (first + i) % FLAG_COMBINATIONS);
	}
}

void every_length_agrees_with_openssl(void **state)
{
	with_each_cipher(state, &tested, check_lengths);
}

static void check_run_sizes(struct subject *subject)
{
	for (unsigned int count = 1; count <= KDTLS_RUN_RECORDS; count++) {
		for (unsigned int len = 0; len * count <= KDTLS_RUN_BYTES;
		     len += len < 272 ? 1 : 1 + random_below(len / 2))
			check_run(len, 1 + random_below(32), count,
				  random_below(FLAG_COMBINATIONS));
	}
}

void every_run_size_agrees_with_openssl(void **state)
{
	with_each_cipher(state, &tested, check_run_sizes);
}

static void check_aad_lengths(struct subject *subject)
{
	for (unsigned int aad_len = 1; aad_len <= MAX_AAD_LEN; aad_len++) {
		for (unsigned int flags = 0; flags < FLAG_COMBINATIONS; flags++)
			check_run(random_below(flags % 3 ? 100 : 1100), aad_len,
				  1 + random_below(9), flags);
	}
}

void every_aad_length_agrees_with_openssl(void **state)
{
	with_each_cipher(state, &tested, check_aad_lengths);
}

static void flip_each_bit(const void *bytes, size_t len, unsigned int index)
{
	u8 *writable = (u8 *)bytes;

	for (size_t bit = 0; bit < 8 * len; bit++) {
		writable[bit / 8] ^= 1 << bit % 8;
		expect(call(&tested, DECRYPT, &sample.run) == (all_records() ^ 1U << index),
		       "wrong verdict on a flipped bit", index);
		writable[bit / 8] ^= 1 << bit % 8;
	}
}

static void check_flips(struct subject *subject)
{
	static const unsigned int shapes[][3] = {
		/* the lengths of text and AAD, and the number of records */
		{ 0, 13, 2 },  { 8, 5, 7 },	 { 17, 1, KDTLS_RUN_RECORDS },
		{ 48, 40, 5 }, { 1535, 278, 1 },
	};

	for (size_t n = 0; n < ARRAY_SIZE(shapes); n++) {
		make_sample(shapes[n][0], shapes[n][1], shapes[n][2], SPLIT_LAST);
		lay_out_for_decrypting();
		for (unsigned int i = 0; i < sample.run.count; i++) {
			flip_each_bit(sample.records[i].src, sample.tagged_len, i);
			flip_each_bit(sample.records[i].aad, sample.run.aad_len, i);
			flip_each_bit(&sample.records[i].number, sizeof(u64), i);
		}
	}
}

void every_flipped_bit_is_rejected(void **state)
{
	with_each_cipher(state, &tested, check_flips);
}

/* The module reuses a slot without wiping it first, and its size depends on the width. */
static void check_replacement(struct subject *subject)
{
	static struct subject fresh;

	for (unsigned int id = DTLS_CIPHER_AES_128_GCM; id <= DTLS_CIPHER_AES_256_GCM; id++) {
		fresh = *subject;
		memset(&fresh.expanded, 0, sizeof(fresh.expanded));
		subject->cipher = kdtls_cipher_find(id, DTLS_PROTOCOL_1_2);
		fill_randomly(&subject->keys, sizeof(subject->keys));
		call(subject, EXPAND, NULL);
		check_run(1200, 5, 1, 0);

		subject->cipher = fresh.cipher;
		subject->keys = fresh.keys;
		call(subject, EXPAND, NULL);
		call(&fresh, EXPAND, NULL);
		assert_memory_equal(&subject->expanded, &fresh.expanded, sizeof(fresh.expanded));
	}
}

void a_new_key_leaves_nothing_of_the_old(void **state)
{
	with_each_cipher(state, &tested, check_replacement);
}
