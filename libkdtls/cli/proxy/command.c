// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "common/arguments.h"
#include "common/fail.h"
#include "proxy/client.h"
#include "proxy/command.h"
#include "proxy/loop.h"
#include "proxy/proxy.h"
#include "proxy/server.h"
#include "proxy/settings.h"
#include "service/settings.h"
#include "service/status_socket.h"

static int run_status(const struct arguments *args)
{
	struct status_request request = { .json = option_count(args, OPT_JSON) };

	if (args->operand_count > 1)
		usage_error("proxy status takes no operand");
	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++) {
		if (option->id != OPT_JSON)
			usage_error("proxy status has no option %s", option->name);
	}
	return status_print(SERVICE_KIND, &request);
}

int run_proxy(const struct arguments *args)
{
	static struct proxy proxy;

	if (args->operand_count && args->operand_count <= MAX_OPERANDS &&
	    !strcmp(args->operands[0], "status"))
		return run_status(args);
	proxy.flags = args;
	proxy.settings = settings_load(&proxy_settings_kind, args);
	if (option_count(args, OPT_CHECK))
		return settings_check(&proxy.settings->base);
	proxy.role = proxy.settings->base.is_server ? &server_role : &client_role;
	loop_run(&proxy);
}
