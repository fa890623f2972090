// SPDX-License-Identifier: MIT
/*
 * load PORT PSK-FILE LABEL REQUESTS: the clients of the example worker-pool. Prints a line of a
 * table for each load. Requests leave at random times that ignore the replies, and latency counts
 * from when one was due, so a server that stalls cannot hide it by slowing the clients.
 */
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <time.h>

#include <kdtls.h>

#include "../../support/must.h"

#define MAX_CONNECTIONS 256
#define MEAN_GAP_NS 100000
#define REQUEST_LEN 64
#define SLOW_US 2000
#define PATIENCE_NS 60000000000LL
#define NS 1000000000LL

static const struct load {
	int connections, slow_percent;
} loads[] = { { 8, 0 }, { MAX_CONNECTIONS, 0 }, { 8, 2 }, { MAX_CONNECTIONS, 2 } };

static int fds[MAX_CONNECTIONS], epoll;

/**
 * struct run - one load's progress
 * @due: when each request was to leave
 * @latencies: of the quick requests that have been answered
 * @measured: how many of those there are
 * @sent: requests so far
 * @answered: replies so far
 */
struct run {
	int64_t *due, *latencies;
	int measured, sent, answered;
};

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS + now.tv_nsec;
}

static void connect_all(const char *port, const char *psk_file)
{
	struct kdtls_error error;
	struct kdtls_config *config = kdtls_config_new(&error);

	if (!config || kdtls_config_add_psk_file(config, psk_file, &error))
		errx(1, "%s", error.text);
	epoll = must(epoll_create1(0), "epoll_create1");
	for (int i = 0; i < MAX_CONNECTIONS; i++) {
		struct epoll_event event = { .events = EPOLLIN, .data.u32 = i };

		fds[i] = kdtls_dial(config, "127.0.0.1", port, &error);
		if (fds[i] < 0)
			errx(1, "%s", error.text);
		must(epoll_ctl(epoll, EPOLL_CTL_ADD, fds[i], &event), "epoll_ctl");
	}
	kdtls_config_free(config);
}

static void send_request(struct run *run, const struct load *load)
{
	char text[REQUEST_LEN] = {};

	sprintf(text, "%d %d", lrand48() % 100 < load->slow_percent ? SLOW_US : 0, run->sent++);
	must(send(fds[lrand48() % load->connections], text, sizeof(text), 0), "send");
}

/* Returns how many connections had something within @wait_ns. */
static int take_replies(struct run *run, int64_t wait_ns)
{
	struct timespec timeout = { wait_ns / NS, wait_ns % NS };
	struct epoll_event events[16];
	int count = must(epoll_pwait2(epoll, events, 16, &timeout, NULL), "epoll_pwait2");

	for (int i = 0; i < count; i++) {
		char text[REQUEST_LEN + 1] = {};
		ssize_t len = recv(fds[events[i].data.u32], text, REQUEST_LEN, MSG_DONTWAIT);
		int64_t now = now_ns();
		int work, index;

		/* It was a ticket or an ACK. */
		if (len < 0 && errno == EAGAIN)
			continue;
		if (must(len, "recv") != REQUEST_LEN || sscanf(text, "%d %d", &work, &index) != 2 ||
		    index < 0 || index >= run->sent || !run->due[index])
			errx(1, "a wrong or repeated reply: '%s'", text);
		if (!work)
			run->latencies[run->measured++] = now - run->due[index];
		run->due[index] = 0;
		run->answered++;
	}
	return count;
}

static int compare(const void *a, const void *b)
{
	const int64_t *left = a, *right = b;

	return (*left > *right) - (*left < *right);
}

static double microseconds_at(const struct run *run, double quantile)
{
	return run->latencies[(int)(quantile * (run->measured - 1))] / 1000.0;
}

static void measure(const struct load *load, int requests, const char *label)
{
	struct run run = { .due = calloc(requests, sizeof(int64_t)),
			   .latencies = calloc(requests, sizeof(int64_t)) };
	int64_t next = now_ns();

	if (!run.due || !run.latencies)
		err(1, "calloc");
	srand48(1);
	while (run.sent < requests) {
		int64_t wait = next - now_ns();

		take_replies(&run, wait > 0 ? wait : 0);
		if (now_ns() < next)
			continue;
		run.due[run.sent] = next;
		send_request(&run, load);
		next -= MEAN_GAP_NS * log(1 - drand48());
	}
	while (run.answered < requests) {
		if (!take_replies(&run, PATIENCE_NS))
			errx(1, "%d requests were not answered", requests - run.answered);
	}

	qsort(run.latencies, run.measured, sizeof(int64_t), compare);
	if (label)
		printf("| %d%% | %d | %s | %.0f | %.0f | %.0f |\n", load->slow_percent,
		       load->connections, label, microseconds_at(&run, 0.5),
		       microseconds_at(&run, 0.99), microseconds_at(&run, 0.999));
	free(run.due);
	free(run.latencies);
}

int main(int argc, char **argv)
{
	int requests = argc == 5 ? atoi(argv[4]) : 0;

	if (requests < 100)
		errx(2, "usage: load PORT PSK-FILE LABEL REQUESTS, with at least 100 requests");
	/* The default would let each request leave 50 microseconds late. */
	must(prctl(PR_SET_TIMERSLACK, 1), "prctl");
	connect_all(argv[1], argv[2]);
	/* This warms up the connections and the threads' stacks. */
	measure(&(struct load){ MAX_CONNECTIONS, 2 }, 8 * MAX_CONNECTIONS, NULL);
	for (size_t i = 0; i < sizeof(loads) / sizeof(*loads); i++)
		measure(&loads[i], requests, argv[3]);
	return 0;
}
