// SPDX-License-Identifier: MIT
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/arguments.h"
#include "common/fail.h"
#include "syntax.h"

/* The subcommands that make DTLS connections */
#define NETWORK (CLIENT | SERVER | PERF | TUNNEL | PROXY)
/* Keeps getopt_long()'s codes apart from the characters that it returns. */
#define FIRST_CODE 256

/* In the order of the help */
static const struct option_spec table[OPT_COUNT] = {
	[OPT_CA] = { "--ca", "FILE|FOLDER", NETWORK | KEY | OPENCONNECT,
		     "trust these CAs; a server then demands a certificate",
		     OPTION_REPEATS | OPTION_IS_PATH },
	[OPT_CRL] = { "--crl", "FILE|FOLDER", NETWORK | KEY | OPENCONNECT,
		      "refuse the certificates that these CRLs revoke",
		      OPTION_REPEATS | OPTION_IS_PATH },
	[OPT_CERT] = { "--cert", "FILE", NETWORK | KEY | OPENCONNECT,
		       "this end's certificate and chain; may be repeated",
		       OPTION_REPEATS | OPTION_IS_PATH },
	[OPT_KEY] = { "--key", "FILE", NETWORK | KEY | OPENCONNECT,
		      "its key; without --cert, use a raw public key",
		      OPTION_REPEATS | OPTION_IS_PATH },
	[OPT_PASSWORD_FILE] = { "--password-file", "FILE", NETWORK | KEY | OPENCONNECT,
				"its first line opens encrypted keys and PKCS #12",
				OPTION_IS_PATH },
	[OPT_PSK] = { "--psk", "IDENTITY:HEX", NETWORK | KEY, "a pre-shared key", OPTION_REPEATS },
	[OPT_PSK_FILE] = { "--psk-file", "FILE", NETWORK | KEY,
			   "pre-shared keys, one IDENTITY:HEX a line",
			   OPTION_REPEATS | OPTION_IS_PATH },
	[OPT_FINGERPRINT] = { "--fingerprint", "HEX", NETWORK | KEY | OPENCONNECT,
			      "trust the certificate or raw key with this SHA-256",
			      OPTION_REPEATS },
	[OPT_SIGN_COMMAND] = { "--sign-command", "CMD", NETWORK,
			       "in place of --key: CMD signs, as with a token or TPM",
			       OPTION_REPEATS },
	[OPT_VERIFY_COMMAND] = { "--verify-command", "CMD", NETWORK,
				 "CMD must also approve the peer's certificates" },
	[OPT_NAME] = { "--name", "NAME", NETWORK | OPENCONNECT,
		       "what the peer's certificate must name (HOST)" },
	[OPT_DTLS] = { "--dtls", "1.2|1.3", NETWORK,
		       "only this version (default: 1.3, or else 1.2)" },
	[OPT_CIPHERS] = { "--ciphers", "LIST", NETWORK,
			  "cipher suites, with colons; see kdtls suites", OPTION_IS_LIST },
	[OPT_GROUPS] = { "--groups", "LIST", NETWORK, "key exchange groups, such as X25519:P-256",
			 OPTION_IS_LIST },
	[OPT_ALPN] = { "--alpn", "LIST", NETWORK, "application protocols", OPTION_IS_LIST },
	[OPT_CID] = { "--cid", "BYTES", NETWORK,
		      "use connection IDs, and have one this long (0 to 32)" },
	[OPT_TIMEOUT] = { "--timeout", "SECONDS", NETWORK | OPENCONNECT,
			  "the handshake's deadline (30)" },
	[OPT_RETRANSMIT] = { "--retransmit", "SECONDS", NETWORK,
			     "the first retransmission timeout (0.4)" },
	[OPT_HANDSHAKE_SIZE] = { "--handshake-size", "BYTES", NETWORK,
				 "the largest datagram of a handshake (1232)" },
	[OPT_KEYLOG] = { "--keylog", "FILE", NETWORK, "append the secrets to FILE, for Wireshark",
			 OPTION_IS_PATH },
	[OPT_INSECURE] = { "--insecure", NULL, NETWORK | OPENCONNECT,
			   "accept any peer; only --fingerprint still counts" },
	[OPT_WAIT] = { "--wait", "SECONDS", CLIENT,
		       "at the end of input, close after this much silence (1)" },
	[OPT_SEND_FILE] = { "--send-file", "FILE", CLIENT, "send FILE in place of standard input" },
	[OPT_TICKET] = { "--ticket", "FILE", CLIENT,
			 "resume with FILE, and save a new ticket there" },
	[OPT_RATE] = { "--rate", "BYTES", CLIENT | PERF,
		       "a second; takes k, M, G; 0 is any (2M; perf: 0)" },
	[OPT_ECHO] = { "--echo", NULL, SERVER, "also send each record back" },
	[OPT_REUSE_PORT] = { "--reuse-port", NULL, SERVER,
			     "share the port with other such servers" },
	[OPT_FOR] = { "--for", "PREFIX", SERVER,
		      "the options that follow are for clients from PREFIX", OPTION_REPEATS },
	[OPT_IDLE] = { "--idle", "SECONDS", SERVER | PERF | PROXY,
		       "drop a peer that is silent so long; 0 is never" },
	[OPT_TICKET_KEYS] = { "--ticket-keys", "FILE", SERVER | PERF | PROXY,
			      "resume the clients of servers that share FILE", OPTION_IS_PATH },
	[OPT_PACK] = { "--pack", NULL, CLIENT | SERVER | PERF,
		       "let the records of a batch share datagrams" },
	[OPT_LISTEN] = { "--listen", NULL, PERF,
			 "be the server; --duration and --rate are then limits" },
	[OPT_DURATION] = { "--duration", "SECONDS", PERF,
			   "how long to send (10; with --listen: 3600)" },
	[OPT_RECORDS] = { "--count", "RECORDS", PERF, "end sooner, after so many" },
	[OPT_SIZE] = { "--size", "BYTES", PERF, "of each record (1200)" },
	[OPT_BATCH] = { "--batch", "MODE", PERF, "none, mmsg or gso (gso)" },
	[OPT_DIRECTION] = { "--direction", "WAY", PERF,
			    "the client's: send, receive or both (send)" },
	[OPT_HANDSHAKES] = { "--handshakes", NULL, PERF,
			     "measure handshakes a second, not records" },
	[OPT_CONFIG] = { "--config", "FILE", TUNNEL | PROXY | OPENCONNECT,
			 "read settings from FILE; see kdtls(1)", OPTION_ONLY_FLAG },
	[OPT_CHECK] = { "--check", NULL, TUNNEL | PROXY | OPENCONNECT,
			"only check the settings and their files", OPTION_ONLY_FLAG },
	[OPT_DEV] = { "--dev", "NAME", TUNNEL | OPENCONNECT,
		      "the network device to create (dtls0)" },
	[OPT_ADDRESS] = { "--address", "PREFIX", TUNNEL | OPENCONNECT,
			  "give the device this address; may be repeated", OPTION_REPEATS },
	[OPT_ROUTE] = { "--route", "PREFIX", TUNNEL | OPENCONNECT,
			"route PREFIX into the device; may be repeated", OPTION_REPEATS },
	[OPT_MTU] = { "--mtu", "BYTES", TUNNEL | OPENCONNECT,
		      "the device's largest MTU (default: the path's)" },
	[OPT_ALLOW] = { "--allow", "[ID=]PREFIX", TUNNEL | OPENCONNECT,
			"addresses that a peer may use; may be repeated", OPTION_REPEATS },
	[OPT_POOL] = { "--pool", "PREFIX", TUNNEL | OPENCONNECT,
		       "server: give each identity an address from PREFIX", OPTION_REPEATS },
	[OPT_LEASES] = { "--leases", "FILE", TUNNEL | OPENCONNECT,
			 "server: record those addresses in FILE", OPTION_IS_PATH },
	[OPT_OFFER_ROUTE] = { "--offer-route", "PREFIX", TUNNEL | OPENCONNECT,
			      "server: offer clients a route; may be repeated", OPTION_REPEATS },
	[OPT_DNS] = { "--dns", "ADDRESS|DOMAIN", TUNNEL | OPENCONNECT,
		      "server: offer a name server or a search domain", OPTION_REPEATS },
	[OPT_ACCEPT_ROUTES] = { "--accept-routes", NULL, TUNNEL | OPENCONNECT,
				"client: use the routes and DNS that are offered" },
	[OPT_UP] = { "--up", "COMMAND", TUNNEL | OPENCONNECT,
		     "run COMMAND once the tunnel is set up", OPTION_REPEATS },
	[OPT_DOWN] = { "--down", "COMMAND", TUNNEL | OPENCONNECT,
		       "run COMMAND before the tunnel exits", OPTION_REPEATS },
	[OPT_ETHERNET] = { "--ethernet", NULL, TUNNEL, "carry Ethernet frames, not IP packets" },
	[OPT_KEEPALIVE] = { "--keepalive", "SECONDS", TUNNEL | OPENCONNECT,
			    "the keepalive interval; 0 is silent when idle (3)" },
	[OPT_REKEY_AFTER] = { "--rekey-after", "BYTES", TUNNEL | OPENCONNECT,
			      "renew keys sooner; takes k, M, G" },
	[OPT_REKEY_TIME] = { "--rekey-time", "SECONDS", OPENCONNECT,
			     "renew all keys at this interval (7200)" },
	[OPT_COOKIE_ON_STDIN] = { "--cookie-on-stdin", NULL, OPENCONNECT,
				  "client: read the cookie from standard input", OPTION_ONLY_FLAG },
	[OPT_LOGIN_COMMAND] = { "--login-command", "CMD", OPENCONNECT,
				"client: run CMD for a cookie whenever one is needed" },
	[OPT_PAM] = { "--pam", "SERVICE", OPENCONNECT,
		      "server: check passwords with this PAM service" },
	[OPT_SESSIONS] = { "--sessions", "FOLDER", OPENCONNECT,
			   "server: keep the sessions there, across restarts", OPTION_IS_PATH },
	[OPT_MAX_SESSIONS] = { "--max-sessions", "COUNT", OPENCONNECT,
			       "server: allow one identity so many logins (32)" },
	[OPT_COOKIE_TIMEOUT] = { "--cookie-timeout", "SECONDS", OPENCONNECT,
				 "server: end a session that is disconnected so long (300)" },
	[OPT_SESSION_TIMEOUT] = { "--session-timeout", "SECONDS", OPENCONNECT,
				  "server: end any session after this time (604800)" },
	[OPT_TO] = { "--to", "HOST:PORT", PROXY,
		     "server: the UDP service that gets the datagrams" },
	[OPT_PROXY_PROTOCOL] = { "--proxy-protocol", NULL, PROXY,
				 "server: tell it each peer's address and identity" },
	[OPT_FROM] = { "--from", "ADDRESS:PORT", PROXY,
		       "client: where UDP programs send their datagrams" },
	[OPT_SOURCE] = { "--source", "PREFIX", PROXY,
			 "client: serve only these (this machine's networks)", OPTION_REPEATS },
	[OPT_MAX_FLOWS] = { "--max-flows", "COUNT", PROXY,
			    "beyond so many peers, drop the longest idle (16384)" },
	[OPT_EXTERNAL_KEY] = { "--external-key", NULL, KEY,
			       "store only --cert; kdtlsd's sign-command has the key" },
	[OPT_KEYRING] = { "--keyring", "KEYRING", KEY, "user, session or a number (user)" },
	[OPT_USER] = { "--user", "USER", KEY | OPENCONNECT,
		       "root's: the keyring of USER, who may only use the key" },
	[OPT_JSON] = { "--json", NULL,
		       PERF | TUNNEL | PROXY | KEY | LIST | STATS | SUITES | OPENCONNECT,
		       "print JSON", OPTION_ONLY_FLAG },
	[OPT_HELP] = { "--help", NULL, NETWORK | KEY | LIST | STATS | SUITES | DOCTOR | OPENCONNECT,
		       "print this help", OPTION_ONLY_FLAG },
};

