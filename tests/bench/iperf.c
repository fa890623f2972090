// SPDX-License-Identifier: MIT
/* One TCP stream of iperf3, watched in mid-run, so that neither start-up nor buffers count. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#define SERVER_START_US 1000000
#define WARM_UP_US 400000
#define COUNTED_US 250000
#define TIMED_US 1000000
#define SPANS 3

static pid_t start_iperf(const char *namespace, const char *role, const char *argument)
{
	pid_t child = must(fork(), "fork");

	if (child)
		return child;
	must(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
	enter_namespace(namespace);
	must(dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO), "/dev/null");
	execlp("iperf3", "iperf3", "--interval=0", role, argument, NULL);
	err(1, "iperf3");
}

static void stop_iperf(pid_t child)
{
	int status;

	kill(child, SIGKILL);
	must(waitpid(child, &status, 0), "waitpid");
	if (!WIFSIGNALED(status))
		errx(1, "iperf3 ended early");
}

static double messages_read(pid_t server)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/io", server);
	return (double)read_number(path, "rchar") / MAX_MESSAGE;
}

static uint64_t spent_ns(bool counted)
{
	return counted ? busy_ns() : now_ns();
}

struct cost {
	double ns, syscalls;
};

static struct cost watch(pid_t server, bool counted)
{
	/* The calls are too few for the tracepoint's own cost to show. */
	int counter = counted ? count_syscalls(-1) : -1;
	double messages = messages_read(server);
	uint64_t spent = spent_ns(counted);
	struct cost cost = {};

	usleep(counted ? COUNTED_US : TIMED_US);
	spent = spent_ns(counted) - spent;
	messages = messages_read(server) - messages;
	if (messages < 1)
		errx(1, "iperf3 delivered nothing");
	cost.ns = spent / messages;
	if (counted) {
		cost.syscalls = read_counter(counter) / messages;
		close(counter);
	}
	return cost;
}

void measure_iperf(const char *name, bool counted)
{
	const char *host = strstr(name, "wireguard") ? WIREGUARD_NETWORK "2" : LINK_NETWORK "2";
	pid_t server = start_iperf(RECEIVER_NAMESPACE, "--server", NULL), client;
	struct cost best = {};

	usleep(SERVER_START_US);
	client = start_iperf(SENDER_NAMESPACE, "--client", host);
	usleep(WARM_UP_US);
	/* The cost follows TCP's window, so the peer is given its best span. */
	for (int span = 0; span < SPANS; span++) {
		struct cost cost = watch(server, counted);

		if (!span || cost.ns < best.ns)
			best = cost;
	}
	printf("%s %.0f\n", counted ? "instructions" : "nanoseconds", best.ns);
	if (counted)
		printf("syscalls %.3f\n", best.syscalls);
	/* So that neither sees the other go, and complains. */
	kill(server, SIGSTOP);
	stop_iperf(client);
	stop_iperf(server);
}
