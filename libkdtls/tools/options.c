// SPDX-License-Identifier: MIT
/* From the command line to struct options and a configuration. */
#include <getopt.h>

#include "command.h"
#include "hex.h"

#define TALKERS (CLIENT | SERVER | PERF | TUNNEL)
#define MAX_SECONDS 31536000
#define MAX_OPERANDS 3
#define MAX_KEY_NAME 255
/* Keeps getopt_long()'s codes apart from the characters that it returns. */
#define FIRST_CODE 256

enum option_id {
	OPT_CA,
	OPT_CERT,
	OPT_KEY,
	OPT_PSK,
	OPT_PSK_FILE,
	OPT_FINGERPRINT,
	OPT_NAME,
	OPT_DTLS,
	OPT_CIPHERS,
	OPT_GROUPS,
	OPT_ALPN,
	OPT_CID,
	OPT_TIMEOUT,
	OPT_RETRANSMIT,
	OPT_KEYLOG,
	OPT_INSECURE,
	OPT_WAIT,
	OPT_SEND_FILE,
	OPT_TICKET,
	OPT_RATE,
	OPT_ECHO,
	OPT_REUSE_PORT,
	OPT_IDLE,
	OPT_LISTEN,
	OPT_DURATION,
	OPT_RECORDS,
	OPT_SIZE,
	OPT_BATCH,
	OPT_DIRECTION,
	OPT_DEV,
	OPT_ALLOW,
	OPT_ETHERNET,
	OPT_KEEPALIVE,
	OPT_REKEY_AFTER,
	OPT_KEYRING,
	OPT_USER,
	OPT_JSON,
	OPT_HELP,
	OPT_COUNT
};

/* In the order of the help. @value is NULL for a switch. */
static const struct {
	const char *name;
	const char *value;
	enum command commands;
	const char *help;
} table[OPT_COUNT] = {
	[OPT_CA] = { "ca", "FILE", TALKERS | KEY,
		     "trust these CAs; a server then demands a certificate" },
	[OPT_CERT] = { "cert", "FILE", TALKERS | KEY,
		       "this end's certificate and chain; may be repeated" },
	[OPT_KEY] = { "key", "FILE", TALKERS | KEY,
		      "its key (default: in the certificate's file)" },
	[OPT_PSK] = { "psk", "IDENTITY:HEX", TALKERS | KEY, "a pre-shared key" },
	[OPT_PSK_FILE] = { "psk-file", "FILE", TALKERS | KEY,
			   "pre-shared keys, one IDENTITY:HEX a line" },
	[OPT_FINGERPRINT] = { "fingerprint", "HEX", TALKERS,
			      "trust the certificate with this SHA-256" },
	[OPT_NAME] = { "name", "NAME", TALKERS, "what the peer's certificate must name (HOST)" },
	[OPT_DTLS] = { "dtls", "1.2|1.3", TALKERS,
		       "only this version (default: 1.3, or else 1.2)" },
	[OPT_CIPHERS] = { "ciphers", "LIST", TALKERS, "cipher suites, by IANA name, with colons" },
	[OPT_GROUPS] = { "groups", "LIST", TALKERS, "key exchange groups, such as X25519:P-256" },
	[OPT_ALPN] = { "alpn", "LIST", TALKERS, "application protocols" },
	[OPT_CID] = { "cid", "BYTES", TALKERS,
		      "use connection IDs, and have one this long (0 to 32)" },
	[OPT_TIMEOUT] = { "timeout", "SECONDS", TALKERS, "the handshake's deadline (30)" },
	[OPT_RETRANSMIT] = { "retransmit", "SECONDS", TALKERS,
			     "the first retransmission timeout (0.4)" },
	[OPT_KEYLOG] = { "keylog", "FILE", TALKERS, "append the secrets to FILE, for Wireshark" },
	[OPT_INSECURE] = { "insecure", NULL, TALKERS,
			   "accept any peer; only --fingerprint still counts" },
	[OPT_WAIT] = { "wait", "SECONDS", CLIENT, "for replies, at the end of input (1)" },
	[OPT_SEND_FILE] = { "send-file", "FILE", CLIENT, "send FILE in place of standard input" },
	[OPT_TICKET] = { "ticket", "FILE", CLIENT,
			 "resume with FILE, and save a new ticket there" },
	[OPT_RATE] = { "rate", "BYTES", CLIENT | PERF,
		       "a second; takes k, M, G; 0 is any (2M; perf: 0)" },
	[OPT_ECHO] = { "echo", NULL, SERVER, "also send each record back" },
	[OPT_REUSE_PORT] = { "reuse-port", NULL, SERVER, "share the port with other such servers" },
	[OPT_IDLE] = { "idle", "SECONDS", SERVER | PERF,
		       "drop a peer silent so long; 0 is never (1800; perf: 10)" },
	[OPT_LISTEN] = { "listen", NULL, PERF,
			 "be the server; --duration and --rate are then limits" },
	[OPT_DURATION] = { "duration", "SECONDS", PERF,
			   "how long to send (10; with --listen: 3600)" },
	[OPT_RECORDS] = { "count", "RECORDS", PERF, "end sooner, after so many" },
	[OPT_SIZE] = { "size", "BYTES", PERF, "of each record (1200)" },
	[OPT_BATCH] = { "batch", "MODE", PERF, "none, mmsg or gso (gso)" },
	[OPT_DIRECTION] = { "direction", "WAY", PERF,
			    "the client's: send, receive or both (send)" },
	[OPT_DEV] = { "dev", "NAME", TUNNEL, "the network device to create (dtls0)" },
	[OPT_ALLOW] = { "allow", "[ID=]PREFIX", TUNNEL,
			"addresses that a peer may use; may be repeated" },
	[OPT_ETHERNET] = { "ethernet", NULL, TUNNEL, "carry Ethernet frames, not IP packets" },
	[OPT_KEEPALIVE] = { "keepalive", "SECONDS", TUNNEL,
			    "a peer silent for three times this is dead (3)" },
	[OPT_REKEY_AFTER] = { "rekey-after", "BYTES", TUNNEL, "renew keys sooner; takes k, M, G" },
	[OPT_KEYRING] = { "keyring", "KEYRING", KEY, "user, session or a number (user)" },
	[OPT_USER] = { "user", "USER", KEY,
		       "root's: the keyring of USER, who may only use the key" },
	[OPT_JSON] = { "json", NULL, PERF | KEY | LIST | STATS, "print JSON" },
	[OPT_HELP] = { "help", NULL, TALKERS | KEY | LIST | STATS | DOCTOR, "print this help" },
};

