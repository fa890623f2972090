// SPDX-License-Identifier: MIT
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/config.h"
#include "common/deadline.h"
#include "common/users.h"
#include "common/values.h"
#include "openconnect/settings.h"
#include "openconnect/tls.h"

#define SECONDS(count) (USEC_PER_SEC * (int64_t)(count))
#define MOST_SESSIONS 4096
/* Each is a header of the response, which has to fit in a message to the worker. */
#define MAX_OFFERED_ROUTES 1000

/* Returns false after an error. */
static bool check_role(const struct argument *option, bool is_server)
{
	enum option_id id = option->id;
	bool is_clients = id == OPT_COOKIE_ON_STDIN || id == OPT_LOGIN_COMMAND ||
			  id == OPT_INSECURE || id == OPT_NAME;
	bool is_servers = id == OPT_PAM || id == OPT_SESSIONS || id == OPT_MAX_SESSIONS ||
			  id == OPT_COOKIE_TIMEOUT || id == OPT_SESSION_TIMEOUT || id == OPT_USER;

	if (is_server ? !is_clients : !is_servers)
		return true;
	option_error(option, "%s is only for a %s", option->name, is_server ? "client" : "server");
	return false;
}

static bool is_file(const char *folder, const char *name)
{
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s%s", folder, name);
	return !stat(path, &status) && S_ISREG(status.st_mode);
}

