// SPDX-License-Identifier: MIT
#include <err.h>
#include <netdb.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/config.h"
#include "common/fail.h"
#include "service/last_key.h"
#include "service/notify.h"
#include "service/option_file.h"
#include "service/settings.h"

static bool is_port(const char *text, bool may_be_zero)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (*end || end == text)
		return getservbyname(text, "udp");
	return number >= !may_be_zero && number <= UINT16_MAX;
}

bool check_port(const struct argument *where, const char *text, bool may_be_zero)
{
	if (is_port(text, may_be_zero))
		return true;
	option_error(where, "'%s' is not a UDP port; give a number up to 65535 or a service name",
		     text);
	return false;
}

/* Returns false after an error, since nothing else can be judged without the role. */
static bool read_role(struct settings *settings, const struct arguments *args)
{
	struct argument where = *option_find(args, OPT_COUNT);
	const char *role = args->operand_count == 3 ? args->operands[0] : "";

	settings->is_server = !strcmp(role, "server");
	settings->host = args->operands[1];
	settings->port = args->operands[2];
	if (!settings->is_server && strcmp(role, "client")) {
		if (!has_mistakes(args))
			option_error(&where, "%s takes server ADDRESS PORT, or client HOST PORT",
				     args->command);
		return false;
	}
	where.line = settings->options.role_line;
	check_port(&where, settings->port, settings->is_server);
	where.line = settings->options.section_line;
	if (where.line && !settings->is_server)
		option_error(&where, "a client has one peer, so its file takes no section");
	return true;
}

/* Applies a service's own defaults where the options gave no value. */
static int set_defaults(const struct settings *settings, struct kdtls_error *error)
{
	const struct arguments *args = &settings->options.args;
	struct kdtls_config *config = settings->config;
	long cid_len = settings->is_server ? SERVICE_SERVER_CID_LEN : SERVICE_CLIENT_CID_LEN;

	if (kdtls_config_set_socket_hook(config, follow_checked_paths, NULL, error) ||
	    (!option_count(args, OPT_CID) &&
	     kdtls_config_set_number(config, KDTLS_CID_LENGTH, cid_len, error)))
		return -1;
	if (settings->is_server)
		return 0;
	if (!option_count(args, OPT_TIMEOUT) &&
	    kdtls_config_set_number(config, KDTLS_TIMEOUT_MS, SERVICE_CLIENT_TIMEOUT_MS, error))
		return -1;
	if (!option_count(args, OPT_NAME))
		return kdtls_config_set_text(config, KDTLS_PEER_NAME, settings->host, error);
	return 0;
}

bool settings_make_config(struct settings *settings)
{
	const struct arguments *args = &settings->options.args;
	struct kdtls_error error;

	settings->config = make_config(settings->is_server, args);
	if (!settings->config)
		return false;
	if (!set_defaults(settings, &error))
		return true;
	option_fail(option_find(args, OPT_COUNT), &error);
	return false;
}

/* Returns NULL without memory. Any other result may have mistakes. */
static struct settings *read_settings(const struct settings_kind *kind,
				      const struct arguments *flags, bool is_reload)
{
	struct settings *settings = calloc(1, kind->size);
	/* A mistake in the flags alone is reported as by any other subcommand. */
	bool collects = is_reload || option_count(flags, OPT_CONFIG);

	if (!settings)
		return NULL;
	settings->kind = kind;
	if (option_set_load(&settings->options, flags, &kind->format,
			    collects ? &settings->mistakes : NULL) &&
	    read_role(settings, &settings->options.args) &&
	    (!settings->is_server || last_key_replace(&settings->options, is_reload)))
		kind->read(settings, &settings->options.args);
	return settings;
}

/* Each reload needs the keys again, so they move from the command line to the heap. */
static void hide_psks(const struct arguments *flags)
{
	for (struct argument *option = flags->options; option->id != OPT_COUNT; option++) {
		char *visible = option->value;

		if (option->id != OPT_PSK)
			continue;
		option->value = check_alloc(strdup(visible));
		hide_psk(visible);
	}
}

void *settings_load(const struct settings_kind *kind, const struct arguments *flags)
{
	struct settings *settings;

	hide_psks(flags);
	settings = check_alloc(read_settings(kind, flags, false));
	if (settings->mistakes.count)
		exit(settings->mistakes.status);
	return settings;
}

bool settings_freeze(struct settings *settings)
{
	enum dtls_role role = settings->is_server ? DTLS_ROLE_SERVER : DTLS_ROLE_CLIENT;
	struct kdtls_error error;

	if (!kdtls_config_check(settings->config, role, &error))
		return true;
	option_fail(option_find(&settings->options.args, OPT_COUNT), &error);
	return false;
}

int settings_check(struct settings *settings)
{
	return settings_freeze(settings) ? EXIT_SUCCESS : settings->mistakes.status;
}

void settings_free(void *any)
{
	struct settings *settings = any;

	if (!settings)
		return;
	kdtls_config_free(settings->config);
	settings->kind->release(settings);
	option_set_free(&settings->options);
	free(settings);
}

static bool can_replace(const struct settings *old, const struct settings *next)
{
	const char *fixed;

	if (old->is_server != next->is_server)
		fixed = "the role";
	else if (old->is_server && (strcmp(old->host, next->host) || strcmp(old->port, next->port)))
		fixed = "the server's address or port";
	else
		fixed = old->kind->find_fixed_change(old, next);
	if (fixed)
		warnx("a reload cannot change %s; stop the %s and start it again", fixed,
		      old->options.args.command);
	return !fixed;
}

void *settings_begin_reload(const struct settings *old, const struct arguments *flags)
{
	struct settings *next;

	notify_manager("RELOADING=1");
	next = read_settings(old->kind, flags, true);
	if (!next)
		warnx("out of memory");
	else if (!next->mistakes.count && can_replace(old, next))
		return next;
	settings_free(next);
	return NULL;
}

void settings_end_reload(const char *summary)
{
	warnx("%s", summary ?: "keeping the old settings");
	notify_manager("READY=1");
}
