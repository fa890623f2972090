// SPDX-License-Identifier: MIT
/* The search for a path's MTU, on simulated paths. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "vpn/pmtu.h"

#define ROUTE 1450
#define NARROW 1300
#define MAX_PROBES 1000

/* Returns how many probes it took. The limit must never fall below what the path takes. */
static int search(struct pmtu *pmtu, unsigned int route, unsigned int path, int loss_percent)
{
	unsigned int size;
	int probes = 0;

	while ((size = pmtu_next(pmtu, route))) {
		assert_in_range(size, PMTU_BASE + 1, route);
		assert_in_range(++probes, 1, MAX_PROBES);
		if (size > path || random() % 100 < loss_percent)
			pmtu_lost(pmtu, size);
		else
			pmtu_acked(pmtu, size);
		assert_true(pmtu->confirmed <= pmtu->limit);
	}
	return probes;
}

static struct pmtu settled(unsigned int path)
{
	struct pmtu pmtu = {};

	pmtu_restart(&pmtu);
	search(&pmtu, ROUTE, path, 0);
	pmtu_recheck(&pmtu);
	return pmtu;
}

static void expect_found(const struct pmtu *pmtu, unsigned int route, unsigned int path)
{
	assert_int_equal(pmtu->confirmed, path);
	assert_int_equal(pmtu->limit, path < route ? path : PMTU_NO_LIMIT);
}

static void every_mtu_is_found_exactly(void **state)
{
	for (unsigned int path = PMTU_BASE; path < DTLS_MAX_RECORD; path++) {
		struct pmtu pmtu = {};

		pmtu_restart(&pmtu);
		assert_in_range(search(&pmtu, DTLS_MAX_RECORD - 1, path, 0), 1, 20);
		expect_found(&pmtu, DTLS_MAX_RECORD - 1, path);
	}
}

static void a_clean_path_takes_one_probe(void **state)
{
	struct pmtu pmtu = {};

	pmtu_restart(&pmtu);
	assert_int_equal(search(&pmtu, ROUTE, ROUTE, 0), 1);
	pmtu_recheck(&pmtu);
	assert_int_equal(search(&pmtu, ROUTE, ROUTE, 0), 1);
	expect_found(&pmtu, ROUTE, ROUTE);
}

static void a_narrow_one_is_checked_with_two(void **state)
{
	struct pmtu pmtu = settled(NARROW);

	assert_int_equal(search(&pmtu, ROUTE, NARROW, 0), 2);
	expect_found(&pmtu, ROUTE, NARROW);
}

static void every_change_is_followed(void **state)
{
	for (unsigned int before = PMTU_BASE; before <= ROUTE; before++) {
		for (unsigned int after = PMTU_BASE; after <= ROUTE; after++) {
			struct pmtu pmtu = settled(before);

			search(&pmtu, ROUTE, after, 0);
			expect_found(&pmtu, ROUTE, after);
		}
	}
}

static void so_is_the_route(void **state)
{
	struct pmtu pmtu = settled(NARROW);

	search(&pmtu, NARROW - 50, NARROW, 0);
	expect_found(&pmtu, NARROW - 50, NARROW - 50);
	pmtu_recheck(&pmtu);
	search(&pmtu, ROUTE, NARROW, 0);
	expect_found(&pmtu, ROUTE, NARROW);
	pmtu_recheck(&pmtu);
	assert_int_equal(search(&pmtu, 500, NARROW, 0), 0);
	assert_int_equal(pmtu.limit, PMTU_NO_LIMIT);
}

static void loss_does_not_pass_for_a_narrow_path(void **state)
{
	struct pmtu pmtu = settled(ROUTE);

	srandom(1);
	for (int i = 0; i < 10000; i++) {
		search(&pmtu, ROUTE, ROUTE, 20);
		expect_found(&pmtu, ROUTE, ROUTE);
		pmtu_recheck(&pmtu);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_mtu_is_found_exactly),
		cmocka_unit_test(a_clean_path_takes_one_probe),
		cmocka_unit_test(a_narrow_one_is_checked_with_two),
		cmocka_unit_test(every_change_is_followed),
		cmocka_unit_test(so_is_the_route),
		cmocka_unit_test(loss_does_not_pass_for_a_narrow_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
