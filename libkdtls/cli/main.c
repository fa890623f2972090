// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "command_help.h"
#include "common/arguments.h"
#include "common/fail.h"
#include "common/program.h"
#include "connect/connect.h"
#include "doctor/doctor.h"
#include "help.h"
#include "inspect/inspect.h"
#include "keys/keys.h"
#include "perf/perf.h"
#include "proxy/command.h"
#include "syntax.h"
#include "tunnel/command.h"

#define COMMAND_NAMES "client, server, perf, tunnel, proxy, key, list, stats, suites or doctor"

static const struct subcommand {
	const char *name;
	enum command command;
	int (*run)(const struct arguments *args);
	void (*print_help)(const struct arguments *args);
	const char *summary;
} commands[] = {
	{ "client", CLIENT, run_client, print_client_help,
	  "send standard input to a DTLS server, and print the replies" },
	{ "server", SERVER, run_server, print_server_help,
	  "accept DTLS clients, and print what they send" },
	{ "perf", PERF, run_perf, print_perf_help,
	  "measure throughput, loss, latency or the handshake rate" },
	{ "tunnel", TUNNEL, run_tunnel, print_tunnel_help, "run a VPN server or client" },
	{ "proxy", PROXY, run_proxy, print_proxy_help,
	  "add DTLS to an unmodified UDP server or client" },
	{ "key", KEY, run_key, print_key_help, "manage the keys that the agent kdtlsd uses" },
	{ "list", LIST, run_list, print_list_help,
	  "list the DTLS sockets of this network namespace" },
	{ "stats", STATS, run_stats, print_stats_help,
	  "show the DTLS counters of this network namespace" },
	{ "suites", SUITES, run_suites, print_suites_help, "list the supported cipher suites" },
	{ "doctor", DOCTOR, run_doctor, print_doctor_help,
	  "find out why the kernel module does not load" },
};

static void print_commands(void)
{
	puts("Usage: kdtls COMMAND [OPTION...] [OPERAND...]\n\nCommands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		help_command(commands[i].name, commands[i].summary);
	help_more("kdtls");
}

/* @argv starts with the subcommand's name. */
static int run_subcommand(int argc, char **argv, bool wants_help)
{
	const struct subcommand *found = NULL;
	int status = EXIT_SUCCESS;
	struct arguments args;

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(argv[0], commands[i].name))
			found = &commands[i];
	}
	if (!found)
		usage_error("'%s' is not a command; use " COMMAND_NAMES, argv[0]);
	usage_set_subcommand(found->name);
	if (!scan_arguments(&args, found->command, argc, argv) || wants_help)
		found->print_help(&args);
	else
		status = found->run(&args);
	free(args.options);
	return status;
}

int main(int argc, char **argv)
{
	program_start();
	if (argc < 2)
		usage_error("name a command: " COMMAND_NAMES);
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		if (argc > 2)
			return run_subcommand(argc - 2, argv + 2, true);
		print_commands();
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[1], "--version")) {
		printf("kdtls %s\n", kdtls_version());
		return EXIT_SUCCESS;
	}
	return run_subcommand(argc - 1, argv + 1, false);
}
