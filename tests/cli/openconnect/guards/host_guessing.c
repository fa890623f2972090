// SPDX-License-Identifier: MIT
#include <sys/param.h>
#include <sys/socket.h>

#include "openconnect/guessing.h"
#include "support.h"

#define SECOND ((int64_t)1000000)

static struct guessing guessing;
static int64_t now = SECOND;

static struct kdtls_prefix host(unsigned int number)
{
	return (struct kdtls_prefix){ AF_INET, 32, 0, { 10, number >> 16, number >> 8, number } };
}

static void guess(unsigned int number, const char *user, int times)
{
	struct kdtls_prefix source = host(number);

	while (times--)
		guessing_count_failure(&guessing, &source, user, now);
}

static int64_t wait_of(unsigned int number, const char *user)
{
	struct kdtls_prefix source = host(number);

	return guessing_wait(&guessing, &source, user, now);
}

static void the_wait_starts_at_five_failures_and_doubles_up_to_a_limit(void **state)
{
	guess(1, "ann", 4);
	assert_int_equal(wait_of(1, "ann"), 0);
	for (int i = 0; i < 100; i++) {
		guess(1, "ann", 1);
		assert_int_equal(wait_of(1, "other"), 5 * SECOND << MIN(i, 9));
		assert_int_equal(wait_of(2, "ann"), 0);
		now += wait_of(1, "other") - 1;
		assert_int_equal(wait_of(1, "other"), 1);
		now++;
	}
}

static void one_failure_is_forgotten_in_five_minutes(void **state)
{
	guess(3, "bob", 4);
	guess(4, "bob", 4);
	now += 300 * SECOND - 1;
	guess(3, "bob", 1);
	assert_int_equal(wait_of(3, "other"), 5 * SECOND);
	now++;
	guess(4, "bob", 1);
	assert_int_equal(wait_of(4, "other"), 0);
}

static void a_users_wait_holds_only_those_who_have_failed(void **state)
{
	for (int i = 0; i < 10; i++) {
		assert_int_equal(wait_of(10, "eve"), 0);
		guess(10 + i, i % 2 ? "eve" : " EVE ", 1);
	}
	assert_int_equal(wait_of(10, "Eve"), 5 * SECOND);
	assert_int_equal(wait_of(10, "other"), 0);
	assert_int_equal(wait_of(20, "eve"), 0);
}

static void a_user_cannot_be_named_like_a_source(void **state)
{
	guess(30, "10.0.0.31", 20);
	assert_int_equal(wait_of(31, "other"), 0);
}

/* A host in the /64 number @network of the /48 number @site */
static const struct kdtls_prefix *ipv6(uint8_t site, uint8_t network, uint8_t number)
{
	static struct kdtls_prefix address;

	address = (struct kdtls_prefix){
		AF_INET6, 128, 0, { 0xfd, [5] = site, network, [8] = number }
	};
	return &address;
}

static void ipv6_is_counted_by_network_and_by_site(void **state)
{
	for (int i = 0; i < 5; i++) {
		assert_int_equal(guessing_is_last_try(&guessing, ipv6(0, 0, i), now), i == 4);
		guessing_count_failure(&guessing, ipv6(0, 0, i), "joe", now);
	}
	assert_int_equal(guessing_wait(&guessing, ipv6(0, 0, 128), "other", now), 5 * SECOND);
	for (int i = 5; i < 50; i++) {
		assert_int_equal(guessing_wait(&guessing, ipv6(0, i, 0), "other", now), 0);
		guessing_count_failure(&guessing, ipv6(0, i, 0), "joe", now);
	}
	assert_int_equal(guessing_wait(&guessing, ipv6(0, 128, 0), "other", now), 5 * SECOND);
	assert_int_equal(guessing_wait(&guessing, ipv6(1, 0, 0), "joe", now), 0);
}

static void the_oldest_records_make_room(void **state)
{
	guess(40, "first", 5);
	for (int i = 0; i < 65536; i++)
		guess(100 + i, "crowd", 1);
	guess(41, "last", 5);
	assert_int_equal(guessing.count, 65536);
	assert_int_equal(wait_of(40, "other"), 0);
	assert_int_equal(wait_of(41, "other"), 5 * SECOND);
}

static int set_up(void **state)
{
	guessing_init(&guessing);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_wait_starts_at_five_failures_and_doubles_up_to_a_limit),
		cmocka_unit_test(one_failure_is_forgotten_in_five_minutes),
		cmocka_unit_test(a_users_wait_holds_only_those_who_have_failed),
		cmocka_unit_test(a_user_cannot_be_named_like_a_source),
		cmocka_unit_test(ipv6_is_counted_by_network_and_by_site),
		cmocka_unit_test(the_oldest_records_make_room),
	};

	return cmocka_run_group_tests(tests, set_up, NULL);
}