/* For a service without a file PAM would take "other", which may admit every account. */
static const char *parse_pam(const struct argument *option)
{
	const char *name = option->value;

	if (strchr(name, '/') && *name != '/' && option->line)
		option_error(option, "%s takes a service's name or an absolute path", option->name);
	else if (strpbrk(basename(name), "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
		option_error(option, "%s: PAM takes only names in lower case", option->name);
	else if (strchr(name, '/') ?
			 !is_file("", name) :
			 !is_file("/etc/pam.d/", name) && !is_file("/usr/lib/pam.d/", name))
		option_error(option, "%s: there is no file %s%s", option->name,
			     strchr(name, '/') ? "" : "/etc/pam.d/", name);
	return name;
}

static void apply_option(struct oc_settings *settings, const struct argument *option)
{
	switch (option->id) {
	case OPT_KEEPALIVE:
		/* The protocol counts whole seconds, and only probes show that UDP is blocked. */
		settings->vpn.keepalive =
			SECONDS(parse_number(option, 1, MAX_KEEPALIVE_SECONDS, "seconds"));
		break;
	case OPT_TIMEOUT:
		settings->timeout = parse_seconds(option, 0.1, MAX_TIMEOUT_SECONDS);
		break;
	case OPT_REKEY_TIME:
		settings->rekey_time = SECONDS(parse_number(option, 1, MAX_SECONDS, "seconds"));
		break;
	case OPT_LOGIN_COMMAND:
		settings->login_command = option->value;
		break;
	case OPT_PAM:
		settings->pam = parse_pam(option);
		break;
	case OPT_SESSIONS:
		if (!*option->value)
			option_error(option, "%s takes a folder", option->name);
		settings->sessions = option->value;
		break;
	case OPT_MAX_SESSIONS:
		settings->max_sessions = parse_number(option, 1, MOST_SESSIONS, "sessions");
		break;
	case OPT_COOKIE_TIMEOUT:
		settings->cookie_timeout = parse_seconds(option, 1, MAX_SECONDS);
		break;
	case OPT_SESSION_TIMEOUT:
		settings->session_timeout = parse_seconds(option, 1, MAX_SECONDS);
		break;
	default:
		break;
	}
}

/* Only root can become another user. Anyone else's processes just lose their capabilities. */
static void read_user(struct oc_settings *settings, const struct argument *option)
{
	const char *name = option->value ?: DEFAULT_USER;
	const struct passwd *account;

	settings->uid = geteuid();
	settings->gid = getegid();
	if (!option->value && settings->uid)
		return;
	account = user_parse(name, &settings->uid) ? getpwuid(settings->uid) : NULL;
	if (account)
		settings->gid = account->pw_gid;
	else
		option_error(option, "there is no user '%s'; name one with --user", name);
}

static void check_server(struct oc_settings *settings, const struct arguments *args)
{
	const struct argument *all = option_find(args, OPT_COUNT);

	if (!settings->has_own_trust && !settings->pam)
		option_error(
			all,
			"nobody could log in; give --ca or --fingerprint for certificates, or --pam for passwords");
	if (!option_count(args, OPT_CERT))
		option_error(all, "a server needs --cert, with its certificate");
	if (!option_count(args, OPT_POOL))
		option_error(all, "a server needs --pool, with the addresses for its clients");
	if (settings->vpn.rules.shared.count)
		option_error(
			all,
			"a client sends only from its own addresses, so --allow takes IDENTITY=PREFIX");
	if (settings->vpn.offered.routes.count > MAX_OFFERED_ROUTES)
		option_error(option_find(args, OPT_OFFER_ROUTE), "at most %d routes can be offered",
			     MAX_OFFERED_ROUTES);
	read_user(settings, option_find(args, OPT_USER));
}

/* A client gets routes and name servers only of a family in which it has an address. */
static void check_families(struct tunnel_settings *settings, const struct argument *option,
			   const struct prefix_list *offered)
{
	char text[PREFIX_TEXT_SIZE];

	for (size_t i = 0; i < offered->count; i++) {
		const struct kdtls_prefix *prefix = &offered->items[i];

		if (!pool_range_of(&settings->pool, prefix->family)->prefix.family)
			option_error(option, "%s %s needs an %s --pool", option->name,
				     prefix_format(prefix, text),
				     prefix->family == AF_INET ? "IPv4" : "IPv6");
	}
}

static void check_client(const struct oc_settings *settings, const struct arguments *args)
{
	const struct argument *all = option_find(args, OPT_COUNT);
	bool reads_stdin = option_count(args, OPT_COOKIE_ON_STDIN);

	if (reads_stdin && settings->login_command)
		option_error(all, "give either --cookie-on-stdin or --login-command");
	if (!reads_stdin && !settings->login_command)
		option_error(all, "a client needs --cookie-on-stdin or --login-command");
	if (option_count(args, OPT_KEY) && !option_count(args, OPT_CERT))
		option_error(option_find(args, OPT_KEY), "--key needs --cert");
}

/* A server's context is only a trial, since its worker makes its own. */
static void make_context(struct oc_settings *settings, const struct arguments *args)
{
	struct settings *base = &settings->vpn.base;
	struct kdtls_error error;
	int len = 0;

	if (option_count(args, OPT_CERT))
		len = kdtls_config_key_payload(base->config, DTLS_IDENTITY, settings->identity,
					       sizeof(settings->identity), &error);
	if (len >= 0) {
		settings->identity_len = len;
		settings->context = tls_context_new(base->is_server, settings->identity, len,
						    &error);
	}
	if (!settings->context)
		option_fail(option_find(args, OPT_CERT), &error);
}

void oc_settings_read(void *arg, const struct arguments *args)
{
	struct oc_settings *settings = arg;
	bool is_server = settings->vpn.base.is_server;

	tunnel_settings_read_options(&settings->vpn, args);
	settings->vpn.keepalive = SECONDS(DEFAULT_PROBE_SECONDS);
	settings->timeout = SECONDS(is_server ? DEFAULT_SERVER_STEP_SECONDS :
						DEFAULT_CLIENT_STEP_SECONDS);
	settings->rekey_time = SECONDS(DEFAULT_REKEY_SECONDS);
	settings->max_sessions = DEFAULT_MAX_SESSIONS;
	settings->cookie_timeout = SECONDS(DEFAULT_COOKIE_SECONDS);
	settings->session_timeout = SECONDS(DEFAULT_SESSION_SECONDS);
	settings->has_own_trust = option_count(args, OPT_CA) || option_count(args, OPT_FINGERPRINT);
	settings->checks_chain = settings->has_own_trust || option_count(args, OPT_CRL) ||
				 option_count(args, OPT_NAME);
	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++) {
		if (check_role(option, is_server))
			apply_option(settings, option);
	}
	if (option_count(args, OPT_CERT) > 1)
		option_error(option_find(args, OPT_CERT),
			     "--cert is given twice; only one is used");
	if (is_server)
		check_server(settings, args);
	else
		check_client(settings, args);
	check_families(&settings->vpn, option_find(args, OPT_OFFER_ROUTE),
		       &settings->vpn.offered.routes);
	check_families(&settings->vpn, option_find(args, OPT_DNS),
		       &settings->vpn.offered.dns_servers);
	if (!is_server || option_count(args, OPT_CERT))
		tunnel_settings_read_files(&settings->vpn, args);
	if (!has_mistakes(args))
		make_context(settings, args);
}

void oc_settings_release(void *arg)
{
	struct oc_settings *settings = arg;

	tunnel_settings_release(settings);
	SSL_CTX_free(settings->context);
	explicit_bzero(settings->identity, settings->identity_len);
}

const char *oc_settings_find_fixed_change(const void *old_arg, const void *next_arg)
{
	const struct oc_settings *old = old_arg, *next = next_arg;

	/* A cookie must go to no other server than the one that has issued it. */
	if (strcmp(old->vpn.base.host, next->vpn.base.host) ||
	    strcmp(old->vpn.base.port, next->vpn.base.port))
		return "the server's address or port";
	if (old->uid != next->uid)
		return "user";
	if (strcmp(old->sessions ?: "", next->sessions ?: ""))
		return "sessions";
	return tunnel_settings_find_fixed_change(old, next);
}
