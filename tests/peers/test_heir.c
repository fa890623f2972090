// SPDX-License-Identifier: MIT
/* A descriptor from a real handshake lives on in a process that has no library. */
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/cases.h"
#include "support/native.h"

static const struct shape full = { .name = "full", .version = "1.3" };

/* One peer goes the whole distance. The others only have to go round the epoch bits. */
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
static pid_t bequeath(int fd, int rekeys)
{
	char count[16], *arguments[] = { PEERS_BUILD "/heir", count, NULL };
	posix_spawn_file_actions_t actions;
	int channel[2];
	pid_t heir = 0;

	sprintf(count, "%d", rekeys);
	if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, channel))
		return 0;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, channel[1], STDIN_FILENO);
	if (pass_descriptor(channel[0], fd))
		posix_spawn(&heir, arguments[0], &actions, NULL, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(channel[0]);
	close(channel[1]);
	close(fd);
	return heir;
}

/* The heir's exit sends close_notify. */
static void watch(struct trial *trial, pid_t heir)
{
	const struct tapped_side *sides = trial->tap.connection.sides;
	u64 epoch = 0, last = KDTLS_EPOCH_APPLICATION + rekeys_with(trial->ends[CLIENT].stack);
	int status = -1;

	trial->ends[CLIENT].echoes = true;
	while (!trial->ends[CLIENT].closed && trial_pump(trial, "the next rekey")) {
		if (sides[SERVER].epoch > epoch)
			trial_renew(trial);
		epoch = sides[SERVER].epoch;
	}
	if (!trial_ok(trial))
		kill(heir, SIGKILL);
	waitpid(heir, &status, 0);
	trial_check(trial, !status, "the heir ended with wait status %#x", status);
	for (enum side side = CLIENT; side <= SERVER; side++)
		trial_check(trial, sides[side].data_epoch == last, "the %s ended in epoch %d",
			    side_name(side), (int)sides[side].data_epoch);
}

static bool outlives_library(struct test_case *test)
{
	struct trial *trial = trial_new(SERVER, test->peer);
	struct kdtls_listener *listener = native_listen(trial->keylog);
	int fd = native_start(trial, listener, test->shape) ? native_accept(trial, listener) : -1;
	pid_t heir;

	kdtls_listener_free(listener);
	heir = trial_ok(trial) ? bequeath(fd, rekeys_with(test->peer)) : 0;
	if (trial_check(trial, heir, "cannot pass the descriptor on"))
		watch(trial, heir);
	fprintf(test->diagnosis, "%d records echoed, %ld nonces compared\n",
		trial->ends[CLIENT].data_count, trial->tap.nonce_count);
	return trial_end(trial, test->diagnosis);
}

int main(void)
{
	for (enum stack peer = 0; peer < KDTLS; peer++) {
		if (step_is_possible(peer, &full))
			cases_add((struct test_case){ outlives_library, SERVER, peer,
						      .shape = &full },
				  "a process without the library rekeys %d times",
				  rekeys_with(peer));
	}
	cases_run(KDTLS);
	return cases_end();
}
