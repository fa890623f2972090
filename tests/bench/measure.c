// SPDX-License-Identifier: MIT
/*
 * Under 'tests/vm/run --icount' the clock advances 1 ns an instruction, of any
 * task or interrupt. It also jumps over idle time, which so must not occur.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench.h"
#include "marks.h"

/* Several scheduler ticks, and several of the module's 10 ms delays */
#define COUNTED_NS 32000000
#define COUNTED_SAMPLES 3
#define TIMED_NS 200000000
#define TIMED_SAMPLES 7
#define WARM_UP_NS 12000000
/* Longer than any timer that a case leaves running */
#define SETTLE_US 300000
#define ATTEMPTS 3
#define SYSCALL_ROUNDS 8

/* Returns the cost of a message, and adds to @messages. */
static double take_sample(const struct bench_case *bench, struct flow *flow, uint64_t span,
			  double *messages)
{
	uint64_t start = now_ns(), elapsed;
	double count = 0;

	do {
		bench->round(flow);
		count += bench->messages;
		elapsed = now_ns() - start;
	} while (elapsed < span);
	*messages += count;
	return elapsed / count;
}

/* Lets the set-up's own deferred work end first. */
static double warm_up(const struct bench_case *bench, struct flow *flow)
{
	double messages = 0;

	bench->round(flow);
	usleep(SETTLE_US);
	take_sample(bench, flow, WARM_UP_NS, &messages);
	return messages;
}

/* Sleeps, and returns the instructions that timers and workers ran meanwhile. */
static double settle(void)
{
	uint64_t before = busy_ns();

	usleep(SETTLE_US);
	return busy_ns() - before;
}

static int compare_costs(const void *a, const void *b)
{
	double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

static double median(double *costs, int count)
{
	qsort(costs, count, sizeof(costs[0]), compare_costs);
	return costs[count / 2];
}

double measure_instructions(const struct bench_case *bench, struct flow *flow)
{
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		double costs[COUNTED_SAMPLES], messages = warm_up(bench, flow);
		uint64_t idle = last_idle_ns();

		for (int i = 0; i < COUNTED_SAMPLES; i++)
			costs[i] = take_sample(bench, flow, COUNTED_NS, &messages);
		if (last_idle_ns() == idle)
			return median(costs, COUNTED_SAMPLES) + settle() / messages;
	}
	errx(1, "void: the guest was idle during each of %d attempts", ATTEMPTS);
}

double measure_time(const struct bench_case *bench, struct flow *flow)
{
	double costs[TIMED_SAMPLES], messages = warm_up(bench, flow);

	for (int i = 0; i < TIMED_SAMPLES; i++)
		costs[i] = take_sample(bench, flow, TIMED_NS, &messages);
	return median(costs, TIMED_SAMPLES);
}

/* The tracepoint costs instructions, so this has rounds of its own. */
double measure_syscalls(const struct bench_case *bench, struct flow *flow)
{
	int counter = count_syscalls(0);
	uint64_t before = read_counter(counter), calls;

	for (int i = 0; i < SYSCALL_ROUNDS; i++)
		bench->round(flow);
	calls = read_counter(counter) - before - 1; /* less this read */
	close(counter);
	return calls / (SYSCALL_ROUNDS * bench->messages);
}

void print_maps(pid_t pid)
{
	char line[512];
	FILE *maps;

	snprintf(line, sizeof(line), "/proc/%d/maps", pid);
	maps = fopen(line, "r");
	if (!maps)
		err(1, "%s", line);
	while (fgets(line, sizeof(line), maps))
		printf("map %s", line);
	fclose(maps);
}

/* Prints what profile/fold needs of this process. */
void mark_for_profile(const struct bench_case *bench, struct flow *flow)
{
	double messages = 0;
	uint64_t start;

	mark(MARK_BEGIN);
	warm_up(bench, flow);
	for (start = now_ns(); now_ns() - start < COUNTED_NS; messages += bench->messages) {
		mark(MARK_ROUND);
		bench->round(flow);
	}
	mark(MARK_END);
	printf("messages %f\n", messages);
	print_maps(getpid());
}
