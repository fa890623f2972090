// SPDX-License-Identifier: MIT
/* What the arguments mean: from them to struct options and a configuration. */
#include "arguments.h"
#include "identity.h"

#define MAX_SECONDS 31536000
#define MAX_KEY_NAME 255

/* Returns microseconds. */
static int64_t parse_seconds(const struct given *option, double min, double max)
{
	char *end;
	double seconds = strtod(option->value, &end);

	if (end == option->value || *end || !(seconds >= min && seconds <= max))
		usage_error("--%s takes %g to %.0f seconds, not '%s'", option_name(option->id), min,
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
		usage_error("--%s takes %lld to %lld %s, not '%s'", option_name(option->id), min,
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
	usage_error("--%s takes %s, %s or %s, not '%s'", option_name(option->id), words[0],
		    words[1], words[2], option->value);
}

static int reuse_port(void *arg, int fd, int family)
{
	int on = 1;

	return setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof(on));
}

static int add_psk(struct kdtls_config *config, char *text, struct kdtls_error *error)
{
	struct kdtls_psk_entry entry;
	const char *fault = kdtls_psk_parse(text, KDTLS_PSK_ARGUMENT, &entry);
	char *secret;
	int failed;

	if (fault)
		usage_error("--psk: %s", fault);
	failed = kdtls_config_add_psk(config, entry.identity, entry.key, entry.key_len, error);
	explicit_bzero(&entry, sizeof(entry));
	/* Takes the key out of the process list. */
	secret = strchr(text, ':') + 1;
	memset(secret, 'x', strlen(secret));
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
			    option_name(option->id));
	else if (option->id == OPT_RECORDS)
		plan->count = parse_number(option, 1, WIRE_MAX_NUMBER, "records");
	else if (option->id == OPT_SIZE)
		plan->size = parse_number(option, WIRE_HEADER_LEN, WIRE_MAX_SIZE, "bytes");
	else if (option->id == OPT_BATCH)
		plan->batch = parse_choice(option, batch_names);
	else if (option->id == OPT_DIRECTION)
		plan->senders = senders[parse_choice(option, directions)];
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

static bool has_psks(const struct given *given)
{
	return count_of(given, OPT_PSK) || count_of(given, OPT_PSK_FILE);
}

/* For a server that gives its clients more than an echo. */
static void demand_client_authentication(const struct given *given, const char *danger)
{
	if (!has_psks(given) && !count_of(given, OPT_CA) && !count_of(given, OPT_FINGERPRINT) &&
	    !count_of(given, OPT_INSECURE))
		usage_error("%s; give --ca, --fingerprint, --psk or --psk-file, or else --insecure",
			    danger);
}

static struct kdtls_config *make_config(bool is_server, const struct given *given)
{
	size_t certs = count_of(given, OPT_CERT), keys = count_of(given, OPT_KEY);
	struct kdtls_config *config;
	struct kdtls_error error;

	if (keys && keys != certs)
		usage_error("give one --key for each --cert, or none");
	if (is_server && !certs && !has_psks(given))
		usage_error("a server needs --cert and --key, or --psk or --psk-file");
	config = kdtls_config_new(&error);
	if (!config)
		errx(EXIT_FAILURE, "%s", error.text);
	for (const struct given *option = given; option->id != OPT_COUNT; option++) {
		if (apply_setting(config, option, &error))
			usage_error("--%s: %s", option_name(option->id), error.text);
	}
	if (read_files(config, given, &error))
		fail(&error);
	return config;
}

/* Returns the socket option that the key is for. */
static int key_use(const struct given *given)
{
	size_t certs = count_of(given, OPT_CERT), cas = count_of(given, OPT_CA);

	if (certs + has_psks(given) + !!cas != 1)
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
				    option_name(option->id));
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
	bool certificates = cas || insecure || count_of(given, OPT_FINGERPRINT);
	struct tunnel_settings tunnel = {
		.device = "dtls0",
		.ethernet = count_of(given, OPT_ETHERNET),
		.is_server = count && !strcmp(operands[0], "server"),
		.provable = { [BY_PSK] = has_psks(given),
			      [BY_NAME] = cas && !insecure,
			      [BY_FINGERPRINT] = certificates },
		.keepalive = 3 * MICROSECONDS_A_SECOND,
	};

	if (count != 3 || (!tunnel.is_server && strcmp(operands[0], "client")))
		usage_error("tunnel takes server ADDRESS PORT, or client HOST PORT");
	if (tunnel.is_server)
		demand_client_authentication(given, "a tunnel server would let anyone in");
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
	count = scan_arguments(command, argc, argv, given, operands);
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
	if (listens && count_of(given, OPT_CERT))
		demand_client_authentication(given, "a perf server would send to anyone");
	if (command & TALKERS)
		options->config = make_config(command == SERVER || options->listen, given);
	free(given);
}
