// SPDX-License-Identifier: MIT
/* kdtlsd short of descriptors, flooded with failures, and killed under load. */
#include <sys/resource.h>

#include "fixture.h"

#define FLOOD 60
#define KILLS 6
#define CLIENTS_PER_KILL 16

static int count_sockets(void)
{
	unsigned int sockets;

	assert_done(kdtls_inspect_counters(NULL, 0, &sockets, &error), &error);
	return sockets;
}

static void await_sockets(int count)
{
	for (int waited = 0; waited < PATIENCE_MS && count_sockets() > count; waited += 50)
		poll(NULL, 0, 50);
	assert_in_range(count_sockets(), 0, count);
}

static void requests_wait_for_descriptors(void **state)
{
	int fd = long_timeout_socket("psk", "localhost"), listener;
	struct rlimit original, none;

	agent_reset();
	assert_int_equal(prlimit(agent, RLIMIT_NOFILE, NULL, &original), 0);
	assert_int_equal(original.rlim_cur, original.rlim_max);
	none = (struct rlimit){ .rlim_cur = 3, .rlim_max = original.rlim_max };
	assert_int_equal(prlimit(agent, RLIMIT_NOFILE, &none, NULL), 0);
	listener = start_listening(long_timeout_socket("psk", ""), -1);
	begin_connect(fd, listener);
	await_agent_log("requests must wait");
	assert_int_equal(prlimit(agent, RLIMIT_NOFILE, &original, NULL), 0);
	assert_int_equal(end_connect(fd), 0);
	talk_and_close(fd, assert_accept(listener));
	close(listener);
}

static void fail_as(uid_t uid, int peer)
{
	int fd = socket_with(DTLS_PEER_NAME, "localhost", DTLS_SERVER_NAME, "misplaced", 0);

	assert_int_equal(fchown(fd, uid, -1), 0);
	assert_int_equal(connect_errno(fd, peer), EINVAL);
	close(fd);
}

static void one_users_failures_do_not_flood_the_log(void **state)
{
	int silent = silent_peer();

	agent_reset();
	for (int i = 0; i < FLOOD; i++)
		fail_as(1000, silent);
	fail_as(1001, silent);
	await_agent_log("uid 1001: to localhost");
	/* The throttle's interval. */
	poll(NULL, 0, 1100);
	fail_as(1000, silent);
	await_agent_log("lines left out");
	close(silent);
}

/* Kills the agent after @finished clients of a burst connect. Returns how many got EOWNERDEAD. */
static int kill_under_load(int listener, int finished)
{
	int clients[CLIENTS_PER_KILL], orphans = 0;

	for (int i = 0; i < CLIENTS_PER_KILL; i++) {
		clients[i] = long_timeout_socket(i % 2 ? "psk" : "client", "localhost");
		begin_connect(clients[i], listener);
	}
	for (int i = 0; i < finished; i++)
		close(assert_accept(listener));
	agent_kill();
	for (int i = 0; i < CLIENTS_PER_KILL; i++) {
		int errnum = end_connect(clients[i]);

		/* The client may see the server's end close first, as ECONNRESET. */
		if (errnum && errnum != ECONNRESET)
			assert_int_equal(errnum, EOWNERDEAD);
		orphans += errnum == EOWNERDEAD;
		close(clients[i]);
	}
	while (is_readable(listener, 0))
		close(assert_accept(listener));
	agent_start();
	return orphans;
}

static void killing_the_agent_leaves_nothing_behind(void **state)
{
	int sockets = count_sockets(), orphans = 0, near, far, listener, other, idle_fds;

	agent_reset();
	await_agent_count("task", 1, 1);
	idle_fds = agent_count("fd");
	listener = start_listening(socket_with(DTLS_IDENTITY, "server", DTLS_IDENTITY, "psk",
					       DTLS_TRUST, "ca", DTLS_SERVER_NAME, "localhost", 0),
				   -1);
	other = start_listening(socket_with(DTLS_IDENTITY, "second", 0), listener);
	near = long_timeout_socket("client", "localhost");
	assert_int_equal(connect_errno(near, listener), 0);
	far = assert_accept(listener);

	for (int round = 0; round < KILLS; round++)
		orphans += kill_under_load(listener, round);
	assert_true(orphans >= KILLS);

	talk_and_close(near, far);
	assert_reaches(long_timeout_socket("psk", "localhost"), listener);
	assert_false(is_readable(other, 0));
	close(listener);
	close(other);
	await_agent_count("task", 1, 1);
	await_agent_count("fd", idle_fds, idle_fds);
	await_sockets(sockets);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(requests_wait_for_descriptors),
		cmocka_unit_test(one_users_failures_do_not_flood_the_log),
		cmocka_unit_test(killing_the_agent_leaves_nothing_behind),
	};

	return fixture_run(tests, sizeof(tests) / sizeof(*tests));
}
