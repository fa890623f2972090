// SPDX-License-Identifier: MIT
/* Runs each test at each width. Arguments are shell patterns for the names of those to run. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "support.h"

#ifdef __x86_64__
#define WIDTHS 3
#else
#define WIDTHS 1
#endif

static const struct CMUnitTest at_each_width[] = {
	cmocka_unit_test(every_length_agrees_with_openssl),
	cmocka_unit_test(every_run_size_agrees_with_openssl),
	cmocka_unit_test(every_aad_length_agrees_with_openssl),
	cmocka_unit_test(every_flipped_bit_is_rejected),
	cmocka_unit_test(a_new_key_leaves_nothing_of_the_old),
	cmocka_unit_test(no_secret_reaches_a_general_register_or_stays_behind),
};

#define TESTS (WIDTHS * ARRAY_SIZE(at_each_width))

static u64 next_random(void)
{
	static u64 state = 1;

	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return state ^ state >> 32;
}

void fill_randomly(void *bytes, size_t len)
{
	for (size_t at = 0; at < len; at += sizeof(u64)) {
		u64 value = next_random();

		memcpy((u8 *)bytes + at, &value,
		       len - at < sizeof(value) ? len - at : sizeof(value));
	}
}

unsigned int random_below(unsigned int limit)
{
	return (next_random() >> 32) % limit;
}

u32 call(struct subject *subject, enum operation operation, const struct kdtls_run *run)
{
	const struct kdtls_cipher *cipher = subject->cipher;
	struct kdtls_aes_key *key = &subject->expanded.key;
	const struct kdtls_keys *keys = &subject->keys;
	bool is_gcm = cipher->mode == KDTLS_MODE_GCM;

	if (operation == EXPAND)
		return kdtls_aes_call(subject->bits, kdtls_aes_expand, key, keys->key,
				      keys->mask_key, keys->iv, cipher->key_len, cipher->tag_len);
	if (operation == MASKS)
		return kdtls_aes_call(subject->bits, kdtls_aes_masks, key, run);
	if (operation == ENCRYPT)
		return is_gcm ? kdtls_aes_call(subject->bits, kdtls_gcm_encrypt, key, run) :
				kdtls_aes_call(subject->bits, kdtls_ccm_encrypt, key, run);
	return is_gcm ? kdtls_aes_call(subject->bits, kdtls_gcm_decrypt, key, run) :
			kdtls_aes_call(subject->bits, kdtls_ccm_decrypt, key, run);
}

void with_each_cipher(void **state, struct subject *subject, void (*check)(struct subject *))
{
	memset(subject, 0, sizeof(*subject));
	subject->bits = (uintptr_t)*state;
	if (subject->bits > vector_bits()) {
		printf("this CPU has no %u-bit AES\n", subject->bits);
		skip();
	}
	for (unsigned int id = DTLS_CIPHER_AES_128_GCM; id < KDTLS_CIPHER_IDS; id++) {
		subject->cipher = kdtls_cipher_find(id, DTLS_PROTOCOL_1_2);
		if (subject->cipher->mode == KDTLS_MODE_CHACHA20_POLY1305)
			continue;
		fill_randomly(&subject->keys, sizeof(subject->keys));
		call(subject, EXPAND, NULL);
		check(subject);
	}
}

static bool is_wanted(const char *name, char **patterns)
{
	for (char **pattern = patterns; *pattern; pattern++) {
		if (!fnmatch(*pattern, name, 0))
			return true;
	}
	return !*patterns;
}

int main(int argc, char **argv)
{
	static struct CMUnitTest tests[TESTS];
	static char names[TESTS][80];
	size_t count = 0;

	for (size_t i = 0; i < TESTS; i++) {
		size_t bits = 128 << i % WIDTHS;

		tests[count] = at_each_width[i / WIDTHS];
		snprintf(names[i], sizeof(names[i]), "%s/%zu", tests[count].name, bits);
		tests[count].name = names[i];
		tests[count].initial_state = (void *)bits;
		count += is_wanted(names[i], argv + 1);
	}
	return _cmocka_run_group_tests("vector", tests, count, NULL, NULL);
}
