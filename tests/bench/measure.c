// SPDX-License-Identifier: MIT
/*
 * Under 'tests/vm/run --icount' the clock advances 1 ns an instruction, of any
 * task or interrupt. It also jumps over idle time, which so must not occur.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "bench.h"

/* Several scheduler ticks, and several of the module's 10 ms delays */
#define SAMPLE_NS 32000000
#define SAMPLES 5
/* Longer than any timer that a case leaves running */
#define SETTLE_US 300000
#define ATTEMPTS 3
#define COUNTED_ROUNDS 8

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* The first number after @label on the first line that has it */
static uint64_t read_number(const char *path, const char *label)
{
	FILE *file = fopen(path, "r");
	char line[256];

	if (!file)
		err(1, "%s", path);
	while (fgets(line, sizeof(line), file)) {
		if (!strstr(line, label))
			continue;
		fclose(file);
		return strtoull(line + strcspn(line, "0123456789"), NULL, 10);
	}
	errx(1, "%s lacks '%s'", path, label);
}

/* /proc/stat rounds the same figure to 10 ms. */
static uint64_t idle_ns(void)
{
	return read_number("/proc/timer_list", ".idle_sleeptime");
}

static double round_messages(const struct bench_case *bench)
{
	return bench->bulk ? (double)ROUND_BYTES / MAX_MESSAGE : ROUND_MESSAGES;
}

/* Returns the cost of a message, and adds to @messages. */
static double take_sample(const struct bench_case *bench, struct flow *flow, double *messages)
{
	uint64_t start = now_ns(), elapsed;
	double count = 0;

	do {
		bench->round(flow);
		count += round_messages(bench);
		elapsed = now_ns() - start;
	} while (elapsed < SAMPLE_NS);
	*messages += count;
	return elapsed / count;
}

/* Sleeps, and returns the instructions that timers and workers ran meanwhile. */
static double settle(uint64_t idle_before)
{
	uint64_t start = now_ns(), elapsed;

	usleep(SETTLE_US);
	elapsed = now_ns() - start;
	return (double)elapsed - (idle_ns() - idle_before);
}

static int compare_costs(const void *a, const void *b)
{
	double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

double measure_instructions(const struct bench_case *bench, struct flow *flow)
{
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		double costs[SAMPLES], messages = 0;
		uint64_t idle;

		/* Lets the set-up's own deferred work end, then warms up. */
		usleep(SETTLE_US);
		take_sample(bench, flow, &messages);

		idle = idle_ns();
		for (int i = 0; i < SAMPLES; i++)
			costs[i] = take_sample(bench, flow, &messages);
		if (idle_ns() != idle)
			continue;
		qsort(costs, SAMPLES, sizeof(costs[0]), compare_costs);
		return costs[SAMPLES / 2] + settle(idle) / messages;
	}
	errx(1, "void: the guest was idle during each of %d attempts", ATTEMPTS);
}

static uint64_t read_counter(int fd)
{
	uint64_t count;

	if (read(fd, &count, sizeof(count)) != sizeof(count))
		err(1, "reading the system call counter");
	return count;
}

/* The tracepoint costs instructions, so this has rounds of its own. */
double measure_syscalls(const struct bench_case *bench, struct flow *flow)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
		.config = read_number("/sys/kernel/tracing/events/raw_syscalls/sys_enter/id", ""),
	};
	int counter = must(syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0), "perf_event_open");
	uint64_t before = read_counter(counter), calls;

	for (int i = 0; i < COUNTED_ROUNDS; i++)
		bench->round(flow);
	calls = read_counter(counter) - before - 1; /* less this read */
	close(counter);
	return calls / (COUNTED_ROUNDS * round_messages(bench));
}
