// SPDX-License-Identifier: MIT
#include "common/arguments.h"
#include "common/batch.h"
#include "common/config.h"
#include "common/deadline.h"
#include "common/fail.h"
#include "common/values.h"
#include "perf/options.h"
#include "perf/perf.h"
#include "perf/wire.h"

const char *const perf_direction_names[] = { "send", "receive", "both" };
static const int senders[] = { CLIENT_SENDS, SERVER_SENDS, CLIENT_SENDS | SERVER_SENDS };

static bool is_clients_choice(enum option_id id)
{
	return id == OPT_PACK || (id >= OPT_RECORDS && id <= OPT_HANDSHAKES);
}

static bool is_about_records(enum option_id id)
{
	return id == OPT_RATE || id == OPT_IDLE || id == OPT_PACK ||
	       (id >= OPT_SIZE && id <= OPT_DIRECTION);
}

static void apply_option(struct perf_options *options, const struct argument *option)
{
	struct test_params *params = &options->params;

	if (options->handshakes && is_about_records(option->id))
		usage_error("%s is for a test of records; leave it out with --handshakes",
			    option->name);
	else if (option->id == OPT_NAME)
		options->peer_name = option->value;
	else if (option->id == OPT_IDLE)
		options->idle = parse_seconds(option, 0, MAX_SECONDS);
	else if (option->id == OPT_DURATION)
		params->duration_us = parse_seconds(option, 0.001, MAX_SECONDS);
	else if (option->id == OPT_RATE)
		params->rate = parse_rate(option->value);
	else if (options->listen && is_clients_choice(option->id))
		usage_error("%s is the client's choice; leave it out with --listen", option->name);
	else if (option->id == OPT_RECORDS)
		params->count = parse_number(option, 1, WIRE_MAX_NUMBER,
					     options->handshakes ? "handshakes" : "records");
	else if (option->id == OPT_SIZE)
		params->size = parse_number(option, WIRE_HEADER_LEN, WIRE_MAX_SIZE, "bytes");
	else if (option->id == OPT_BATCH)
		params->batch = parse_choice(option, batch_names);
	else if (option->id == OPT_DIRECTION)
		params->senders = senders[parse_choice(option, perf_direction_names)];
}

int run_perf(const struct arguments *args)
{
	bool listens = option_count(args, OPT_LISTEN);
	int64_t seconds = listens ? PERF_DEFAULT_MAX_SECONDS : PERF_DEFAULT_SECONDS;
	struct perf_options options = {
		.host = args->operands[0],
		.port = args->operands[1],
		.peer_name = args->operands[0],
		.params = { .size = PERF_DEFAULT_SIZE,
			    .rate = PERF_DEFAULT_RATE,
			    .batch = PERF_DEFAULT_BATCH,
			    .senders = senders[PERF_DEFAULT_DIRECTION],
			    .duration_us = seconds * USEC_PER_SEC },
		.idle = PERF_DEFAULT_IDLE_SECONDS * (int64_t)USEC_PER_SEC,
		.listen = listens,
		.handshakes = !listens && option_count(args, OPT_HANDSHAKES),
		.pack = option_count(args, OPT_PACK),
		.json = option_count(args, OPT_JSON),
	};

	if (listens)
		expect_address_and_port(args);
	else
		expect_host_and_port(args);
	for (const struct argument *option = args->options; option->id != OPT_COUNT; option++)
		apply_option(&options, option);
	if (options.pack && options.params.batch == BATCH_NONE)
		usage_error("--pack needs batches; give --batch mmsg or gso");
	if (listens && has_keypair(args) && !authenticates_clients(args) &&
	    !option_count(args, OPT_INSECURE))
		usage_error(
			"a perf server would send to anyone; give --ca, --fingerprint, --psk or --psk-file, or else --insecure");
	options.config = make_config(listens, args);
	if (options.pack && options.params.senders & CLIENT_SENDS)
		batch_require_packing();
	if (options.handshakes)
		return run_perf_handshakes(&options);
	return listens ? run_perf_server(&options) : run_perf_client(&options);
}
