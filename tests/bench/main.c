// SPDX-License-Identifier: MIT
/* Runs one case at one size, on the link that link.sh has set up. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

#define MIN_MESSAGE 64
#define TRIAL_ROUNDS 2

static const struct bench_case *const cases[] = {
	&udp_case,	  &udp_gso_case,	&openssl_case, &openssl_gso_case, &evp_gso_case,
	&ktls_case,	  &ktls_bulk_case,	&kdtls_case,   &kdtls_mmsg_case,  &kdtls_gso_case,
	&kdtls_bulk_case, &kdtls_sendfile_case, NULL,
};

static void list_rows(void)
{
	for (int i = 0; cases[i]; i++) {
		if (!cases[i]->bulk)
			printf("%s %d\n", cases[i]->name, MIN_MESSAGE);
		printf("%s %d\n", cases[i]->name, MAX_MESSAGE);
	}
}

static const struct bench_case *open_case(const char *name, const char *size, struct flow *flow)
{
	flow->size = strtoul(size, NULL, 10);
	if (flow->size < MIN_MESSAGE || flow->size > MAX_MESSAGE)
		errx(2, "the size must be from %d to %d", MIN_MESSAGE, MAX_MESSAGE);
	payload_init();
	for (int i = 0; cases[i]; i++) {
		if (strcmp(cases[i]->name, name))
			continue;
		cases[i]->open(flow);
		return cases[i];
	}
	errx(2, "there is no case '%s'", name);
}

int main(int argc, char **argv)
{
	const struct bench_case *bench;
	struct flow flow = { 0 };

	if (argc == 2 && !strcmp(argv[1], "list")) {
		list_rows();
	} else if (argc == 4 && !strcmp(argv[1], "try")) {
		bench = open_case(argv[2], argv[3], &flow);
		for (int i = 0; i < TRIAL_ROUNDS; i++)
			bench->round(&flow);
	} else if (argc == 4 && !strcmp(argv[1], "measure")) {
		bench = open_case(argv[2], argv[3], &flow);
		printf("%.0f ", measure_instructions(bench, &flow));
		printf("%.3f\n", measure_syscalls(bench, &flow));
	} else {
		errx(2, "usage: bench list | try CASE BYTES | measure CASE BYTES");
	}
	return 0;
}