/* An option as given. Files are read only once the whole command line has been understood. */
struct given {
	enum option_id id;
	char *value;
};

static const char *heading(enum command commands)
{
	switch ((int)commands) {
	case TALKERS | KEY:
		return "Options of client, server, perf, tunnel and key";
	case TALKERS:
		return "Options of client, server, perf and tunnel";
	case CLIENT:
		return "Options of client";
	case CLIENT | PERF:
		return "Options of client and perf";
	case SERVER:
		return "Options of server";
	case SERVER | PERF:
		return "Options of server and perf";
	case PERF:
		return "Options of perf";
	case TUNNEL:
		return "Options of tunnel";
	case KEY:
		return "Options of key";
	case PERF | KEY | LIST | STATS:
		return "Options of perf, key, list and stats";
	default:
		return "Options of every command";
	}
}

void options_print(enum command commands)
{
	char left[32];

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
		     "                             a VPN: carry a network device over DTLS");
	if (commands & KEY)
		puts("  kdtls key add NAME         store or renew an identity or CAs for kdtlsd\n"
		     "  kdtls key list             the names of those keys\n"
		     "  kdtls key revoke NAME      end the use of one");
	if (commands & LIST)
		puts("  kdtls list                 the DTLS sockets of this network namespace");
	if (commands & STATS)
		puts("  kdtls stats                the counters of this network namespace");
	if (commands & DOCTOR)
		puts("  kdtls doctor               why the module does not load, and the fix");
	puts("  kdtls --version");
	for (size_t i = 0; i < OPT_COUNT; i++) {
		if (!(table[i].commands & commands))
			continue;
		if (!i || table[i].commands != table[i - 1].commands)
			printf("\n%s:\n", heading(table[i].commands));
		snprintf(left, sizeof(left), "--%s %s", table[i].name, table[i].value ?: "");
		printf("  %-22s%s\n", left, table[i].help);
	}
}

/* Returns microseconds. */
static int64_t parse_seconds(const struct given *option, double min, double max)
{
	char *end;
	double seconds = strtod(option->value, &end);

	if (end == option->value || *end || !(seconds >= min && seconds <= max))
		usage_error("--%s takes %g to %.0f seconds, not '%s'", table[option->id].name, min,
			    max, option->value);
	return seconds * MICROSECONDS_A_SECOND + 0.5;
}

