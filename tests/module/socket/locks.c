// SPDX-License-Identifier: MIT
/*
 * Two CPUs carry records in turn. The debug kernel counts how often each lock class is taken
 * by a different CPU than last time. A lock that both CPUs need therefore shows at every turn,
 * even if they never contend for it.
 */
#include <fnmatch.h>

#include "support/cids.h"
#include "support/packets.h"

#define LOCK_STAT "/proc/lock_stat"
#define TURNS 50
#define NAMES_LEN 4096
#define SHARDS 16
/* UDP gives two peers the same shard one time in SHARDS. */
#define ATTEMPTS 6

/* Locks that the CPUs share regardless of kdtls. */
static const char *const unrelated[] = {
	/* The scheduler, which moves the test between them */
	"&rq->__lock",
	"&p->pi_lock",
	"&stopper->lock",
	"&x->wait*",
	"&cfs_rq*",
	/* The clock, and RCU with its timers */
	"jiffies*",
	"tk_core*",
	"timekeeper*",
	"*rcu_*",
	"&base->lock",
	"hrtimer_bases*",
	/* The debugging aids */
	"kmemleak_lock",
	"&object->lock",
	"quarantine_lock",
	"&obj_hash*",
	"pool_lock*",
	"&n->list_lock",
};

/* One CPU's work: a record from one socket to the other */
struct leg {
	int from, to;
};

static void need_lock_statistics(void)
{
	if (access(LOCK_STAT, F_OK))
		SKIP("this kernel has no lock statistics");
	if (sysconf(_SC_NPROCESSORS_ONLN) < 2)
		SKIP("there is only one CPU");
}

static bool is_unrelated(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(unrelated); i++) {
		if (!fnmatch(unrelated[i], name, FNM_NOESCAPE))
			return true;
	}
	return false;
}

static void take_turns(const struct leg *legs)
{
	write_file(AT_FDCWD, LOCK_STAT, "0");
	for (unsigned int turn = 0; turn < 2 * TURNS; turn++) {
		use_cpu(turn % 2);
		send_text(legs[turn % 2].from, "a turn");
		expect_text(legs[turn % 2].to, "a turn");
	}
}

/* Returns the kinds of lock that passed between the CPUs at every turn, in one string. */
static const char *shared_locks(struct leg first, struct leg second)
{
	char *names = scratch(NAMES_LEN), line[512];
	unsigned long bounces;
	FILE *statistics;

	take_turns((struct leg[]){ first, second });
	statistics = fopen(LOCK_STAT, "re");
	assert_non_null(statistics);
	while (fgets(line, sizeof(line), statistics)) {
		char *name = line + strspn(line, " "), *figures = strrchr(line, ':');

		if (!figures || sscanf(figures, ": %*u %*u %*f %*f %*f %*f %lu", &bounces) != 1)
			continue;
		*figures = '\0';
		if (bounces >= 2 * TURNS - 1 && !is_unrelated(name))
			snprintf(names + strlen(names), NAMES_LEN - strlen(names), "%s (%lu) ",
				 name, bounces);
	}
	fclose(statistics);
	return names;
}

static struct leg leg_of(struct pair pair)
{
	return (struct leg){ pair.client, pair.server };
}

/* This also shows that the method sees a shared lock. */
TEST(the_peers_of_one_udp_socket_share_its_lock, ONCE)
{
	int listener = loopback_listener(1);

	need_lock_statistics();
	assert_non_null(strstr(shared_locks(leg_of(pair_with_cids(listener, 0)),
					    leg_of(pair_with_cids(listener, 0))),
			       "usk->lock"));
}

TEST(separate_connections_share_no_lock, ONCE | EACH_FAMILY)
{
	need_lock_statistics();
	assert_string_equal(shared_locks(leg_of(loopback_pair()), leg_of(loopback_pair())), "");
}

TEST(with_reuseport_no_lock_is_shared_by_all_cpus, ONCE)
{
	union address address = address_of(family->loopback, 0);
	const char *names = NULL;
	int member = -1;

	need_lock_statistics();
	for (int i = 0; i < SHARDS; i++) {
		member = reusing_socket();
		OK(try_bind(member, address));
		address = local_address(member);
	}
	/* Each member receives, whichever of them accepted the connection. */
	OK(listen(member, 1));
	for (int attempt = 0; attempt < ATTEMPTS && (!names || *names); attempt++)
		names = shared_locks(leg_of(pair_with_cids(member, 0)),
				     leg_of(pair_with_cids(member, 0)));
	assert_string_equal(names, "");
}

/* Returns a listener whose port has a socket for each of the two CPUs. */
static int listener_on_both_cpus(void)
{
	int listener = loopback_listener(1);

	set_int(listener, SOL_SOCKET, SO_REUSEPORT, 1);
	OK(listen(listener, 1));
	for (int cpu = 0; cpu < 2; cpu++) {
		int member = reusing_socket();

		set_int(member, SOL_SOCKET, SO_INCOMING_CPU, cpu);
		OK(try_bind(member, local_address(listener)));
	}
	return listener;
}

TEST(with_a_socket_for_each_cpu_no_two_peers_share_a_lock, ONCE)
{
	int listener = listener_on_both_cpus();

	need_lock_statistics();
	for (int attempt = 0; attempt < ATTEMPTS; attempt++)
		assert_string_equal(shared_locks(leg_of(pair_with_cids(listener, 0)),
						 leg_of(pair_with_cids(listener, 0))),
				    "");
}

/* From a new client's device, with the address @inner, to the server's in the current namespace */
static struct leg tunnel_leg(struct device hub, int home, int listener, const char *inner)
{
	struct pair pair = pair_with_cids(listener, 0);
	struct leg leg;

	attach(hub, pair.server, inner, NO_TYPE);
	leg.to = udp_socket_at(address_of(HERE, 0));
	attach(device_alone(DTLS_LINK_IP), pair.client, HERE, NO_TYPE);
	run("ip address add %s/24 dev " DEVICE, inner);
	leg.from = udp_socket_at(address_of(inner, 0));
	connect_to(leg.from, local_address(leg.to));
	enter_namespace(home);
	connect_to(leg.to, local_address(leg.from));
	return leg;
}

TEST(nor_do_the_peers_of_a_device, ONCE)
{
	int home = enter_new_namespace(), listener = listener_on_both_cpus();
	struct device hub = device_here(DTLS_LINK_IP);
	struct leg first, second;

	need_lock_statistics();
	give_addresses();
	first = tunnel_leg(hub, home, listener, THERE);
	second = tunnel_leg(hub, home, listener, "10.8.0.3");
	/* It would get a copy of each packet. */
	close(hub.tap);
	assert_string_equal(shared_locks(first, second), "");
	assert_string_equal(shared_locks((struct leg){ first.to, first.from },
					 (struct leg){ second.to, second.from }),
			    "");
}

TEST(sending_and_receiving_on_one_socket_share_no_lock, EACH_VERSION)
{
	struct pair pair = loopback_pair();

	need_lock_statistics();
	assert_string_equal(shared_locks(leg_of(pair), (struct leg){ pair.server, pair.client }),
			    "");
}
