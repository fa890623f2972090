// SPDX-License-Identifier: MIT
/* Runs one case at one size, on the link that link.sh has set up. Prints a figure a line. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../scale/keys.h"
#include "bench.h"

#define MIN_MESSAGE 64
#define TRIAL_ROUNDS 2
#define USAGE "usage: bench suites | machine | {try|instructions|time|profile} CASE[/VARIANT] BYTES"

static const struct bench_case *find_case(const char *name)
{
	static const struct bench_case *const lists[] = {
		udp_cases,   openssl_cases, evp_cases,	     ktls_cases,
		kdtls_cases, crowd_cases,   handshake_cases, NULL,
	};

	for (int i = 0; lists[i]; i++) {
		for (const struct bench_case *bench = lists[i]; bench->name; bench++) {
			if (!strcmp(bench->name, name))
				return bench;
		}
	}
	errx(2, "there is no case '%s'", name);
}

static void run_case(const char *action, char *name, const char *size)
{
	const struct bench_case *bench = find_case(strsep(&name, "/"));
	struct flow flow = { .size = strtoul(size, NULL, 10), .variant = name };

	if (flow.size < MIN_MESSAGE || flow.size > MAX_MESSAGE)
		errx(2, "the size must be from %d to %d", MIN_MESSAGE, MAX_MESSAGE);
	payload_init();
	bench->open(&flow);
	if (!strcmp(action, "try")) {
		for (int i = 0; i < TRIAL_ROUNDS; i++)
			bench->round(&flow);
	} else if (!strcmp(action, "instructions")) {
		printf("instructions %.0f\n", measure_instructions(bench, &flow));
		printf("syscalls %.3f\n", measure_syscalls(bench, &flow));
	} else if (!strcmp(action, "time")) {
		printf("nanoseconds %.0f\n", measure_time(bench, &flow));
	} else if (!strcmp(action, "profile")) {
		mark_for_profile(bench, &flow);
	} else {
		errx(2, USAGE);
	}
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "suites")) {
		for (const struct suite *suite = suites; suite->name; suite++)
			puts(suite->name);
	} else if (argc == 2 && !strcmp(argv[1], "machine")) {
		puts(machine_kind());
	} else if (argc != 4) {
		errx(2, USAGE);
	} else if (strncmp(argv[2], "iperf-", strlen("iperf-"))) {
		run_case(argv[1], argv[2], argv[3]);
	} else if (!run_iperf(argv[1], argv[2])) {
		errx(2, USAGE);
	}
	return 0;
}
