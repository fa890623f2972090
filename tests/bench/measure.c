// SPDX-License-Identifier: MIT
/*
 * Under 'tests/vm/run --icount' the clock advances 1 ns for each instruction of any task or
 * interrupt. It also skips idle time, so the CPU must not go idle during a sample.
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
/* Short, so that most samples see neither an interrupt nor another task */
#define CPU_SAMPLE_NS 400000
#define CPU_SAMPLES 400

/* Returns the cost of a message, and adds to @messages. */
static double take_sample(const struct bench_case *bench, struct flow *flow, uint64_t span,
			  double *messages)
{
	uint64_t start = now_ns(), excluded = flow->excluded_ns, elapsed;
	double count = 0;

	do {
		bench->round(flow);
		count += bench->messages;
		elapsed = now_ns() - start;
	} while (elapsed < span);
	*messages += count;
	return (elapsed - (flow->excluded_ns - excluded)) / count;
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

static double quantile(double *costs, int count, int percent)
{
	qsort(costs, count, sizeof(costs[0]), compare_costs);
	return costs[count * percent / 100];
}

double measure_instructions(const struct bench_case *bench, struct flow *flow)
{
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		double costs[COUNTED_SAMPLES], messages = warm_up(bench, flow);
		uint64_t idle = last_idle_ns();

		for (int i = 0; i < COUNTED_SAMPLES; i++)
			costs[i] = take_sample(bench, flow, COUNTED_NS, &messages);
		if (last_idle_ns() == idle)
			return quantile(costs, COUNTED_SAMPLES, 50) + settle() / messages;
	}
	errx(1, "void: the guest was idle during each of %d attempts", ATTEMPTS);
}

double measure_time(const struct bench_case *bench, struct flow *flow)
{
	double costs[TIMED_SAMPLES], messages = warm_up(bench, flow);

	for (int i = 0; i < TIMED_SAMPLES; i++)
		costs[i] = take_sample(bench, flow, TIMED_NS, &messages);
	return quantile(costs, TIMED_SAMPLES, 50);
}

/*
 * For a busy host, and a case whose work is all done in this thread. Noise mostly adds time, but
 * the very lowest samples are those of which the scheduler took a part for stolen time.
 */
double measure_cpu_time(const struct bench_case *bench, struct flow *flow)
{
	double thread[CPU_SAMPLES], wall[CPU_SAMPLES], messages = 0, thread_cost, wall_cost;

	take_sample(bench, flow, WARM_UP_NS, &messages);
	for (int i = 0; i < CPU_SAMPLES; i++) {
		uint64_t start = thread_ns();

		messages = 0;
		wall[i] = take_sample(bench, flow, CPU_SAMPLE_NS, &messages);
		thread[i] = (thread_ns() - start) / messages;
	}
	thread_cost = quantile(thread, CPU_SAMPLES, 10);
	wall_cost = quantile(wall, CPU_SAMPLES, 10);
	/* With CONFIG_IRQ_TIME_ACCOUNTING, a thread's time lacks the softirqs that it ran. */
	return thread_cost < 0.95 * wall_cost ? wall_cost : thread_cost;
}

/* The tracepoint costs instructions, so system calls are counted in separate rounds. */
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
	if (flow->helper)
		print_maps(flow->helper);
}
