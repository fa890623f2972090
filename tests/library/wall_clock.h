/* SPDX-License-Identifier: MIT */
/* A wall clock that a test sets, and the dates of the test certificates. */
#ifndef TESTS_LIBRARY_WALL_CLOCK_H
#define TESTS_LIBRARY_WALL_CLOCK_H

#include <sys/time.h>
#include <time.h>

/* When the test certificates expire. */
#define YEAR_2100 4102444800LL
/* When the CA "limited" does. */
#define YEAR_2090 3786912000LL
/* When the CRLs of "middle" and of "ca" do. */
#define YEAR_2094 3913142400LL
#define YEAR_2095 3944678400LL

/* OpenSSL reads the wall clock through these two, which replace the C library's. */
static time_t wall_clock = YEAR_2100 / 2;

time_t time(time_t *now)
{
	if (now)
		*now = wall_clock;
	return wall_clock;
}

int gettimeofday(struct timeval *now, void *zone)
{
	*now = (struct timeval){ .tv_sec = wall_clock };
	return 0;
}

#endif /* TESTS_LIBRARY_WALL_CLOCK_H */
