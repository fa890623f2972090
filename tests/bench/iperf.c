// SPDX-License-Identifier: MIT
/* One TCP stream of iperf3. A short run is deducted from a long one, and start-up with it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

#define SHORT_MIB 8
#define COUNTED_MIB 32
#define TIMED_MIB 512
#define SERVER_START_US 500000

/**
 * struct transfer - one run
 * @messages: the bytes that the server read, in units of MAX_MESSAGE
 * @ns: how long it took, less idle time if instructions are counted
 * @syscalls: of both ends
 */
struct transfer {
	double messages, ns, syscalls;
};

static FILE *start(const char *namespace, const char *command)
{
	FILE *output;

	enter_namespace(namespace);
	output = popen(command, "re");
	if (!output)
		err(1, "%s", command);
	return output;
}

/* Waits for the end, and returns the bytes received if the report gives them. */
static double finish(FILE *report)
{
	bool in_sum = false;
	double bytes = 0;
	char line[256];

	while (fgets(line, sizeof(line), report)) {
		in_sum = in_sum || strstr(line, "\"sum_received\"");
		if (in_sum && !bytes)
			sscanf(line, " \"bytes\": %lf", &bytes);
	}
	if (pclose(report))
		errx(1, "iperf3 failed");
	return bytes;
}

static struct transfer transfer(const char *network, int mebibytes, bool counted)
{
	FILE *server = start(RECEIVER_NAMESPACE, "iperf3 --server --one-off --interval 0");
	int counter = counted ? count_syscalls(-1) : -1;
	struct transfer result = {};
	char command[128];

	snprintf(command, sizeof(command), "iperf3 --client %s2 --bytes %dM --interval 0 --json",
		 network, mebibytes);
	usleep(SERVER_START_US);
	result.ns -= now_ns() - (counted ? idle_ns() : 0);
	result.messages = finish(start(SENDER_NAMESPACE, command)) / MAX_MESSAGE;
	finish(server);
	result.ns += now_ns() - (counted ? idle_ns() : 0);
	if (!result.messages)
		errx(1, "iperf3 delivered nothing");
	if (counted) {
		result.syscalls = read_counter(counter);
		close(counter);
	}
	return result;
}

void measure_iperf(const char *name, bool counted)
{
	const char *network = strstr(name, "wireguard") ? WIREGUARD_NETWORK : LINK_NETWORK;
	struct transfer brief, full;
	double messages;

	/* Loads the program and resolves the route. */
	transfer(network, 1, counted);
	brief = transfer(network, SHORT_MIB, counted);
	full = transfer(network, counted ? COUNTED_MIB : TIMED_MIB, counted);
	messages = full.messages - brief.messages;
	printf("%s %.0f\n", counted ? "instructions" : "nanoseconds",
	       (full.ns - brief.ns) / messages);
	if (counted)
		printf("syscalls %.3f\n", (full.syscalls - brief.syscalls) / messages);
}
