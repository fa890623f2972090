// SPDX-License-Identifier: MIT
/* DTLS sockets. A handshake is not measured, so the keys go in directly. */
#include <sys/socket.h>

#include "../support/keys.h"
#include "bench.h"

static void connect_with(struct flow *flow, const struct suite *suite)
{
	connect_datagrams(flow, IPPROTO_DTLS);
	establish(flow->sender, suite, DTLS_ROLE_CLIENT, 0);
	establish(flow->receiver, suite, DTLS_ROLE_SERVER, 1);
}

static void open_kdtls(struct flow *flow)
{
	connect_with(flow, flow->variant ? find_suite(flow->variant) : suites);
}

static void open_joining(struct flow *flow)
{
	connect_with(flow, suites);
	set_option(flow->receiver, SOL_DTLS, DTLS_GRO, 1);
}

static void open_gso(struct flow *flow)
{
	open_kdtls(flow);
	set_option(flow->receiver, SOL_DTLS, DTLS_GRO, 1);
	set_option(flow->sender, SOL_DTLS, DTLS_SEGMENT, flow->size);
}

static void open_pack(struct flow *flow)
{
	open_gso(flow);
	set_option(flow->sender, SOL_DTLS, DTLS_PACK, 1);
}

static void open_bulk(struct flow *flow)
{
	socklen_t len = sizeof(int);
	int largest;

	open_joining(flow);
	must(getsockopt(flow->sender, SOL_DTLS, DTLS_MAX_PAYLOAD, &largest, &len),
	     "DTLS_MAX_PAYLOAD");
	set_option(flow->sender, SOL_DTLS, DTLS_SEGMENT, largest);
}

static void bulk_round(struct flow *flow)
{
	send_stream(flow, write_size(flow, MAX_BATCH));
	receive_stream(flow);
}

static void open_sendfile(struct flow *flow)
{
	open_joining(flow);
	make_file(flow);
}

static const struct bench_case cases[] = {
	{ "kdtls", CHOSEN_MESSAGES, open_kdtls, single_round },
	{ "kdtls-mmsg", CHOSEN_MESSAGES, open_kdtls, mmsg_round },
	{ "kdtls-gso", CHOSEN_MESSAGES, open_gso, batch_round },
	{ "kdtls-pack", CHOSEN_MESSAGES, open_pack, batch_round },
	{ "kdtls-echo", CHOSEN_MESSAGES, open_kdtls, echo_round },
	{ "kdtls-bulk", BULK_MESSAGES, open_bulk, bulk_round },
	{ "kdtls-sendfile", BULK_MESSAGES, open_sendfile, sendfile_round },
	{},
};

ADD_CASES(cases);
