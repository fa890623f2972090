// SPDX-License-Identifier: MIT
/* No protection: what the network stack alone costs. */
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

const struct bench_case udp_case = { "udp", false, open_udp, single_round };
const struct bench_case udp_gso_case = { "udp-gso", false, open_udp_gso, batch_round };
