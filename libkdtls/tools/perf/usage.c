// SPDX-License-Identifier: MIT
#include <time.h>

#include "../command.h"
#include "usage.h"

/* The kernel's workers and softirqs do much of the work, and are no process's time. */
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
	return (user + niced + system + irq + softirq) *
	       (MICROSECONDS_A_SECOND / sysconf(_SC_CLK_TCK));
}

struct usage usage_now(void)
{
	struct timespec cpu;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
	return (struct usage){
		.wall_us = now_us(),
		.process_us = (uint64_t)cpu.tv_sec * MICROSECONDS_A_SECOND + cpu.tv_nsec / 1000,
		.host_us = host_busy_us(),
	};
}

struct usage usage_between(const struct usage *start, const struct usage *end)
{
	return (struct usage){
		.wall_us = end->wall_us - start->wall_us,
		.process_us = end->process_us - start->process_us,
		.host_us = MAX(end->host_us, start->host_us) - start->host_us,
	};
}
