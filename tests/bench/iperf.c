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
#define WARM_UP_US 150000
#define COUNTED_US 400000
#define TIMED_US 2000000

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
	return now_ns() - (counted ? idle_ns() : 0);
}

void measure_iperf(const char *name, bool counted)
{
	const char *host = strstr(name, "wireguard") ? WIREGUARD_NETWORK "2" : LINK_NETWORK "2";
	pid_t server = start_iperf(RECEIVER_NAMESPACE, "--server", NULL), client;
	double messages, spent;
	int counter;

	usleep(SERVER_START_US);
	client = start_iperf(SENDER_NAMESPACE, "--client", host);
	usleep(WARM_UP_US);

	/* Its calls are too few for the tracepoint's own cost to show. */
	counter = counted ? count_syscalls(-1) : -1;
	messages = messages_read(server);
	spent = spent_ns(counted);
	usleep(counted ? COUNTED_US : TIMED_US);
	spent = spent_ns(counted) - spent;
	messages = messages_read(server) - messages;
	if (messages < 1)
		errx(1, "iperf3 delivered nothing");
	printf("%s %.0f\n", counted ? "instructions" : "nanoseconds", spent / messages);
	if (counted)
		printf("syscalls %.3f\n", read_counter(counter) / messages);
	/* So that neither sees the other go, and complains. */
	kill(server, SIGSTOP);
	stop_iperf(client);
	stop_iperf(server);
}
