// SPDX-License-Identifier: MIT
/* kdtls-openconnect */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/program.h"
#include "openconnect/client.h"
#include "openconnect/server.h"
#include "openconnect/settings.h"
#include "openconnect/transport.h"
#include "openconnect_help.h"
#include "syntax.h"
#include "vpn/command.h"

static const struct tunnel_kind kind = {
	.name = "kdtls-openconnect",
	.settings = {
		.format = { .program = "kdtls-openconnect",
			    .manual = "kdtls-openconnect(8)",
			    .version = "1",
			    .has_sections = true },
		.size = sizeof(struct oc_settings),
		.read = oc_settings_read,
		.release = oc_settings_release,
		.find_fixed_change = oc_settings_find_fixed_change,
	},
	.read_input = read_client_cookie,
	.run_server = run_openconnect_server,
	.run_client = run_openconnect_client,
	.log_out = log_out_identity,
	.describe = transport_describe,
};

int main(int argc, char **argv)
{
	struct arguments args;
	int status = EXIT_SUCCESS;

	program_start();
	if (argc == 2 && !strcmp(argv[1], "--version")) {
		printf("kdtls-openconnect %s\n", kdtls_version());
		return EXIT_SUCCESS;
	}
	argv[0] = "kdtls-openconnect";
	if (scan_arguments(&args, OPENCONNECT, argc, argv))
		status = run_vpn(&kind, &args);
	else
		print_openconnect_help(&args);
	free(args.options);
	return status;
}
