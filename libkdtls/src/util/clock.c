// SPDX-License-Identifier: MIT
#include <time.h>

#include "util/clock.h"

int64_t kdtls_now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t kdtls_now_ms(void)
{
	return kdtls_now_us() / 1000;
}
