// SPDX-License-Identifier: MIT
/* Plain UDP: what the network stack alone costs, and what the tunnels of tunnels.sh add. */
#include <netinet/in.h>
#include <netinet/udp.h>

#include "bench.h"

void use_udp_batches(struct flow *flow, size_t segment)
{
	set_option(flow->sender, SOL_UDP, UDP_SEGMENT, segment);
	set_option(flow->receiver, SOL_UDP, UDP_GRO, 1);
}

size_t records_per_datagram(size_t record_len)
{
	return PATH_PAYLOAD / record_len;
}

static void open_udp(struct flow *flow)
{
	connect_datagrams(flow, IPPROTO_UDP);
}

static void open_udp_gso(struct flow *flow)
{
	open_udp(flow);
	use_udp_batches(flow, flow->size);
}

/* As many messages in a datagram as there would be records */
static void open_udp_pack(struct flow *flow)
{
	open_udp(flow);
	use_udp_batches(flow, records_per_datagram(flow->size + RECORD_OVERHEAD) * flow->size);
}

static const struct bench_case cases[] = {
	{ "udp", CHOSEN_MESSAGES, open_udp, single_round },
	{ "udp-gso", CHOSEN_MESSAGES, open_udp_gso, batch_round },
	{ "udp-pack", CHOSEN_MESSAGES, open_udp_pack, packed_round },
	{ "udp-echo", CHOSEN_MESSAGES, open_udp, echo_round },
	{ "esp", CHOSEN_MESSAGES, open_udp, single_round },
	{ "wireguard", CHOSEN_MESSAGES, connect_through_tunnel, single_round },
	{},
};

ADD_CASES(cases);
