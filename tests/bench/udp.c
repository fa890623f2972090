// SPDX-License-Identifier: MIT
/* Plain UDP: what the network stack alone costs, and what the tunnels of link.sh add. */
#include <netinet/in.h>
#include <netinet/udp.h>

#include "bench.h"

void use_udp_batches(struct flow *flow, size_t segment)
{
	set_option(flow->sender, SOL_UDP, UDP_SEGMENT, segment);
	set_option(flow->receiver, SOL_UDP, UDP_GRO, 1);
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

const struct bench_case udp_cases[] = {
	{ "udp", ROUND_MESSAGES, open_udp, single_round },
	{ "udp-gso", ROUND_MESSAGES, open_udp_gso, batch_round },
	{ "udp-echo", ROUND_MESSAGES, open_udp, echo_round },
	{ "esp", ROUND_MESSAGES, open_udp, single_round },
	{ "wireguard", ROUND_MESSAGES, connect_through_wireguard, single_round },
	{},
};
