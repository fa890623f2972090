// SPDX-License-Identifier: MIT
/* Processes that each have a configuration and a listener of their own, on one port. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "live.h"

#define SHARDS 2
/* With fair shares, a shard gets none of these once in 2^31 runs. */
#define MAX_CLIENTS 32

static int reuse_port(void *arg, int fd, int family)
{
	return setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){ 1 }, sizeof(int));
}

/* Reports its port, then answers each client's records with @number, one client at a time. */
static void serve(char number, char port[8], int ready)
{
	struct kdtls_config *config = make_config("server", NULL);
	struct kdtls_listener *listener;
	char byte;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	kdtls_config_set_number(config, KDTLS_CID_LENGTH, 8, NULL);
	kdtls_config_set_socket_hook(config, reuse_port, NULL, NULL);
	listener = kdtls_listen(config, "::1", port, NULL);
	if (!listener)
		return;
	port_of(kdtls_listener_socket(listener), port);
	if (write(ready, port, 8) != 8)
		return;
	for (;;) {
		int fd = kdtls_accept(listener, -1, NULL, NULL);

		while (read(fd, &byte, 1) == 1 && write(fd, &number, 1) == 1)
			;
		close(fd);
	}
}

static pid_t start_shard(char number, char port[8])
{
	int ready[2];
	pid_t child;

	assert_int_equal(pipe(ready), 0);
	child = fork();
	if (!child) {
		serve(number, port, ready[1]);
		_exit(1);
	}
	close(ready[1]);
	assert_int_equal(read(ready[0], port, 8), 8);
	close(ready[0]);
	return child;
}

static int ask(int fd)
{
	unsigned char number;

	assert_int_equal(write(fd, "?", 1), 1);
	assert_int_equal(read(fd, &number, 1), 1);
	return number;
}

/* Returns the shard that accepted the client. It must keep it after a change of port. */
static int visit(struct kdtls_config *config, const char *port)
{
	struct timeval patience = { .tv_sec = PATIENCE_MS / 1000 };
	int fd = kdtls_dial(config, "::1", port, &error), shard;

	assert_done(fd, &error);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	shard = ask(fd);
	for (int i = 0; i < 4; i++) {
		assert_done(kdtls_move(fd, NULL, NULL, &error), &error);
		assert_int_equal(ask(fd), shard);
	}
	close(fd);
	return shard;
}

static void stop_shard(pid_t shard)
{
	kill(shard, SIGKILL);
	assert_int_equal(waitpid(shard, NULL, 0), shard);
}

static void processes_share_the_clients_of_a_port(void **state)
{
	struct kdtls_config *config = make_config(NULL, "ca");
	unsigned int seen = 0, all = (1 << SHARDS) - 1;
	pid_t shards[SHARDS];
	char port[8] = "0";

	set_number(config, KDTLS_CID_LENGTH, 0);
	for (int i = 0; i < SHARDS; i++)
		shards[i] = start_shard(i, port);
	for (int i = 0; i < MAX_CLIENTS && seen != all; i++)
		seen |= 1 << visit(config, port);
	assert_int_equal(seen, all);

	stop_shard(shards[0]);
	for (int i = 0; i < 3; i++)
		assert_int_equal(visit(config, port), 1);
	stop_shard(shards[1]);
	kdtls_config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(processes_share_the_clients_of_a_port),
	};

	return !!run_per_protocol(tests, sizeof(tests) / sizeof(tests[0]));
}
