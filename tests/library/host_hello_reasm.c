// SPDX-License-Identifier: MIT
/* The pool in which a listener joins the fragments of hellos. */
#include "model.h"
#include "wire/reassembly.h"

static bool add_fragment(struct kdtls_hello_reasm *pool, u16 port, const u8 *whole, u32 offset,
			 u32 len)
{
	struct kdtls_fragment fragment = {
		KDTLS_CLIENT_HELLO, 0, 500, offset, len, whole + offset
	};
	struct dtls_path path = { .peer_port = port };
	u8 body[KDTLS_MAX_HELLO];

	if (!kdtls_hello_reasm_add(pool, &path, &fragment, body))
		return false;
	assert_int_equal(fragment.len, 500);
	assert_memory_equal(fragment.body, whole, 500);
	return true;
}

static void fragments_come_in_any_order_and_overlap(void **state)
{
	struct kdtls_hello_reasm *pool = kdtls_hello_reasm_new();
	unsigned int seed = 1;
	u8 whole[500];

	for (int round = 0; round < 200; round++) {
		bool have[sizeof(whole)] = {};

		for (size_t i = 0; i < sizeof(whole); i++)
			whole[i] = rand_r(&seed);
		while (memchr(have, false, sizeof(have))) {
			u32 offset = rand_r(&seed) % 5 ? rand_r(&seed) % sizeof(whole) : 0;
			u32 len = 1 + rand_r(&seed) % (sizeof(whole) - offset);

			memset(have + offset, true, len);
			assert_int_equal(add_fragment(pool, 1, whole, offset, len),
					 !memchr(have, false, sizeof(have)));
		}
	}
	kdtls_hello_reasm_free(pool);
}

static void a_fragment_makes_way_expires_and_mixes_with_no_other_hello(void **state)
{
	struct kdtls_hello_reasm *pool = kdtls_hello_reasm_new();
	u8 whole[500] = {}, other[500] = { [250] = 1 };

	for (u16 port = 0; port <= KDTLS_HELLO_REASM_SLOTS; port++)
		assert_false(add_fragment(pool, port, whole, 0, 300));
	assert_true(add_fragment(pool, 1, whole, 300, 200));
	assert_false(add_fragment(pool, 0, whole, 300, 200));

	assert_false(add_fragment(pool, 10, other, 200, 300));
	assert_true(add_fragment(pool, 10, other, 0, 300));
	model.now += 3001;
	assert_false(add_fragment(pool, 11, whole, 300, 200));
	kdtls_hello_reasm_free(pool);
}

static void one_path_cannot_empty_the_pool_and_processes_share_it(void **state)
{
	struct kdtls_hello_reasm *pool = kdtls_hello_reasm_new();
	u8 whole[500] = {};
	pid_t child = fork();

	if (!child)
		_exit(add_fragment(pool, 1, whole, 300, 200));
	assert_child_succeeds(child);
	for (int i = 0; i < 2 * KDTLS_HELLO_REASM_SLOTS; i++) {
		whole[0] = i;
		assert_false(add_fragment(pool, 2, whole, 0, 1));
	}
	assert_true(add_fragment(pool, 1, whole, 0, 300));
	kdtls_hello_reasm_free(pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fragments_come_in_any_order_and_overlap),
		cmocka_unit_test(a_fragment_makes_way_expires_and_mixes_with_no_other_hello),
		cmocka_unit_test(one_path_cannot_empty_the_pool_and_processes_share_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
