// SPDX-License-Identifier: MIT
/* One TCP stream of iperf3, watched in mid-run, so that neither start-up nor buffers count. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "marks.h"
#include "peers/library.h"

#define LOOK_US 50000
#define PATIENCE_LOOKS 1200
#define WARM_UP_US 400000
#define COUNTED_US 250000
#define TIMED_US 1000000
#define SPANS 3
/* A profile records every instruction, so a shorter run is enough. */
#define PROFILED_US 100000
#define TRIAL_MESSAGES 1000

static pid_t start_iperf(const char *namespace, const char *role, const char *argument)
{
	pid_t child = fork_into(namespace);

	if (child)
		return child;
	must(dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO), "/dev/null");
	execlp("iperf3", "iperf3", "--interval=0", role, argument, NULL);
	err(1, "iperf3");
}

static void stop(pid_t child)
{
	int status;

	kill(child, SIGKILL);
	must(waitpid(child, &status, 0), "waitpid");
	if (!WIFSIGNALED(status))
		errx(1, "iperf3 or a tunnel's process ended early");
}

static double messages_read(pid_t server)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/io", server);
	return (double)read_number(path, "rchar") / BULK_UNIT;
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

static void measure(pid_t server, bool counted)
{
	struct cost best = {};

	usleep(WARM_UP_US);
	/* The cost varies with TCP's window, so use the best of several spans. */
	for (int span = 0; span < SPANS; span++) {
		struct cost cost = watch(server, counted);

		if (!span || cost.ns < best.ns)
			best = cost;
	}
	printf("%s %.0f\n", counted ? "instructions" : "nanoseconds", best.ns);
	if (counted)
		printf("syscalls %.3f\n", best.syscalls);
}

static void profile(pid_t server, pid_t client)
{
	double before;

	mark(MARK_BEGIN);
	usleep(WARM_UP_US);
	before = messages_read(server);
	mark(MARK_ROUND);
	usleep(PROFILED_US);
	mark(MARK_END);
	printf("messages %f\n", messages_read(server) - before);
	/* A tunnel's processes have the same map as this one. */
	print_maps(getpid());
	print_maps(server);
	print_maps(client);
}

/* An earlier row may have left a closing socket in its namespace, but no listener. */
static bool is_listening(pid_t server)
{
	char path[32], line[256];
	bool found = false;
	FILE *sockets;

	snprintf(path, sizeof(path), "/proc/%d/net/tcp6", server);
	sockets = fopen(path, "r");
	if (!sockets)
		err(1, "%s", path);
	while (!found && fgets(line, sizeof(line), sockets))
		found = strstr(line, ":0000 0A ");
	fclose(sockets);
	return found;
}

static bool is_receiving(pid_t server)
{
	return messages_read(server) >= TRIAL_MESSAGES;
}

static void await(bool (*has_come)(pid_t server), pid_t server, const char *what)
{
	for (int looks = 0; looks < PATIENCE_LOOKS; looks++) {
		usleep(LOOK_US);
		if (has_come(server))
			return;
	}
	errx(1, "iperf3 is not %s", what);
}

bool run_iperf(const char *action, const char *name)
{
	bool is_direct = !strcmp(name, "iperf-plain") || !strcmp(name, "iperf-esp");
	pid_t server, client, tunnel[2] = {};
	bool known = true;

	if (strstr(name, library_name))
		start_tun_tunnel(strstr(name, "-gso"), tunnel);
	server = start_iperf(RECEIVER_NAMESPACE, "--server", NULL);
	await(is_listening, server, "listening");
	client = start_iperf(SENDER_NAMESPACE, "--client",
			     is_direct ? LINK_NETWORK "2" : TUNNEL_NETWORK "2");
	await(is_receiving, server, "receiving");
	if (!strcmp(action, "instructions") || !strcmp(action, "time"))
		measure(server, strcmp(action, "time"));
	else if (!strcmp(action, "profile"))
		profile(server, client);
	else
		known = !strcmp(action, "try");

	/* Stop them first, so that neither sees the other exit and prints an error. */
	kill(server, SIGSTOP);
	if (tunnel[0])
		kill(tunnel[0], SIGSTOP);
	stop(client);
	stop(server);
	for (int end = 1; end >= 0 && tunnel[end]; end--)
		stop(tunnel[end]);
	return known;
}
