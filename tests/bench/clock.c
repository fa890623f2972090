// SPDX-License-Identifier: MIT
/* The clocks and counters that the measurements read. */
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "bench.h"

#define HYPERVISOR_LEAF 0x40000000

/* Tells what kind of machine this is. Real time is meaningless on an "emulator". */
const char *machine_kind(void)
{
	unsigned int signature[4] = {};

#ifdef __x86_64__
	__cpuid(HYPERVISOR_LEAF, signature[3], signature[0], signature[1], signature[2]);
#endif
	if (!memcmp(signature, "TCGTCGTCG", 9))
		return "emulator";
	return memcmp(signature, "KVMKVMKVM", 9) ? "native" : "kvm";
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

uint64_t now_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

uint64_t thread_ns(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

/* Returns what follows @label on the first line that has it, or NULL. */
static const char *find_label(const char *path, const char *label)
{
	FILE *file = fopen(path, "r");
	const char *found = NULL;
	static char line[256];

	if (!file)
		err(1, "%s", path);
	while (!found && fgets(line, sizeof(line), file))
		found = strstr(line, label);
	fclose(file);
	return found ? found + strlen(label) : NULL;
}

static uint64_t first_number(const char *text)
{
	return strtoull(text + strcspn(text, "0123456789"), NULL, 10);
}

uint64_t read_number(const char *path, const char *label)
{
	const char *text = find_label(path, label);

	if (!text)
		errx(1, "%s lacks '%s'", path, label);
	return first_number(text);
}

uint64_t last_idle_ns(void)
{
	return read_number("/proc/timer_list", ".idle_entrytime");
}

/* /proc/stat would round this to 10 ms. */
uint64_t busy_ns(void)
{
	const char *text = find_label("/proc/timer_list", ".idle_sleeptime");
	uint64_t tasks;

	if (text)
		return now_ns() - first_number(text);

	/* The latest kernels give only the time of tasks, which is summed as each one sleeps. */
	usleep(1);
	text = find_label("/proc/schedstat", "cpu0");
	if (!text || sscanf(text, "%*u %*u %*u %*u %*u %*u %" SCNu64, &tasks) != 1)
		errx(1, "this kernel tells neither idle nor busy time");
	return tasks;
}

int count_syscalls(pid_t pid)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
		.config = read_number("/sys/kernel/tracing/events/raw_syscalls/sys_enter/id", ""),
	};

	return must(syscall(SYS_perf_event_open, &attr, pid, pid ? 0 : -1, -1, 0),
		    "perf_event_open");
}

uint64_t read_counter(int fd)
{
	uint64_t count;

	if (read(fd, &count, sizeof(count)) != sizeof(count))
		err(1, "reading the system call counter");
	return count;
}
