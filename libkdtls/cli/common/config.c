// SPDX-License-Identifier: MIT
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/config.h"
#include "common/deadline.h"
#include "common/fail.h"
#include "common/pki_command.h"
#include "common/values.h"
#include "util/identity.h"
#include "util/limits.h"
#include "util/text.h"

#define MAX_PASSWORD_FILE 65536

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

static struct pki_command *parse_command(const struct argument *option)
{
	struct pki_command *command = pki_command_get(option->value, geteuid());

	/* An empty command would succeed, and so approve every peer. */
	if (!option->value[strspn(option->value, " \t\n")])
		option_error(option, "%s needs a command", option->name);
	if (!command)
		option_out_of_memory(option);
	return command;
}

static int apply_setting(struct kdtls_config *config, const struct argument *option,
			 struct kdtls_error *error)
{
	switch (option->id) {
	case OPT_FINGERPRINT:
		return kdtls_config_add_fingerprint(config, option->value, error);
	case OPT_PSK:
		return add_psk(config, option, error);
	case OPT_VERIFY_COMMAND:
		return kdtls_config_set_verify_hook(config, pki_command_verify,
						    parse_command(option), error);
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
	case OPT_HANDSHAKE_SIZE:
		return kdtls_config_set_number(config, KDTLS_HANDSHAKE_DATAGRAM,
					       parse_number(option, KDTLS_MIN_DATAGRAM,
							    KDTLS_MAX_DATAGRAM, "bytes"),
					       error);
	case OPT_INSECURE:
		return kdtls_config_set_number(config, KDTLS_INSECURE_SKIP_VERIFY, 1, error);
	default:
		return 0;
	}
}

/* The nth --key or --sign-command belongs to the nth --cert. *@key is where the search goes on. */
static int add_certificate(struct kdtls_config *config, const char *path,
			   const struct argument **key, struct kdtls_error *error)
{
	while ((*key)->id != OPT_KEY && (*key)->id != OPT_SIGN_COMMAND && (*key)->id != OPT_COUNT)
		++*key;
	if ((*key)->id == OPT_SIGN_COMMAND)
		return kdtls_config_add_signer(config, path, pki_command_sign,
					       parse_command((*key)++), error);
	return kdtls_config_add_certificate(config, path,
					    (*key)->id == OPT_KEY ? (*key)++->value : NULL, error);
}

static bool fail_password_file(const struct argument *option, const char *problem)
{
	char text[PATH_MAX + 128];

	snprintf(text, sizeof(text), "cannot read the password file %s: %s", option->value,
		 problem);
	option_fail_text(option, text);
	return false;
}

/* Blanks are part of a password. Returns false after an error. */
static bool read_password(struct kdtls_config *config, const struct argument *option)
{
	struct kdtls_line line = {};
	const char *problem = NULL;
	struct kdtls_error error;
	struct kdtls_text text;
	int errnum = -kdtls_text_read(&text, option->value, MAX_PASSWORD_FILE);

	if (errnum)
		return fail_password_file(option, strerror(errnum));
	kdtls_line_next(&line, text.data, text.len);
	text.data[line.start + line.len] = '\0';
	if (!line.len)
		problem = "its first line is empty; write the password there";
	else if (strlen(text.data + line.start) != line.len)
		problem = "it is not text; save it as UTF-8";
	else if (kdtls_config_set_password(config, text.data + line.start, &error))
		problem = error.text;
	kdtls_text_release(&text);
	return !problem || fail_password_file(option, problem);
}

static void read_files(struct kdtls_config *config, const struct arguments *args)
{
	const struct argument *keys = args->options;
	const struct argument *password = option_find(args, OPT_PASSWORD_FILE);
	bool keys_are_raw = !option_count(args, OPT_CERT);
	struct kdtls_error error;

	if (password->value && !read_password(config, password))
		return;
	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++) {
		const char *path = option->value;
		int failed = 0;

		if (option->id == OPT_CA)
			failed = kdtls_config_add_ca(config, path, &error);
		else if (option->id == OPT_CRL)
			failed = kdtls_config_add_crl(config, path, &error);
		else if (option->id == OPT_KEY && keys_are_raw)
			failed = kdtls_config_add_raw_key(config, path, &error);
		else if (option->id == OPT_TICKET_KEYS)
			failed = kdtls_config_set_ticket_keys(config, path, &error);
		else if (option->id == OPT_CERT && option_count(args, OPT_EXTERNAL_KEY))
			failed = kdtls_config_add_signer(config, path, pki_command_sign, NULL,
							 &error);
		else if (option->id == OPT_CERT)
			failed = add_certificate(config, path, &keys, &error);
		else if (option->id == OPT_PSK_FILE)
			failed = kdtls_config_add_psk_file(config, path, &error);
		else if (option->id == OPT_KEYLOG)
			failed = kdtls_config_set_text(config, KDTLS_INSECURE_KEYLOG, path, &error);
		if (failed)
			option_fail(option, &error);
	}
	kdtls_config_set_password(config, NULL, NULL);
}

bool has_keypair(const struct arguments *args)
{
	return option_count(args, OPT_CERT) || option_count(args, OPT_KEY);
}

bool has_psks(const struct arguments *args)
{
	return option_count(args, OPT_PSK) || option_count(args, OPT_PSK_FILE);
}

bool authenticates_clients(const struct arguments *args)
{
	return has_psks(args) || option_count(args, OPT_CA) || option_count(args, OPT_FINGERPRINT);
}

static void check_commands(bool is_server, const struct arguments *args)
{
	const struct argument *verify = option_find(args, OPT_VERIFY_COMMAND);
	const struct argument *sign = option_find(args, OPT_SIGN_COMMAND);
	bool takes_certificates = option_count(args, OPT_CA) || option_count(args, OPT_INSECURE) ||
				  option_count(args, OPT_FINGERPRINT) ||
				  (!is_server && !has_psks(args));

	if (sign->value && !option_count(args, OPT_CERT))
		option_error(sign, "%s needs a --cert, with the certificate or the public key",
			     sign->name);
	if (option_count(args, OPT_VERIFY_COMMAND) > 1)
		option_error(verify, "%s is given twice; join the commands with &&", verify->name);
	if (verify->value && !takes_certificates)
		option_error(verify,
			     "%s needs --ca or --fingerprint, or --insecure to decide alone",
			     verify->name);
}

static void check_credentials(bool is_server, const struct arguments *args)
{
	size_t keys = option_count(args, OPT_KEY) + option_count(args, OPT_SIGN_COMMAND);
	size_t certs = option_count(args, OPT_CERT);
	const struct argument *password = option_find(args, OPT_PASSWORD_FILE);
	const struct argument *ticket_keys = option_find(args, OPT_TICKET_KEYS);

	if (certs && keys && keys != certs)
		option_error(
			option_find(args, OPT_KEY),
			"give one --key for each --cert, or none; --sign-command counts as one");
	if (is_server && !has_keypair(args) && !has_psks(args))
		option_error(option_find(args, OPT_COUNT),
			     "a server needs --cert, --key, --psk or --psk-file");
	if (password->value && !has_keypair(args) && !option_count(args, OPT_CA))
		option_error(password, "%s has nothing to open; give --cert or --key too",
			     password->name);
	if (ticket_keys->value && !(is_server && has_keypair(args)))
		option_error(
			ticket_keys,
			"%s is only for a server with --cert or --key, since no other gives tickets",
			ticket_keys->name);
}

struct kdtls_config *make_config(bool is_server, const struct arguments *args)
{
	struct kdtls_config *config;
	struct kdtls_error error;

	check_commands(is_server, args);
	check_credentials(is_server, args);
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