/* Where an option means something else for kdtls-openconnect */
static const char *const openconnect_help[OPT_COUNT] = {
	[OPT_CA] = "trust these CAs; a server lets their clients log in",
	[OPT_CERT] = "this end's certificate and chain",
	[OPT_KEY] = "its private key, unless the --cert file has that",
	[OPT_FINGERPRINT] = "trust the certificate with this SHA-256",
	[OPT_TIMEOUT] = "limit each step of connecting (server: 30, client: 10)",
	[OPT_INSECURE] = "client: accept any server; only fingerprints still count",
	[OPT_CONFIG] = "read settings from FILE; see kdtls-openconnect(8)",
	[OPT_ALLOW] = "further addresses that a peer may use; may be repeated",
	[OPT_KEEPALIVE] = "check the peer at this interval (10)",
	[OPT_USER] = "server: handle the network as USER (nobody)",
	[OPT_JSON] = "status: print JSON",
};

static void print_option(enum option_id id, const char *help, int width)
{
	char left[32];

	snprintf(left, sizeof(left), "%s %s", table[id].name, table[id].value ?: "");
	printf("  %-*s%s\n", width, left, help);
}

static void print_openconnect_help(void)
{
	puts("Usage:\n"
	     "  kdtls-openconnect server ADDRESS PORT  serve OpenConnect clients\n"
	     "  kdtls-openconnect client HOST PORT     connect to an OpenConnect server\n"
	     "  kdtls-openconnect --config FILE        either of those, as FILE says\n"
	     "  kdtls-openconnect status               show those that run, and their peers\n"
	     "  kdtls-openconnect logout IDENTITY      end that client's sessions at a server\n"
	     "  kdtls-openconnect down                 remove what a killed one has left\n"
	     "  kdtls-openconnect --version\n\n"
	     "Options:");
	for (size_t i = 0; i < OPT_COUNT; i++) {
		if (table[i].commands & OPENCONNECT)
			print_option(i, openconnect_help[i] ?: table[i].help, 26);
	}
}

