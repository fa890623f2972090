// SPDX-License-Identifier: MIT
/* Makes many connections, lets them rest, and prints what they cost, a figure a line. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../support/conn_pool.h"
#include "../../support/memory.h"
#include "../../support/must.h"

#define EVENTS "/sys/kernel/tracing/events/"
#define MAX_CPUS 8
#define MAX_COUNT 1000000
/* Longer than an RCU grace period, and than the module's wait for a slow reader */
#define SETTLE_US 700000
/* Longer than the first retransmission timeout */
#define IDLE_US 1200000
#define SMALLEST_SHOWN 8

/* A tracepoint's hits on every CPU */
struct counter {
	int cpus;
	int fds[MAX_CPUS];
};

static struct counter start_counter(const char *id_path)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .size = sizeof(attr) };
	struct counter counter = { .cpus = sysconf(_SC_NPROCESSORS_ONLN) };
	FILE *file = fopen(id_path, "r");

	if (!file || fscanf(file, "%llu", &attr.config) != 1)
		err(1, "%s", id_path);
	fclose(file);
	if (counter.cpus > MAX_CPUS)
		errx(1, "there are over %d CPUs", MAX_CPUS);
	for (int cpu = 0; cpu < counter.cpus; cpu++)
		counter.fds[cpu] = must(syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0),
					id_path);
	return counter;
}

static long hits(const struct counter *counter)
{
	__u64 sum = 0, value;

	for (int cpu = 0; cpu < counter->cpus; cpu++) {
		must(read(counter->fds[cpu], &value, sizeof(value)), "reading a counter");
		sum += value;
	}
	return sum;
}

static void print_memory(const struct memory *before, const struct memory *after, long count)
{
	for (int i = 0; i < after->count; i++) {
		long each = growth_of_use(before, &after->uses[i]) / count;

		if (labs(each) >= SMALLEST_SHOWN)
			printf("  %-28s %6ld\n", after->uses[i].name, each);
	}
	printf("kernel-bytes-each %ld\n", kernel_growth(before, after) / count);
	printf("user-bytes-each %ld\n", (after->user - before->user) / count);
}

static void measure(struct conn_pool *pool, unsigned int count)
{
	bool traced = !access(EVENTS "timer", F_OK);
	struct counter armed = {}, disarmed = {}, works = {};
	static struct memory before, after;

	/* A first pair absorbs the one-time costs, such as loading a cipher's module. */
	conn_pool_grow(pool, 2);
	if (traced) {
		/* A timer that expires is cancelled too. */
		armed = start_counter(EVENTS "timer/timer_start/id");
		disarmed = start_counter(EVENTS "timer/timer_cancel/id");
	}
	/* Touches the pages that the readings themselves need. */
	read_memory(&after);
	read_memory(&before);
	usleep(SETTLE_US);
	read_memory(&before);

	conn_pool_grow(pool, 2 + count);
	usleep(SETTLE_US);
	if (traced)
		works = start_counter(EVENTS "workqueue/workqueue_execute_start/id");
	usleep(IDLE_US);
	read_memory(&after);
	print_memory(&before, &after, count);
	if (traced) {
		printf("timers-in-all %ld\n", hits(&armed) - hits(&disarmed));
		printf("idle-works-in-all %ld\n", hits(&works));
	}
}

int main(int argc, char **argv)
{
	struct conn_pool pool = { .suite = argc > 2 ? find_suite(argv[2]) : suites };
	long count = argc > 1 ? atol(argv[1]) : 0;

	pool.with_ids = argc == 4 && !strcmp(argv[3], "ids");
	if (count < 2 || count > MAX_COUNT || count % 2 || argc > 3 + pool.with_ids)
		errx(2, "usage: idle COUNT [SUITE [ids]], with an even count up to %d", MAX_COUNT);
	conn_pool_listen(&pool);
	measure(&pool, count);
	for (unsigned int number = 0; number < pool.count; number += 2)
		conn_pool_exchange(&pool, number);
	printf("still-working %ld\n", count);
	return 0;
}