/* Returns a negative number if @text is none. */
static double read_bytes(const char *text)
{
	char *unit;
	double bytes = strtod(text, &unit);

	if (!strcmp(unit, "k") || !strcmp(unit, "K"))
		bytes *= 1e3;
	else if (!strcmp(unit, "M"))
		bytes *= 1e6;
	else if (!strcmp(unit, "G"))
		bytes *= 1e9;
	else if (*unit)
		bytes = -1;
	return unit == text ? -1 : bytes;
}

static double parse_rate(const char *text)
{
	double rate = read_bytes(text);

	if (!(rate == 0 || (rate >= 1 && rate <= 1e12)))
		usage_error("--rate takes bytes a second, such as 500k or 10M, not '%s'", text);
	return rate;
}

static uint64_t parse_rekey_after(const char *text)
{
	double bytes = read_bytes(text);

	if (!(bytes >= 1e5 && bytes <= 1e15))
		usage_error("--rekey-after takes 100k to 1000000G bytes, not '%s'", text);
	return bytes;
}

static long parse_protocol(const char *text)
{
	if (!strcmp(text, "1.2"))
		return DTLS_PROTOCOL_1_2;
	if (!strcmp(text, "1.3"))
		return DTLS_PROTOCOL_1_3;
	usage_error("--dtls takes 1.2 or 1.3, not '%s'", text);
}

static long long parse_number(const struct given *option, long long min, long long max,
			      const char *unit)
{
	char *end;
	long long number = strtoll(option->value, &end, 10);

	if (end == option->value || *end || number < min || number > max)
		usage_error("--%s takes %lld to %lld %s, not '%s'", table[option->id].name, min,
			    max, unit, option->value);
	return number;
}

/* Returns which of the three @words it is. */
static unsigned int parse_choice(const struct given *option, const char *const words[3])
{
	for (unsigned int i = 0; i < 3; i++) {
		if (!strcmp(option->value, words[i]))
			return i;
	}
	usage_error("--%s takes %s, %s or %s, not '%s'", table[option->id].name, words[0], words[1],
		    words[2], option->value);
}

static int reuse_port(void *arg, int fd, int family)
{
	int on = 1;

	return setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof(on));
}

static int add_psk(struct kdtls_config *config, char *text, struct kdtls_error *error)
{
	char *colon = strrchr(text, ':');
	unsigned char key[KDTLS_PSK_MAX];
	size_t len = sizeof(key);
	const char *fault;
	int failed;

	if (!colon)
		usage_error("--psk takes IDENTITY:HEX");
	fault = kdtls_hex_decode(colon + 1, " ", key, &len);
	if (fault)
		usage_error("the key of --psk %s", fault);
	*colon = '\0';
	failed = kdtls_config_add_psk(config, text, key, len, error);
	*colon = ':';
	/* Takes the key out of the process list. */
	memset(colon + 1, 'x', strlen(colon + 1));
	explicit_bzero(key, sizeof(key));
	return failed;
}

static int apply_setting(struct kdtls_config *config, const struct given *option,
			 struct kdtls_error *error)
{
	switch (option->id) {
	case OPT_FINGERPRINT:
		return kdtls_config_add_fingerprint(config, option->value, error);
	case OPT_PSK:
		return add_psk(config, option->value, error);
	case OPT_NAME:
		return kdtls_config_set_text(config, KDTLS_PEER_NAME, option->value, error);
	case OPT_CIPHERS:
		return kdtls_config_set_text(config, KDTLS_CIPHERS, option->value, error);
	case OPT_GROUPS:
		return kdtls_config_set_text(config, KDTLS_GROUPS, option->value, error);
	case OPT_ALPN:
		return kdtls_config_set_text(config, KDTLS_ALPN, option->value, error);
	case OPT_DTLS:
		return kdtls_config_set_number(config, KDTLS_PROTOCOL,
					       parse_protocol(option->value), error);
	case OPT_CID:
		return kdtls_config_set_number(config, KDTLS_CID_LENGTH,
					       parse_number(option, 0, DTLS_MAX_RX_CID, "bytes"),
					       error);
	case OPT_REUSE_PORT:
		return kdtls_config_set_socket_hook(config, reuse_port, NULL, error);
	case OPT_TIMEOUT:
		return kdtls_config_set_number(config, KDTLS_TIMEOUT_MS,
					       parse_seconds(option, 0.001, 3600) / 1000, error);
	case OPT_RETRANSMIT:
		return kdtls_config_set_number(config, KDTLS_RETRANSMIT_MS,
					       parse_seconds(option, 0.01, 60) / 1000, error);
	case OPT_INSECURE:
		return kdtls_config_set_number(config, KDTLS_INSECURE_SKIP_VERIFY, 1, error);
	default:
		return 0;
	}
}