static const char *heading(enum command commands)
{
	switch ((int)commands) {
	case NETWORK | KEY:
		return "Options of client, server, perf, tunnel, proxy and key";
	case NETWORK:
		return "Options of client, server, perf, tunnel and proxy";
	case CLIENT:
		return "Options of client";
	case CLIENT | PERF:
		return "Options of client and perf";
	case SERVER:
		return "Options of server";
	case SERVER | PERF | PROXY:
		return "Options of server, perf and proxy";
	case CLIENT | SERVER | PERF:
		return "Options of client, server and perf";
	case PERF:
		return "Options of perf";
	case TUNNEL | PROXY:
		return "Options of tunnel and proxy";
	case TUNNEL:
		return "Options of tunnel";
	case PROXY:
		return "Options of proxy";
	case KEY:
		return "Options of key";
	case PERF | TUNNEL | PROXY | KEY | LIST | STATS | SUITES:
		return "Options of perf, tunnel, proxy, key, list, stats and suites";
	default:
		return "Options of every command";
	}
}

void print_help(enum command commands)
{
	unsigned int group = 0;

	if (commands == OPENCONNECT) {
		print_openconnect_help();
		return;
	}
	puts("Usage:");
	if (commands & CLIENT)
		puts("  kdtls client HOST PORT     send input lines as records; print replies");
	if (commands & SERVER)
		puts("  kdtls server ADDRESS PORT  serve clients, and print each record received");
	if (commands & PERF)
		puts("  kdtls perf HOST PORT       measure throughput, loss and latency");
	if (commands & TUNNEL)
		puts("  kdtls tunnel server ADDRESS PORT\n"
		     "  kdtls tunnel client HOST PORT\n"
		     "                             a VPN: carry a network device over DTLS\n"
		     "  kdtls tunnel --config FILE either of those, as FILE says\n"
		     "  kdtls tunnel status        show the running tunnels and their peers\n"
		     "  kdtls tunnel down          remove what a killed tunnel has left");
	if (commands & PROXY)
		puts("  kdtls proxy server ADDRESS PORT --to HOST:PORT\n"
		     "                             end DTLS in front of a UDP service\n"
		     "  kdtls proxy client HOST PORT --from ADDRESS:PORT\n"
		     "                             carry UDP clients' datagrams over DTLS\n"
		     "  kdtls proxy --config FILE  either of those, as FILE says\n"
		     "  kdtls proxy status         show the running proxies and their flows");
	if (commands & KEY)
		puts("  kdtls key add NAME         store or renew an identity or CAs for kdtlsd\n"
		     "  kdtls key list             the names of those keys\n"
		     "  kdtls key revoke NAME      end the use of one");
	if (commands & LIST)
		puts("  kdtls list                 the DTLS sockets of this network namespace");
	if (commands & STATS)
		puts("  kdtls stats                the counters of this network namespace");
	if (commands & SUITES)
		puts("  kdtls suites               the cipher suites that --ciphers takes");
	if (commands & DOCTOR)
		puts("  kdtls doctor               why the module does not load, and the fix");
	puts("  kdtls --version");
	for (size_t i = 0; i < OPT_COUNT; i++) {
		if (!(table[i].commands & commands))
			continue;
		if ((table[i].commands & ~OPENCONNECT) != group)
			printf("\n%s:\n", heading(table[i].commands & ~OPENCONNECT));
		group = table[i].commands & ~OPENCONNECT;
		print_option(i, table[i].help, 23);
	}
}

/* An abbreviation would break as soon as a new option shares its prefix. */
static void reject_abbreviation(char **argv, const char *name)
{
	const char *word = argv[optind - (optarg == argv[optind - 1] ? 2 : 1)];

	if (strcspn(word, "=") != strlen(name))
		usage_error("%s has no option %.*s; write %s", argv[0], (int)strcspn(word, "="),
			    word, name);
}

void scan_arguments(struct arguments *args, enum command command, int argc, char **argv)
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
		if (code == 'h' || code == FIRST_CODE + OPT_HELP) {
			print_help(command);
			exit(EXIT_SUCCESS);
		}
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
}
