// SPDX-License-Identifier: MIT
#include "core/replay.h"
#include "support.h"

#define DOCUMENTED_WINDOW 1984
#define MODEL_RANGE (1 << 22)

static void each_number_is_accepted_once(void **state)
{
	struct kdtls_replay replay = {};

	for (u64 seq = 0; seq < 3 * DOCUMENTED_WINDOW; seq++) {
		assert_true(kdtls_replay_accept(&replay, seq));
		assert_false(kdtls_replay_accept(&replay, seq));
		assert_false(kdtls_replay_accept(&replay, seq / 2));
	}
}

static void window_has_its_size_at_every_alignment(void **state)
{
	for (u64 top = 5000; top < 5000 + 130; top++) {
		struct kdtls_replay replay = {};

		assert_true(kdtls_replay_accept(&replay, top));
		assert_false(kdtls_replay_accept(&replay, top - DOCUMENTED_WINDOW));
		for (u64 age = 1; age < DOCUMENTED_WINDOW; age++)
			assert_true(kdtls_replay_accept(&replay, top - age));
		assert_int_equal(replay.next, top + 1);
	}
}

static void jump_leaves_no_stale_bits(void **state)
{
	const u64 filled = 4100;
	struct kdtls_replay full = {};

	for (u64 seq = 0; seq < filled; seq++)
		assert_true(kdtls_replay_accept(&full, seq));
	for (u64 top = filled; top < 2 * filled; top += 7) {
		struct kdtls_replay replay = full;

		assert_true(kdtls_replay_accept(&replay, top));
		for (u64 seq = top - DOCUMENTED_WINDOW + 1; seq < top; seq++)
			assert_int_equal(kdtls_replay_accept(&replay, seq), seq >= filled);
	}
}

static void a_run_is_the_same_as_its_numbers(void **state)
{
	struct kdtls_replay by_run = {}, by_one = {};

	for (unsigned int i = 0; i < 2000; i++) {
		unsigned int count = random_below(140);
		u64 first = by_one.next + random_below(3) * random_below(100);

		assert_true(kdtls_replay_accept(&by_run, first));
		kdtls_replay_accept_next(&by_run, count);
		for (u64 seq = first; seq <= first + count; seq++)
			assert_true(kdtls_replay_accept(&by_one, seq));
		assert_memory_equal(&by_run, &by_one, sizeof(by_one));
	}
}

static void end_of_the_numbers_does_not_reopen_the_window(void **state)
{
	struct kdtls_replay replay = {};

	assert_true(kdtls_replay_accept(&replay, UINT64_MAX - 2));
	assert_true(kdtls_replay_accept(&replay, UINT64_MAX - 1));
	assert_false(kdtls_replay_accept(&replay, UINT64_MAX));
	assert_false(kdtls_replay_accept(&replay, UINT64_MAX - 1));
	assert_false(kdtls_replay_accept(&replay, UINT64_MAX - 2));
	assert_false(kdtls_replay_accept(&replay, 0));
}

static void gaps_are_found_up_to_the_windows_edge(void **state)
{
	const u64 top = 5000, oldest = top - DOCUMENTED_WINDOW + 1;
	struct kdtls_replay replay = {};

	assert_false(kdtls_replay_has(&replay, 0));
	for (u64 seq = 0; seq <= top; seq++) {
		if (seq % 100 != 50)
			assert_true(kdtls_replay_accept(&replay, seq));
	}
	for (u64 seq = 0; seq < 2 * top; seq++)
		assert_int_equal(kdtls_replay_has(&replay, seq),
				 seq >= oldest && seq <= top && seq % 100 != 50);
	assert_int_equal(kdtls_replay_missing_after(&replay, oldest), 20);
	assert_int_equal(kdtls_replay_missing_after(&replay, top - 51), 1);
	assert_int_equal(kdtls_replay_missing_after(&replay, top), 0);
}

/* Mostly near the top, often around the window's far edge, sometimes well ahead. */
static u64 pick_near(u64 next)
{
	u64 back = random_below(random_below(2) ? 100 : DOCUMENTED_WINDOW + 200);

	if (!random_below(400))
		return next + random_below(3 * DOCUMENTED_WINDOW);
	if (!random_below(3))
		return next + random_below(20);
	return next > back ? next - back : 0;
}

static void agrees_with_a_plain_model(void **state)
{
	static const u64 bases[] = { 0, (1ULL << 32) - 9000, (1ULL << 48) - 9000 };
	static bool seen[MODEL_RANGE];

	for (size_t i = 0; i < ARRAY_SIZE(bases); i++) {
		struct kdtls_replay replay = {};
		u64 next = 0;

		memset(seen, 0, sizeof(seen));
		while (next < MODEL_RANGE - 3 * DOCUMENTED_WINDOW) {
			u64 seq = pick_near(next);
			bool fresh = !seen[seq] && seq + DOCUMENTED_WINDOW >= next;

			assert_int_equal(kdtls_replay_accept(&replay, bases[i] + seq), fresh);
			seen[seq] = true;
			if (seq >= next)
				next = seq + 1;
			assert_int_equal(replay.next, bases[i] + next);
		}
	}
}

int main(void)
{
	const struct CMUnitTest replay[] = {
		TEST(each_number_is_accepted_once),
		TEST(window_has_its_size_at_every_alignment),
		TEST(jump_leaves_no_stale_bits),
		TEST(a_run_is_the_same_as_its_numbers),
		TEST(end_of_the_numbers_does_not_reopen_the_window),
		TEST(gaps_are_found_up_to_the_windows_edge),
		TEST(agrees_with_a_plain_model),
	};

	return !!cmocka_run_group_tests(replay, NULL, NULL);
}