static void apply_own(struct options *options, const struct given *option)
{
	if (option->id == OPT_WAIT)
		options->wait = parse_seconds(option, 0, MAX_SECONDS);
	else if (option->id == OPT_IDLE)
		options->idle = parse_seconds(option, 0, MAX_SECONDS);
	else if (option->id == OPT_RATE)
		options->rate = parse_rate(option->value);
	else if (option->id == OPT_SEND_FILE)
		options->send_file = option->value;
	else if (option->id == OPT_TICKET)
		options->ticket_file = option->value;
	options->echo |= option->id == OPT_ECHO;
	options->json |= option->id == OPT_JSON;
}

static void apply_to_plan(struct options *options, const struct given *option)
{
	static const char *const directions[] = { "send", "receive", "both" };
	static const int senders[] = { CLIENT_SENDS, SERVER_SENDS, CLIENT_SENDS | SERVER_SENDS };
	struct plan *plan = &options->plan;

	if (option->id == OPT_DURATION)
		plan->duration_us = parse_seconds(option, 0.001, MAX_SECONDS);
	else if (option->id == OPT_RATE)
		plan->rate = parse_rate(option->value);
	else if (options->listen && option->id >= OPT_RECORDS && option->id <= OPT_DIRECTION)
		usage_error("--%s is the client's choice; leave it out with --listen",
			    table[option->id].name);
	else if (option->id == OPT_RECORDS)
		plan->count = parse_number(option, 1, WIRE_MAX_NUMBER, "records");
	else if (option->id == OPT_SIZE)
		plan->size = parse_number(option, WIRE_HEADER_LEN, WIRE_MAX_SIZE, "bytes");
	else if (option->id == OPT_BATCH)
		plan->batch = parse_choice(option, batch_names);
	else if (option->id == OPT_DIRECTION)
		plan->senders = senders[parse_choice(option, directions)];
}

static size_t count_of(const struct given *given, enum option_id id)
{
	size_t count = 0;

	for (; given->id != OPT_COUNT; given++)
		count += given->id == id;
	return count;
}

/* The keys go with the certificates in order. */
static const char *next_key(const struct given **at)
{
	while ((*at)->id != OPT_KEY && (*at)->id != OPT_COUNT)
		++*at;
	return (*at)->id == OPT_KEY ? (*at)++->value : NULL;
}

static int read_files(struct kdtls_config *config, const struct given *given,
		      struct kdtls_error *error)
{
	const struct given *keys = given;
	int failed = 0;

	for (; given->id != OPT_COUNT && !failed; given++) {
		const char *path = given->value;

		if (given->id == OPT_CA)
			failed = kdtls_config_add_ca(config, path, error);
		else if (given->id == OPT_CERT)
			failed = kdtls_config_add_certificate(config, path, next_key(&keys), error);
		else if (given->id == OPT_PSK_FILE)
			failed = kdtls_config_add_psk_file(config, path, error);
		else if (given->id == OPT_KEYLOG)
			failed = kdtls_config_set_text(config, KDTLS_INSECURE_KEYLOG, path, error);
	}
	return failed;
}

static struct kdtls_config *make_config(bool is_server, const struct given *given)
{
	size_t certs = count_of(given, OPT_CERT), keys = count_of(given, OPT_KEY);
	struct kdtls_config *config;
	struct kdtls_error error;

	if (keys && keys != certs)
		usage_error("give one --key for each --cert, or none");
	if (is_server && !certs && !count_of(given, OPT_PSK) && !count_of(given, OPT_PSK_FILE))
		usage_error("a server needs --cert and --key, or --psk or --psk-file");
	config = kdtls_config_new(&error);
	if (!config)
		errx(EXIT_FAILURE, "%s", error.text);
	for (const struct given *option = given; option->id != OPT_COUNT; option++) {
		if (apply_setting(config, option, &error))
			usage_error("--%s: %s", table[option->id].name, error.text);
	}
	if (read_files(config, given, &error))
		fail(&error);
	return config;
}

