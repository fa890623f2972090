// SPDX-License-Identifier: MIT
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "common/arguments.h"
#include "common/fail.h"
#include "syntax.h"

/* The subcommands that make DTLS connections */
#define NETWORK (CLIENT | SERVER | PERF | TUNNEL | PROXY)
/* Keeps getopt_long()'s codes apart from the characters that it returns. */
#define FIRST_CODE 256

static const struct option_spec table[OPT_COUNT] = {
	[OPT_CA] = { "--ca", "FILE|FOLDER", NETWORK | KEY | OPENCONNECT,
		     OPTION_REPEATS | OPTION_IS_PATH },
	[OPT_CRL] = { "--crl", "FILE|FOLDER", NETWORK | KEY | OPENCONNECT,
		      OPTION_REPEATS | OPTION_IS_PATH },
	[OPT_CERT] = { "--cert", "FILE", NETWORK | KEY | OPENCONNECT,
		       OPTION_REPEATS | OPTION_IS_PATH },
	[OPT_KEY] = { "--key", "FILE", NETWORK | KEY | OPENCONNECT,
		      OPTION_REPEATS | OPTION_IS_PATH },
	[OPT_PASSWORD_FILE] = { "--password-file", "FILE", NETWORK | KEY | OPENCONNECT,
				OPTION_IS_PATH },
	[OPT_PSK] = { "--psk", "IDENTITY:HEX", NETWORK | KEY, OPTION_REPEATS },
	[OPT_PSK_FILE] = { "--psk-file", "FILE", NETWORK | KEY, OPTION_REPEATS | OPTION_IS_PATH },
	[OPT_FINGERPRINT] = { "--fingerprint", "HEX", NETWORK | KEY | OPENCONNECT, OPTION_REPEATS },
	[OPT_SIGN_COMMAND] = { "--sign-command", "COMMAND", NETWORK, OPTION_REPEATS },
	[OPT_VERIFY_COMMAND] = { "--verify-command", "COMMAND", NETWORK },
	[OPT_NAME] = { "--name", "NAME", NETWORK | OPENCONNECT },
	[OPT_DTLS] = { "--dtls", "1.2|1.3", NETWORK },
	[OPT_CIPHERS] = { "--ciphers", "LIST", NETWORK, OPTION_IS_LIST },
	[OPT_GROUPS] = { "--groups", "LIST", NETWORK, OPTION_IS_LIST },
	[OPT_ALPN] = { "--alpn", "LIST", NETWORK, OPTION_IS_LIST },
	[OPT_CID] = { "--cid", "BYTES", NETWORK },
	[OPT_TIMEOUT] = { "--timeout", "SECONDS", NETWORK | OPENCONNECT },
	[OPT_RETRANSMIT] = { "--retransmit", "SECONDS", NETWORK },
	[OPT_HANDSHAKE_SIZE] = { "--handshake-size", "BYTES", NETWORK },
	[OPT_KEYLOG] = { "--keylog", "FILE", NETWORK, OPTION_IS_PATH },
	[OPT_INSECURE] = { "--insecure", NULL, NETWORK | OPENCONNECT },
	[OPT_WAIT] = { "--wait", "SECONDS", CLIENT },
	[OPT_SEND_FILE] = { "--send-file", "FILE", CLIENT },
	[OPT_TICKET] = { "--ticket", "FILE", CLIENT },
	[OPT_RATE] = { "--rate", "RATE", CLIENT | PERF },
	[OPT_ECHO] = { "--echo", NULL, SERVER },
	[OPT_REUSE_PORT] = { "--reuse-port", NULL, SERVER },
	[OPT_FOR] = { "--for", "PREFIX", SERVER, OPTION_REPEATS },
	[OPT_IDLE] = { "--idle", "SECONDS", SERVER | PERF | PROXY },
	[OPT_TICKET_KEYS] = { "--ticket-keys", "FILE", SERVER | PERF | PROXY, OPTION_IS_PATH },
	[OPT_PACK] = { "--pack", NULL, CLIENT | SERVER | PERF },
	[OPT_LISTEN] = { "--listen", NULL, PERF },
	[OPT_DURATION] = { "--duration", "SECONDS", PERF },
	[OPT_RECORDS] = { "--count", "COUNT", PERF },
	[OPT_SIZE] = { "--size", "BYTES", PERF },
	[OPT_BATCH] = { "--batch", "MODE", PERF },
	[OPT_DIRECTION] = { "--direction", "DIRECTION", PERF },
	[OPT_HANDSHAKES] = { "--handshakes", NULL, PERF },
	[OPT_CONFIG] = { "--config", "FILE", TUNNEL | PROXY | OPENCONNECT, OPTION_ONLY_FLAG },
	[OPT_CHECK] = { "--check", NULL, TUNNEL | PROXY | OPENCONNECT, OPTION_ONLY_FLAG },
	[OPT_DEV] = { "--dev", "NAME", TUNNEL | OPENCONNECT },
	[OPT_ADDRESS] = { "--address", "PREFIX", TUNNEL | OPENCONNECT, OPTION_REPEATS },
	[OPT_ROUTE] = { "--route", "PREFIX", TUNNEL | OPENCONNECT, OPTION_REPEATS },
	[OPT_MTU] = { "--mtu", "BYTES", TUNNEL | OPENCONNECT },
	[OPT_ALLOW] = { "--allow", "[IDENTITY=]PREFIX", TUNNEL | OPENCONNECT, OPTION_REPEATS },
	[OPT_POOL] = { "--pool", "PREFIX", TUNNEL | OPENCONNECT, OPTION_REPEATS },
	[OPT_LEASES] = { "--leases", "FILE", TUNNEL | OPENCONNECT, OPTION_IS_PATH },
	[OPT_OFFER_ROUTE] = { "--offer-route", "PREFIX", TUNNEL | OPENCONNECT, OPTION_REPEATS },
	[OPT_DNS] = { "--dns", "ADDRESS|DOMAIN", TUNNEL | OPENCONNECT, OPTION_REPEATS },
	[OPT_ACCEPT_ROUTES] = { "--accept-routes", NULL, TUNNEL | OPENCONNECT },
	[OPT_UP] = { "--up", "COMMAND", TUNNEL | OPENCONNECT, OPTION_REPEATS },
	[OPT_DOWN] = { "--down", "COMMAND", TUNNEL | OPENCONNECT, OPTION_REPEATS },
	[OPT_ETHERNET] = { "--ethernet", NULL, TUNNEL },
	[OPT_KEEPALIVE] = { "--keepalive", "SECONDS", TUNNEL | OPENCONNECT },
	[OPT_REKEY_AFTER] = { "--rekey-after", "BYTES", TUNNEL | OPENCONNECT },
	[OPT_REKEY_TIME] = { "--rekey-time", "SECONDS", OPENCONNECT },
	[OPT_COOKIE_ON_STDIN] = { "--cookie-on-stdin", NULL, OPENCONNECT, OPTION_ONLY_FLAG },
	[OPT_LOGIN_COMMAND] = { "--login-command", "COMMAND", OPENCONNECT },
	[OPT_PAM] = { "--pam", "SERVICE", OPENCONNECT },
	[OPT_SESSIONS] = { "--sessions", "FOLDER", OPENCONNECT, OPTION_IS_PATH },
	[OPT_MAX_SESSIONS] = { "--max-sessions", "COUNT", OPENCONNECT },
	[OPT_COOKIE_TIMEOUT] = { "--cookie-timeout", "SECONDS", OPENCONNECT },
	[OPT_SESSION_TIMEOUT] = { "--session-timeout", "SECONDS", OPENCONNECT },
	[OPT_TO] = { "--to", "HOST:PORT", PROXY },
	[OPT_PROXY_PROTOCOL] = { "--proxy-protocol", NULL, PROXY },
	[OPT_FROM] = { "--from", "ADDRESS:PORT", PROXY },
	[OPT_SOURCE] = { "--source", "PREFIX", PROXY, OPTION_REPEATS },
	[OPT_MAX_FLOWS] = { "--max-flows", "COUNT", PROXY },
	[OPT_EXTERNAL_KEY] = { "--external-key", NULL, KEY },
	[OPT_KEYRING] = { "--keyring", "KEYRING", KEY },
	[OPT_USER] = { "--user", "USER", KEY | OPENCONNECT },
	[OPT_JSON] = { "--json", NULL,
		       PERF | TUNNEL | PROXY | KEY | LIST | STATS | SUITES | OPENCONNECT,
		       OPTION_ONLY_FLAG },
	[OPT_HELP] = { "--help", NULL, NETWORK | KEY | LIST | STATS | SUITES | DOCTOR | OPENCONNECT,
		       OPTION_ONLY_FLAG },
};

