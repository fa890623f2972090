// SPDX-License-Identifier: MIT
/* Runs one case at one size, on the link that link.sh has set up. Prints a figure a line. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../support/keys.h"
#include "bench.h"
#include "peers/library.h"

/* Room for the message's number */
#define MIN_MESSAGE 8
/* The most that any suite adds to a message */
#define MAX_OVERHEAD 37
#define TRIAL_ROUNDS 2
#define USAGE \
	"usage: bench suites | machine | {try|instructions|time|cpu-time|profile} CASE[/VARIANT] BYTES [BATCH]"

static bool has_name(const struct bench_case *bench, const char *name)
{
	size_t len = strlen(library_name);

	if (bench->name[0] != '*')
		return !strcmp(bench->name, name);
	return !strncmp(name, library_name, len) && !strcmp(bench->name + 1, name + len);
}

static const struct bench_case *find_case(const char *name)
{
	for (const struct bench_case *const *list = __start_case_lists; list < __stop_case_lists;
	     list++) {
		for (const struct bench_case *bench = *list; bench->name; bench++) {
			if (has_name(bench, name))
				return bench;
		}
	}
	errx(2, "there is no case '%s'", name);
}

int parse_number(const char *text, int low, int high, const char *what)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (*end || number < low || number > high)
		errx(2, "%s must be from %d to %d", what, low, high);
	return number;
}

static void run_case(const char *action, const char *name, const char *size, const char *batch)
{
	char *variant = strdupa(name);
	struct bench_case chosen = *find_case(strsep(&variant, "/")), *bench = &chosen;
	struct flow flow = { .count = USUAL_MESSAGES, .name = name, .variant = variant };

	flow.size = parse_number(size, MIN_MESSAGE, MAX_MESSAGE, "the size");
	if (bench->messages == CHOSEN_MESSAGES) {
		int most = MIN(MAX_MESSAGES, MAX_DATAGRAM / (flow.size + MAX_OVERHEAD));

		if (batch)
			flow.count = parse_number(batch, 1, most, "at this size the batch");
		if (flow.count != USUAL_MESSAGES)
			printf("batch %d\n", flow.count);
		bench->messages = flow.count;
	}
	payload_init();
	if (bench->open)
		bench->open(&flow);
	if (!strcmp(action, "try")) {
		for (int i = 0; i < TRIAL_ROUNDS; i++)
			bench->round(&flow);
	} else if (!strcmp(action, "instructions")) {
		printf("instructions %.0f\n", measure_instructions(bench, &flow));
		printf("syscalls %.3f\n", measure_syscalls(bench, &flow));
	} else if (!strcmp(action, "time")) {
		printf("nanoseconds %.0f\n", measure_time(bench, &flow));
	} else if (!strcmp(action, "cpu-time")) {
		printf("nanoseconds %.3f\n", measure_cpu_time(bench, &flow));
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
	} else if (argc != 4 && argc != 5) {
		errx(2, USAGE);
	} else if (strncmp(argv[2], "iperf-", strlen("iperf-"))) {
		run_case(argv[1], argv[2], argv[3], argv[4]);
	} else if (!run_iperf(argv[1], argv[2])) {
		errx(2, USAGE);
	}
	return 0;
}
