// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/config.h"
#include "common/deadline.h"
#include "common/fail.h"
#include "common/values.h"
#include "util/identity.h"
#include "util/limits.h"

static long parse_protocol(const struct argument *option)
{
	if (!strcmp(option->value, "1.2"))
		return DTLS_PROTOCOL_1_2;
	if (strcmp(option->value, "1.3"))
		option_error(option, "%s takes 1.2 or 1.3, not '%s'", option->name, option->value);
	return DTLS_PROTOCOL_1_3;
}

static long parse_retransmit_ms(const struct argument *option)
{
	return parse_seconds(option, KDTLS_MIN_RETRANSMIT_MS / 1e3, KDTLS_MAX_RETRANSMIT_MS / 1e3) /
	       USEC_PER_MSEC;
}

static int reuse_port(void *arg, int fd, int family)
{
	int on = 1;

	return setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof(on));
}

void hide_psk(char *text)
{
	char *colon = strchr(text, ':');

	if (colon)
		memset(colon + 1, 'x', strlen(colon + 1));
}

static int add_psk(struct kdtls_config *config, const struct argument *option,
		   struct kdtls_error *error)
{
	struct kdtls_psk_entry entry;
	const char *problem = kdtls_psk_parse(option->value, KDTLS_PSK_ARGUMENT, &entry);
	int failed = 0;

	if (problem)
		option_error(option, "%s: %s", option->name, problem);
	else
		failed = kdtls_config_add_psk(config, entry.identity, entry.key, entry.key_len,
					      error);
	explicit_bzero(&entry, sizeof(entry));
	hide_psk(option->value);
	return failed;
}

static int apply_setting(struct kdtls_config *config, const struct argument *option,
			 struct kdtls_error *error)
{
	switch (option->id) {
	case OPT_FINGERPRINT:
		return kdtls_config_add_fingerprint(config, option->value, error);
	case OPT_PSK:
		return add_psk(config, option, error);
	case OPT_NAME:
		return kdtls_config_set_text(config, KDTLS_PEER_NAME, option->value, error);
	case OPT_CIPHERS:
		return kdtls_config_set_text(config, KDTLS_CIPHERS, option->value, error);
	case OPT_GROUPS:
		return kdtls_config_set_text(config, KDTLS_GROUPS, option->value, error);
	case OPT_ALPN:
		return kdtls_config_set_text(config, KDTLS_ALPN, option->value, error);
	case OPT_DTLS:
		return kdtls_config_set_number(config, KDTLS_PROTOCOL, parse_protocol(option),
					       error);
	case OPT_CID:
		return kdtls_config_set_number(config, KDTLS_CID_LENGTH,
					       parse_number(option, 0, DTLS_MAX_RX_CID, "bytes"),
					       error);
	case OPT_REUSE_PORT:
		return kdtls_config_set_socket_hook(config, reuse_port, NULL, error);
	case OPT_TIMEOUT:
		return kdtls_config_set_number(config, KDTLS_TIMEOUT_MS,
					       parse_seconds(option, KDTLS_MIN_TIMEOUT_MS / 1e3,
							     MAX_TIMEOUT_SECONDS) /
						       1000,
					       error);
	case OPT_RETRANSMIT:
		return kdtls_config_set_number(config, KDTLS_RETRANSMIT_MS,
					       parse_retransmit_ms(option), error);
	case OPT_INSECURE:
		return kdtls_config_set_number(config, KDTLS_INSECURE_SKIP_VERIFY, 1, error);
	default:
		return 0;
	}
}

/* The nth --key belongs to the nth --cert. */
static const char *next_key(const struct argument **at)
{
	while ((*at)->id != OPT_KEY && (*at)->id != OPT_COUNT)
		++*at;
	return (*at)->id == OPT_KEY ? (*at)++->value : NULL;
}

static void read_files(struct kdtls_config *config, const struct arguments *args)
{
	const struct argument *keys = args->options;
	struct kdtls_error error;

	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++) {
		const char *path = option->value;
		int failed = 0;

		if (option->id == OPT_CA)
			failed = kdtls_config_add_ca(config, path, &error);
		else if (option->id == OPT_CERT)
			failed = kdtls_config_add_certificate(config, path, next_key(&keys),
							      &error);
		else if (option->id == OPT_PSK_FILE)
			failed = kdtls_config_add_psk_file(config, path, &error);
		else if (option->id == OPT_KEYLOG)
			failed = kdtls_config_set_text(config, KDTLS_INSECURE_KEYLOG, path, &error);
		if (failed)
			option_fail(option, &error);
	}
}

bool has_psks(const struct arguments *args)
{
	return option_count(args, OPT_PSK) || option_count(args, OPT_PSK_FILE);
}

bool authenticates_clients(const struct arguments *args)
{
	return has_psks(args) || option_count(args, OPT_CA) || option_count(args, OPT_FINGERPRINT);
}

struct kdtls_config *make_config(bool is_server, const struct arguments *args)
{
	size_t certs = option_count(args, OPT_CERT), keys = option_count(args, OPT_KEY);
	struct kdtls_config *config;
	struct kdtls_error error;

	if (keys && keys != certs)
		option_error(option_find(args, OPT_KEY), "give one --key for each --cert, or none");
	if (is_server && !certs && !has_psks(args))
		option_error(option_find(args, OPT_COUNT),
			     "a server needs --cert and --key, or --psk or --psk-file");
	config = kdtls_config_new(&error);
	if (!config) {
		option_fail(option_find(args, OPT_COUNT), &error);
		return NULL;
	}
	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++) {
		if (apply_setting(config, option, &error))
			option_error(option, "%s: %s", option->name, error.text);
	}
	read_files(config, args);
	return config;
}

int follow_checked_paths(void *arg, int fd, int family)
{
	int policy = DTLS_FOLLOW_CHECKED;

	return setsockopt(fd, SOL_DTLS, DTLS_FOLLOW, &policy, sizeof(policy));
}

/*
 * A listener's connections inherit the option. Setting it on each one would be too late, since
 * a peer can migrate before kdtls_accept() returns.
 */
void require_path_checks(struct kdtls_config *config)
{
	struct kdtls_error error;

	if (kdtls_config_set_socket_hook(config, follow_checked_paths, NULL, &error))
		fail(&error);
}