/* An abbreviation would stop working when a later option shares it. */
static void demand_full_name(char **argv, const char *name)
{
	const char *word = argv[optind - (optarg == argv[optind - 1] ? 2 : 1)];

	if (strcspn(word, "=") != strlen("--") + strlen(name))
		usage_error("%s has no option %.*s; write --%s", argv[0], (int)strcspn(word, "="),
			    word, name);
}

/* Fills @given, and ends it with OPT_COUNT. Returns how many operands there are. */
static int scan(enum command command, int argc, char **argv, struct given *given,
		const char *operands[MAX_OPERANDS])
{
	struct option longs[OPT_COUNT + 1] = {};
	int code, count = 0;

	for (int i = 0; i < OPT_COUNT; i++)
		longs[i] = (struct option){ table[i].name, !!table[i].value, NULL, FIRST_CODE + i };
	/* The dash lets options follow operands even with POSIXLY_CORRECT set. */
	while ((code = getopt_long(argc, argv, "-:h", longs, NULL)) != -1) {
		if (code >= FIRST_CODE)
			demand_full_name(argv, table[code - FIRST_CODE].name);
		if (code == 'h' || code == FIRST_CODE + OPT_HELP) {
			options_print(command);
			exit(EXIT_SUCCESS);
		}
		if (code == ':')
			usage_error("%s needs a value", argv[optind - 1]);
		if (code == '?' && optopt && optopt < FIRST_CODE)
			usage_error("%s has no option -%c", argv[0], optopt);
		if (code == '?')
			usage_error("%s has no option %s", argv[0], argv[optind - 1]);
		if (code == 1)
			operands[count++ % MAX_OPERANDS] = optarg;
		else if (table[code - FIRST_CODE].commands & command)
			*given++ = (struct given){ code - FIRST_CODE, optarg };
		else
			usage_error("%s has no option --%s", argv[0],
				    table[code - FIRST_CODE].name);
	}
	while (optind < argc)
		operands[count++ % MAX_OPERANDS] = argv[optind++];
	given->id = OPT_COUNT;
	return count;
}

/* Returns the socket option that the key is for. */
static int key_use(const struct given *given)
{
	size_t certs = count_of(given, OPT_CERT), cas = count_of(given, OPT_CA);
	size_t psks = count_of(given, OPT_PSK) + count_of(given, OPT_PSK_FILE);

	if (certs + !!psks + !!cas != 1)
		usage_error("a key holds one --cert, or --psk and --psk-file, or --ca; %s",
			    "add a key for each");
	return cas ? DTLS_TRUST : DTLS_IDENTITY;
}

static void parse_key(struct options *options, const struct given *given, int count,
		      const char *operands[MAX_OPERANDS])
{
	static const char *const actions[] = {
		[KEY_ADD] = "add", [KEY_LIST] = "list", [KEY_REVOKE] = "revoke"
	};
	struct key_options *key = &options->key;

	*options = (struct options){ .key.name = operands[1], .json = count_of(given, OPT_JSON) };
	while (count && key->action < KEY_REVOKE && strcmp(operands[0], actions[key->action]))
		key->action++;
	if (count != (key->action == KEY_LIST ? 1 : 2) || strcmp(operands[0], actions[key->action]))
		usage_error("key takes add NAME, list, or revoke NAME");
	if (key->name && (!*key->name || strlen(key->name) > MAX_KEY_NAME))
		usage_error("a key's name has 1 to %d bytes", MAX_KEY_NAME);
	for (const struct given *option = given; option->id != OPT_COUNT; option++) {
		if (option->id == OPT_KEYRING)
			key->keyring = option->value;
		else if (option->id == OPT_USER)
			key->user = option->value;
		else if (key->action != (option->id == OPT_JSON ? KEY_LIST : KEY_ADD))
			usage_error("key %s has no option --%s", operands[0],
				    table[option->id].name);
	}
	if (key->keyring && key->user)
		usage_error("--user names a keyring too; leave out --keyring");
	if (key->action != KEY_ADD)
		return;
	key->use = key_use(given);
	options->config = make_config(false, given);
}