/* An abbreviation would break as soon as a new option shares its prefix. */
static void reject_abbreviation(char **argv, const char *name)
{
	const char *word = argv[optind - (optarg == argv[optind - 1] ? 2 : 1)];

	if (strcspn(word, "=") != strlen(name))
		usage_error("%s has no option %.*s; write %s", argv[0], (int)strcspn(word, "="),
			    word, name);
}

bool scan_arguments(struct arguments *args, enum command command, int argc, char **argv)
{
	struct argument *next = check_alloc(calloc(argc, sizeof(*next)));
	struct option long_options[OPT_COUNT + 1] = {};
	int code;

	*args = (struct arguments){
		.command = argv[0], .options = next, .specs = table, .command_bit = command
	};
	for (int i = 0; i < OPT_COUNT; i++)
		long_options[i] = (struct option){ table[i].name + strlen("--"), !!table[i].value,
						   NULL, FIRST_CODE + i };
	/* The dash lets options follow operands even with POSIXLY_CORRECT set. */
	while ((code = getopt_long(argc, argv, "-:h", long_options, NULL)) != -1) {
		if (code >= FIRST_CODE)
			reject_abbreviation(argv, table[code - FIRST_CODE].name);
		if (code == 'h' || code == FIRST_CODE + OPT_HELP)
			return false;
		if (code == ':')
			usage_error("%s needs a value", argv[optind - 1]);
		if (code == '?' && optopt && optopt < FIRST_CODE)
			usage_error("%s has no option -%c", argv[0], optopt);
		if (code == '?')
			usage_error("%s has no option %s", argv[0], argv[optind - 1]);
		if (code == 1)
			args->operands[args->operand_count++ % MAX_OPERANDS] = optarg;
		else if (table[code - FIRST_CODE].commands & command)
			*next++ = (struct argument){ .id = code - FIRST_CODE,
						     .name = table[code - FIRST_CODE].name,
						     .value = optarg };
		else
			usage_error("%s has no option %s", argv[0], table[code - FIRST_CODE].name);
	}
	while (optind < argc)
		args->operands[args->operand_count++ % MAX_OPERANDS] = argv[optind++];
	next->id = OPT_COUNT;
	return true;
}
