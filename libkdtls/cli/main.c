// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/fail.h"
#include "common/program.h"
#include "connect/connect.h"
#include "doctor/doctor.h"
#include "inspect/inspect.h"
#include "keys/keys.h"
#include "perf/perf.h"
#include "proxy/command.h"
#include "syntax.h"
#include "tunnel/command.h"

static const struct {
	const char *name;
	enum command command;
	int (*run)(const struct arguments *args);
} commands[] = {
	{ "client", CLIENT, run_client }, { "server", SERVER, run_server },
	{ "list", LIST, run_list },	  { "stats", STATS, run_stats },
	{ "perf", PERF, run_perf },	  { "doctor", DOCTOR, run_doctor },
	{ "key", KEY, run_key },	  { "tunnel", TUNNEL, run_tunnel },
	{ "suites", SUITES, run_suites }, { "proxy", PROXY, run_proxy },
};

int main(int argc, char **argv)
{
	struct arguments args;
	int status;

	program_start();
	if (argc < 2)
		usage_error(
			"name a command: client, server, perf, tunnel, proxy, key, list, stats, suites or doctor");
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_help(CLIENT | SERVER | PERF | TUNNEL | PROXY | KEY | LIST | STATS | SUITES |
			   DOCTOR);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[1], "--version")) {
		printf("kdtls %s\n", kdtls_version());
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(argv[1], commands[i].name))
			continue;
		scan_arguments(&args, commands[i].command, argc - 1, argv + 1);
		status = commands[i].run(&args);
		free(args.options);
		return status;
	}
	usage_error(
		"'%s' is not a command; use client, server, perf, tunnel, proxy, key, list, stats, suites or doctor",
		argv[1]);
}
