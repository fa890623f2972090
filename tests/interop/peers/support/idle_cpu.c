// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "idle_cpu.h"

#define SAMPLE_US 25000
#define MAX_SAMPLES 200

/* The count includes the calling thread. */
static int runnable_threads(void)
{
	static int fd;
	char text[128] = "";
	int count;

	fd = fd ?: open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
	if (pread(fd, text, sizeof(text) - 1, 0) < 0)
		return 0;
	return sscanf(text, "%*s %*s %*s %d", &count) == 1 ? count : 0;
}

void wait_for_idle_cpu(void)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	int samples = 0;

	pthread_mutex_lock(&turn);
	do
		usleep(SAMPLE_US);
	while (runnable_threads() > cpus && ++samples < MAX_SAMPLES);
	pthread_mutex_unlock(&turn);
}