static void apply_to_tunnel(struct tunnel_settings *tunnel, const struct given *option)
{
	if (option->id == OPT_DEV)
		tunnel->device = option->value;
	else if (option->id == OPT_KEEPALIVE)
		tunnel->keepalive = parse_seconds(option, 0.1, 3600);
	else if (option->id == OPT_REKEY_AFTER)
		tunnel->rekey_after = parse_rekey_after(option->value);
	else if (option->id == OPT_ALLOW)
		rules_add(tunnel, option->value);
}

/* Those that the command line has not overridden */
static void set_tunnel_defaults(const struct options *options, const struct given *given)
{
	bool is_server = options->tunnel.is_server;
	struct kdtls_error error;

	if (!count_of(given, OPT_CID) &&
	    kdtls_config_set_number(options->config, KDTLS_CID_LENGTH, is_server ? 8 : 0, &error))
		fail(&error);
	if (is_server)
		return;
	/* Towards the end of a long handshake, a server that has come back is found late. */
	if (!count_of(given, OPT_TIMEOUT) &&
	    kdtls_config_set_number(options->config, KDTLS_TIMEOUT_MS, 10000, &error))
		fail(&error);
	if (!count_of(given, OPT_NAME) &&
	    kdtls_config_set_text(options->config, KDTLS_PEER_NAME, options->host, &error))
		fail(&error);
}

static void parse_tunnel(struct options *options, const struct given *given, int count,
			 const char *operands[MAX_OPERANDS])
{
	bool cas = count_of(given, OPT_CA), insecure = count_of(given, OPT_INSECURE);
	bool psks = count_of(given, OPT_PSK) || count_of(given, OPT_PSK_FILE);
	bool certificates = cas || insecure || count_of(given, OPT_FINGERPRINT);
	struct tunnel_settings tunnel = {
		.device = "dtls0",
		.ethernet = count_of(given, OPT_ETHERNET),
		.is_server = count && !strcmp(operands[0], "server"),
		.provable = { [BY_PSK] = psks,
			      [BY_NAME] = cas && !insecure,
			      [BY_FINGERPRINT] = certificates },
		.keepalive = 3 * MICROSECONDS_A_SECOND,
	};

	if (count != 3 || (!tunnel.is_server && strcmp(operands[0], "client")))
		usage_error("tunnel takes server ADDRESS PORT, or client HOST PORT");
	if (tunnel.is_server && !psks && !certificates)
		usage_error("a tunnel server would let anyone in; %s",
			    "give --ca, --fingerprint, --psk or --psk-file, or else --insecure");
	for (const struct given *option = given; option->id != OPT_COUNT; option++)
		apply_to_tunnel(&tunnel, option);
	rules_finish(&tunnel);
	*options = (struct options){
		.host = operands[1],
		.port = operands[2],
		.config = make_config(tunnel.is_server, given),
		.tunnel = tunnel,
	};
	set_tunnel_defaults(options, given);
}

void options_parse(struct options *options, enum command command, int argc, char **argv)
{
	struct given *given = calloc(argc, sizeof(*given));
	const char *operands[MAX_OPERANDS] = {};
	bool listens;
	int count;

	if (!given)
		err(EXIT_FAILURE, NULL);
	count = scan(command, argc, argv, given, operands);
	if (command == KEY || command == TUNNEL) {
		(command == KEY ? parse_key : parse_tunnel)(options, given, count, operands);
		free(given);
		return;
	}
	listens = count_of(given, OPT_LISTEN);
	if (count != (command & TALKERS ? 2 : 0))
		usage_error("%s takes %s", argv[0],
			    command == SERVER || listens ? "an ADDRESS and a PORT" :
			    command & TALKERS		 ? "a HOST and a PORT" :
							   "no operand");
	*options = (struct options){
		.host = operands[0],
		.port = operands[1],
		.wait = MICROSECONDS_A_SECOND,
		.idle = (command == PERF ? 10LL : 1800LL) * MICROSECONDS_A_SECOND,
		.rate = 2e6,
		.plan = { .size = 1200,
			  .batch = BATCH_GSO,
			  .senders = CLIENT_SENDS,
			  .duration_us = (listens ? 3600LL : 10LL) * MICROSECONDS_A_SECOND },
		.listen = listens,
	};
	for (const struct given *option = given; option->id != OPT_COUNT; option++) {
		apply_own(options, option);
		apply_to_plan(options, option);
	}
	if (command & TALKERS)
		options->config = make_config(command == SERVER || options->listen, given);
	free(given);
}
