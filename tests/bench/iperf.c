// SPDX-License-Identifier: MIT
/* A TCP stream of iperf3 for each peer, watched in mid-run, so that start-up does not count. */
#include <fcntl.h>
#include <sched.h>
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
#define FIRST_PORT 5201
/* Left to grow, the buffers of many streams would hold more than all spans carry. */
#define SHARED_WINDOW "--window=200K"

/**
 * struct streams - the processes of iperf3
 * @count: of streams
 * @servers: which receive
 * @clients: which send
 */
struct streams {
	int count;
	pid_t servers[MAX_PEERS];
	pid_t clients[MAX_PEERS];
};

static pid_t start_iperf(const char *name, int stream, bool is_server)
{
	pid_t child = fork_into(is_server ? RECEIVER_NAMESPACE : SENDER_NAMESPACE);
	char port[32], source[32];

	if (child)
		return child;
	must(dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO), "/dev/null");
	snprintf(port, sizeof(port), "--port=%d", FIRST_PORT + stream);
	snprintf(source, sizeof(source), "--bind=%s", tunnel_address(name, stream, false));
	if (is_server)
		execlp("iperf3", "iperf3", "--interval=0", port, "--server", NULL);
	else
		execlp("iperf3", "iperf3", "--interval=0", port, "--time=0", source, "--client",
		       tunnel_address(name, stream, true),
		       count_peers(name) > 1 ? SHARED_WINDOW : NULL, NULL);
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

static double all_read(const struct streams *streams)
{
	double messages = 0;

	for (int i = 0; i < streams->count; i++)
		messages += messages_read(streams->servers[i]);
	return messages;
}

static uint64_t spent_ns(bool counted)
{
	return counted ? busy_ns() : now_ns();
}

struct cost {
	double ns, syscalls;
};

static struct cost watch(const struct streams *streams, bool counted, int spans)
{
	/* The calls are too few for the tracepoint's own cost to show. */
	int counter = counted ? count_syscalls(-1) : -1;
	double messages = all_read(streams);
	uint64_t spent = spent_ns(counted);
	struct cost cost = {};

	usleep(spans * (counted ? COUNTED_US : TIMED_US));
	spent = spent_ns(counted) - spent;
	messages = all_read(streams) - messages;
	if (messages < 1)
		errx(1, "iperf3 delivered nothing");
	cost.ns = spent / messages;
	if (counted) {
		cost.syscalls = read_counter(counter) / messages;
		close(counter);
	}
	return cost;
}

static void measure(const struct streams *streams, bool counted)
{
	/* Many streams take turns, and the best span would be one in which their buffers drain. */
	int joined = streams->count > 1 ? SPANS : 1;
	struct cost best = {};

	usleep(WARM_UP_US);
	/* The cost varies with TCP's window, so use the best of several spans. */
	for (int span = 0; span < SPANS; span += joined) {
		struct cost cost = watch(streams, counted, joined);

		if (!span || cost.ns < best.ns)
			best = cost;
	}
	printf("%s %.0f\n", counted ? "instructions" : "nanoseconds", best.ns);
	if (counted)
		printf("syscalls %.3f\n", best.syscalls);
}

static void profile(const struct streams *streams)
{
	double before;

	mark(MARK_BEGIN);
	usleep(WARM_UP_US);
	before = all_read(streams);
	mark(MARK_ROUND);
	usleep(PROFILED_US);
	mark(MARK_END);
	printf("messages %f\n", all_read(streams) - before);
	/* A tunnel's processes have the same map as this one. */
	print_maps(getpid());
	print_maps(streams->servers[0]);
	print_maps(streams->clients[0]);
}

/* An earlier row may have left a closing socket in its namespace, but no listener. */
static bool are_listening(const struct streams *streams)
{
	char path[32], line[256];
	FILE *sockets;
	int found = 0;

	snprintf(path, sizeof(path), "/proc/%d/net/tcp6", streams->servers[0]);
	sockets = fopen(path, "r");
	if (!sockets)
		err(1, "%s", path);
	while (fgets(line, sizeof(line), sockets))
		found += !!strstr(line, ":0000 0A ");
	fclose(sockets);
	return found == streams->count;
}

static bool are_receiving(const struct streams *streams)
{
	for (int i = 0; i < streams->count; i++) {
		if (messages_read(streams->servers[i]) < TRIAL_MESSAGES)
			return false;
	}
	return true;
}

static void await(bool (*has_come)(const struct streams *), const struct streams *streams,
		  const char *what)
{
	for (int looks = 0; looks < PATIENCE_LOOKS; looks++) {
		usleep(LOOK_US);
		if (has_come(streams))
			return;
	}
	errx(1, "iperf3 is not %s", what);
}

static void start_streams(struct streams *streams, const char *name)
{
	streams->count = count_peers(name);
	for (int i = 0; i < streams->count; i++)
		streams->servers[i] = start_iperf(name, i, true);
	await(are_listening, streams, "listening");
	for (int i = 0; i < streams->count; i++)
		streams->clients[i] = start_iperf(name, i, false);
	await(are_receiving, streams, "receiving");
}

bool run_iperf(const char *action, const char *name)
{
	struct streams streams;
	pid_t tunnel[2] = {};
	bool known = true;

	/* The streams must not run between the reading of the clock and that of their counts. */
	must(sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){ 1 }),
	     "sched_setscheduler");
	if (strstr(name, library_name))
		start_tun_tunnel(strstr(name, "-gso"), tunnel);
	start_streams(&streams, name);
	if (!strcmp(action, "instructions") || !strcmp(action, "time"))
		measure(&streams, strcmp(action, "time"));
	else if (!strcmp(action, "profile"))
		profile(&streams);
	else
		known = !strcmp(action, "try");

	/* Stop them first, so that neither sees the other exit and prints an error. */
	for (int i = 0; i < streams.count; i++)
		kill(streams.servers[i], SIGSTOP);
	if (tunnel[0])
		kill(tunnel[0], SIGSTOP);
	for (int i = 0; i < streams.count; i++) {
		stop(streams.clients[i]);
		stop(streams.servers[i]);
	}
	for (int end = 1; end >= 0 && tunnel[end]; end--)
		stop(tunnel[end]);
	return known;
}
