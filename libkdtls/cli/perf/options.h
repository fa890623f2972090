/* SPDX-License-Identifier: MIT */
/* The command line of kdtls perf, and the roles that it chooses between. */
#ifndef KDTLS_PERF_OPTIONS_H
#define KDTLS_PERF_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include <kdtls.h>

#include "perf/wire.h"

#define PERF_DEFAULT_SECONDS 10
#define PERF_DEFAULT_MAX_SECONDS 3600
#define PERF_DEFAULT_IDLE_SECONDS 10
#define PERF_DEFAULT_RATE 0
#define PERF_DEFAULT_SIZE 1200
#define PERF_DEFAULT_BATCH BATCH_GSO
#define PERF_DEFAULT_DIRECTION DIRECTION_SEND

/* The values of --direction */
enum perf_direction {
	DIRECTION_SEND,
	DIRECTION_RECEIVE,
	DIRECTION_BOTH
};

extern const char *const perf_direction_names[DIRECTION_BOTH + 1];

/**
 * struct perf_options - the options of either role
 * @host: the server's name, or with @listen the local address
 * @port: the server's port
 * @peer_name: what the server's certificate must name
 * @config: for handshakes
 * @params: the test to request, or with @listen the most that a client may request
 * @idle: how long the peer may be silent, in microseconds, or 0 for no limit
 * @listen: this end is the server
 * @handshakes: --handshakes was given
 * @pack: --pack was given
 * @json: --json was given
 */
struct perf_options {
	const char *host;
	const char *port;
	const char *peer_name;
	struct kdtls_config *config;
	struct test_params params;
	int64_t idle;
	bool listen;
	bool handshakes;
	bool pack;
	bool json;
};

/* Each returns the exit status. */
int run_perf_client(const struct perf_options *options);
int run_perf_handshakes(const struct perf_options *options);
int run_perf_server(const struct perf_options *options);

#endif /* KDTLS_PERF_OPTIONS_H */
