// SPDX-License-Identifier: MIT
/* The log throttle, with the command's kind of limit and with kdtlsd's. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/throttle.h"

#define START_MS 123456

static const struct throttle_limit window = { .burst = 20, .refill = 20, .interval_ms = 10000 };
static const struct throttle_limit steady = { .burst = 30, .refill = 1, .interval_ms = 1000 };

/* Offers 100 messages at one time, and returns how many are allowed. */
static int flood(struct throttle *throttle, const struct throttle_limit *limit, int64_t after_ms)
{
	unsigned long suppressed;
	int allowed = 0;

	for (int i = 0; i < 100; i++)
		allowed += throttle_allow(throttle, limit, START_MS + after_ms, &suppressed);
	return allowed;
}

static void a_window_opens_with_its_first_message(void **state)
{
	struct throttle throttle = {};

	assert_int_equal(flood(&throttle, &window, 0), 20);
	assert_int_equal(flood(&throttle, &window, 9999), 0);
	assert_int_equal(flood(&throttle, &window, 15000), 20);
	assert_int_equal(flood(&throttle, &window, 24999), 0);
	assert_int_equal(flood(&throttle, &window, 25000), 20);
}

static void a_steady_rate_follows_the_burst(void **state)
{
	struct throttle throttle = {};

	assert_int_equal(flood(&throttle, &steady, 0), 30);
	assert_int_equal(flood(&throttle, &steady, 999), 0);
	assert_int_equal(flood(&throttle, &steady, 1500), 1);
	assert_int_equal(flood(&throttle, &steady, 4000), 3);
	assert_int_equal(flood(&throttle, &steady, 1LL << 42), 30);
}

static void an_earlier_time_refills_nothing(void **state)
{
	struct throttle throttle = {};

	assert_int_equal(flood(&throttle, &steady, 0), 30);
	assert_int_equal(flood(&throttle, &steady, -5000), 0);
	assert_int_equal(flood(&throttle, &steady, 1000), 1);
}

static void refused_messages_are_counted_once(void **state)
{
	struct throttle throttle = {};
	unsigned long suppressed;

	flood(&throttle, &window, 0);
	assert_false(throttle_allow(&throttle, &window, START_MS, &suppressed));
	assert_int_equal(suppressed, 80);
	assert_true(throttle_allow(&throttle, &window, START_MS + 10000, &suppressed));
	assert_int_equal(suppressed, 81);
	assert_true(throttle_allow(&throttle, &window, START_MS + 10000, &suppressed));
	assert_int_equal(suppressed, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_window_opens_with_its_first_message),
		cmocka_unit_test(a_steady_rate_follows_the_burst),
		cmocka_unit_test(an_earlier_time_refills_nothing),
		cmocka_unit_test(refused_messages_are_counted_once),
	};

	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
