// SPDX-License-Identifier: MIT
/* How long a proxy server reserves a port, with a made-up clock and in a namespace of its own. */
#include <errno.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "proxy/ports.h"

#define FIRST_PORT 40000

static int64_t now;

/* Also lets all earlier reservations expire. */
static void allow_ports(int count)
{
	FILE *range = fopen("/proc/sys/net/ipv4/ip_local_port_range", "w");

	assert_non_null(range);
	fprintf(range, "%d %d\n", FIRST_PORT, FIRST_PORT + count - 1);
	assert_int_equal(fclose(range), 0);
	now += PORTS_RESERVE;
}

/* Opens and closes a flow. Returns its port, or 0 if there is none. */
static int visit(const char *owner)
{
	union udp_address service = { .v4 = { AF_INET, htons(7000), { htonl(INADDR_LOOPBACK) } } };
	struct port *port;
	int fd = ports_connect(&service, owner, now, &port), number;

	if (fd < 0) {
		assert_int_equal(errno, EAGAIN);
		return 0;
	}
	number = udp_local_port(fd);
	ports_release(port, now);
	close(fd);
	return number;
}

static void the_last_port_changes_hands_after_the_minimum(void **state)
{
	allow_ports(1);
	assert_int_equal(visit("ann"), FIRST_PORT);
	now += PORTS_MIN_RESERVE - 1;
	assert_int_equal(visit("bob"), 0);
	now++;
	assert_int_equal(visit("bob"), FIRST_PORT);
	assert_int_equal(visit("ann"), 0);
}

static void a_free_port_is_preferred_to_any_reserved_one(void **state)
{
	bool is_used[40] = {};

	allow_ports(sizeof(is_used));
	for (size_t i = 0; i < sizeof(is_used) / 2; i++) {
		int port = visit(i % 2 ? "ann" : "bob");

		assert_in_range(port, FIRST_PORT, FIRST_PORT + sizeof(is_used) - 1);
		assert_false(is_used[port - FIRST_PORT]);
		is_used[port - FIRST_PORT] = true;
		now += PORTS_RESERVE / sizeof(is_used);
	}
}

static void an_owner_that_reconnects_cannot_take_all_ports(void **state)
{
	int first;

	allow_ports(8 * PORTS_PER_OWNER);
	first = visit("ann");
	for (int i = 1; i < PORTS_PER_OWNER; i++)
		assert_int_not_equal(visit("ann"), first);
	assert_int_equal(visit("ann"), first);
}

static void a_port_that_another_program_has_taken_is_skipped(void **state)
{
	union udp_address taken = { .v4 = { AF_INET } };
	int second, fd;

	allow_ports(2);
	taken.v4.sin_port = htons(visit("ann"));
	second = visit("ann");
	fd = udp_bind(&taken);
	assert_true(fd >= 0);
	assert_int_equal(visit("ann"), second);
	now += PORTS_MIN_RESERVE;
	assert_int_equal(visit("bob"), second);
	close(fd);
}

static int enter_namespace(void **state)
{
	return unshare(CLONE_NEWNET) || system("ip link set lo up");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_port_changes_hands_after_the_minimum),
		cmocka_unit_test(a_free_port_is_preferred_to_any_reserved_one),
		cmocka_unit_test(an_owner_that_reconnects_cannot_take_all_ports),
		cmocka_unit_test(a_port_that_another_program_has_taken_is_skipped),
	};

	return cmocka_run_group_tests(tests, enter_namespace, NULL);
}
