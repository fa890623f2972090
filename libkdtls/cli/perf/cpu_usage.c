// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "common/deadline.h"
#include "perf/cpu_usage.h"
#include "perf/wire.h"
#include "util/clock.h"

/* Kernel workers and softirqs do much of the work, and no process is charged for it. */
static uint64_t host_busy_us(void)
{
	unsigned long long user, niced, system, irq, softirq;
	FILE *file = fopen("/proc/stat", "re");
	int fields;

	if (!file)
		return 0;
	fields = fscanf(file, "cpu %llu %llu %llu %*u %*u %llu %llu", &user, &niced, &system, &irq,
			&softirq);
	fclose(file);
	if (fields != 5)
		return 0;
	return (user + niced + system + irq + softirq) * (USEC_PER_SEC / sysconf(_SC_CLK_TCK));
}

struct cpu_usage cpu_usage_now(void)
{
	struct timespec cpu;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
	return (struct cpu_usage){
		.wall_us = kdtls_now_us(),
		.process_us = (uint64_t)cpu.tv_sec * USEC_PER_SEC + cpu.tv_nsec / 1000,
		.host_us = host_busy_us(),
	};
}

struct cpu_usage cpu_usage_between(const struct cpu_usage *start, const struct cpu_usage *end)
{
	return (struct cpu_usage){
		.wall_us = end->wall_us - start->wall_us,
		.process_us = end->process_us - start->process_us,
		.host_us = MAX(end->host_us, start->host_us) - start->host_us,
	};
}
