// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/arguments.h"
#include "common/fail.h"
#include "net/device.h"
#include "service/option_file.h"
#include "service/service.h"
#include "service/status_socket.h"
#include "vpn/command.h"
#include "vpn/settings.h"
#include "vpn/status.h"
#include "vpn/tunnel.h"
#include "util/clock.h"

/* These commands name a tunnel by --dev or --config. Only "status" takes --json. */
static void expect_only_a_name(const struct arguments *args, int operands, bool takes_json)
{
	if (args->operand_count > operands)
		usage_error("%s %s takes no %soperand; name a device with --dev", args->command,
			    args->operands[0], operands > 1 ? "further " : "");
	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++) {
		if (option->id != OPT_DEV && option->id != OPT_CONFIG &&
		    (option->id != OPT_JSON || !takes_json))
			usage_error("%s %s has no option %s", args->command, args->operands[0],
				    option->name);
	}
}

/* Mistakes in a file's other settings do not keep its tunnel from being found. */
static void read_device_name(const struct tunnel_kind *kind, const struct arguments *args,
			     char name[IFNAMSIZ])
{
	struct arguments flags = *args;
	struct mistakes mistakes = {};
	struct option_set set;
	const char *given;

	flags.operand_count = 0;
	if (!option_set_load(&set, &flags, &kind->settings.format, &mistakes))
		exit(mistakes.status);
	given = option_find(&set.args, OPT_DEV)->value;
	/* The broken line may have been the one that names the device. */
	if (!given && mistakes.count)
		exit(mistakes.status);
	if (snprintf(name, IFNAMSIZ, "%s", given ?: DEFAULT_DEVICE) >= IFNAMSIZ || !*name)
		usage_error("'%s' cannot name a device", given);
	option_set_free(&set);
}

static int run_status(const struct tunnel_kind *kind, const struct arguments *args)
{
	struct status_request request = { .json = option_count(args, OPT_JSON) };
	bool is_logout = !strcmp(args->operands[0], "logout");

	expect_only_a_name(args, 1 + is_logout, !is_logout);
	if (is_logout && (args->operand_count < 2 || !*args->operands[1]))
		usage_error("logout takes an identity, such as user:ann");
	if (is_logout)
		snprintf(request.logout, sizeof(request.logout), "%s", args->operands[1]);
	if (option_count(args, OPT_DEV) || option_count(args, OPT_CONFIG))
		read_device_name(kind, args, request.device);
	return status_print(kind->name, &request);
}

static int run_down(const struct tunnel_kind *kind, const struct arguments *args)
{
	char name[IFNAMSIZ];

	expect_only_a_name(args, 1, false);
	read_device_name(kind, args, name);
	return device_remove_leftovers(name);
}

int run_vpn(const struct tunnel_kind *kind, const struct arguments *args)
{
	static struct tunnel tunnel;

	if (args->operand_count && args->operand_count <= MAX_OPERANDS) {
		if (!strcmp(args->operands[0], "status") ||
		    (kind->log_out && !strcmp(args->operands[0], "logout")))
			return run_status(kind, args);
		if (!strcmp(args->operands[0], "down"))
			return run_down(kind, args);
	}
	tunnel.kind = kind;
	tunnel.flags = args;
	tunnel.started_at = kdtls_now_us();
	tunnel.settings = settings_load(&kind->settings, args);
	if (option_count(args, OPT_CHECK))
		return settings_check(&tunnel.settings->base);
	if (kind->read_input)
		kind->read_input(args);
	service_open(&tunnel.service, kind->name, status_write, &tunnel);
	return tunnel.settings->base.is_server ? kind->run_server(&tunnel) :
						 kind->run_client(&tunnel);
}
