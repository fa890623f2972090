// SPDX-License-Identifier: MIT
/* A descriptor from a real handshake keeps working in a process that has no library. */
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/cases.h"
#include "support/in_process.h"

static const struct scenario full = { .name = "full", .version = "1.3" };

/* One peer gets the full number of rekeys. For the others it is enough that the epoch bits wrap. */
static int rekeys_with(enum stack peer)
{
	return peer == PION ? 1000 : 100;
}

static bool pass_descriptor(int channel, int fd)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(fd))];
	} control = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	return !sendmsg(channel, &message, 0);
}

/* Returns the process that now has the only reference to the socket, or 0. */
static pid_t spawn_receiver(int fd, int rekeys)
{
	char count[16], *arguments[] = { PEERS_BUILD "/fd_receiver", count, NULL };
	posix_spawn_file_actions_t actions;
	int channel[2];
	pid_t receiver = 0;

	sprintf(count, "%d", rekeys);
	if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, channel))
		return 0;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, channel[1], STDIN_FILENO);
	if (pass_descriptor(channel[0], fd))
		posix_spawn(&receiver, arguments[0], &actions, NULL, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(channel[0]);
	close(channel[1]);
	close(fd);
	return receiver;
}

/* The receiver's exit closes the socket, which sends close_notify. */
static void await_receiver(struct fixture *fixture, pid_t receiver)
{
	const struct tapped_side *sides = fixture->tap.connection.sides;
	u64 epoch = 0, last = KDTLS_EPOCH_APPLICATION + rekeys_with(fixture->ends[CLIENT].stack);
	int status = -1;

	fixture->ends[CLIENT].echoes = true;
	while (!fixture->ends[CLIENT].closed && fixture_poll(fixture, "the next rekey")) {
		if (sides[SERVER].epoch > epoch)
			fixture_extend_deadline(fixture);
		epoch = sides[SERVER].epoch;
	}
	if (!fixture_ok(fixture))
		kill(receiver, SIGKILL);
	waitpid(receiver, &status, 0);
	fixture_check(fixture, !status, "the receiver ended with wait status %#x", status);
	for (enum side side = CLIENT; side <= SERVER; side++)
		fixture_check(fixture, sides[side].data_epoch == last, "the %s ended in epoch %d",
			      side_name(side), (int)sides[side].data_epoch);
}

static bool outlives_library(struct test_case *test)
{
	struct fixture *fixture = fixture_new(SERVER, test->peer);
	struct kdtls_listener *listener = in_process_listen(fixture->keylog);
	int fd = in_process_start(fixture, listener, test->scenario) ?
			 in_process_accept(fixture, listener) :
			 -1;
	pid_t receiver;

	kdtls_listener_free(listener);
	receiver = fixture_ok(fixture) ? spawn_receiver(fd, rekeys_with(test->peer)) : 0;
	if (fixture_check(fixture, receiver, "cannot pass the descriptor on"))
		await_receiver(fixture, receiver);
	fprintf(test->diagnosis, "%d records echoed, %ld nonces compared\n",
		fixture->ends[CLIENT].data_count, fixture->tap.nonce_count);
	return fixture_end(fixture, test->diagnosis);
}

int main(void)
{
	for (enum stack peer = 0; peer < KDTLS; peer++) {
		if (step_is_possible(peer, &full))
			cases_add((struct test_case){ outlives_library, SERVER, peer,
						      .scenario = &full },
				  "a process without the library rekeys %d times",
				  rekeys_with(peer));
	}
	cases_run(KDTLS);
	return cases_end();
}
