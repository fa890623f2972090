// SPDX-License-Identifier: MIT
/* UDP packets through the tunnels and proxies of tunnels.sh, mostly one at a time. */
#include "bench.h"

/* Each message arrives before the next is sent. */
static void sparse_round(struct flow *flow)
{
	const uint8_t *messages = next_messages(flow);
	uint8_t data[MAX_MESSAGE];

	for (int i = 0; i < flow->count; i++) {
		send_all(flow->sender, messages + i * flow->size, flow->size);
		check_message(flow, data, must(recv(flow->receiver, data, flow->size, 0), "recv"));
	}
}

/**
 * struct peers - the sockets of each peer and of the server
 * @count: of peers
 * @ends: only the sender and the receiver of each are used
 */
struct peers {
	int count;
	struct flow ends[MAX_PEERS];
};

static void open_peers(struct flow *flow)
{
	static struct peers peers;

	peers.count = count_peers(flow->name);
	for (int peer = 0; peer < peers.count; peer++) {
		peers.ends[peer].name = flow->name;
		connect_peer(&peers.ends[peer], peer);
	}
	flow->state = &peers;
}

/* The peers take turns. Each request is answered before the next is sent. */
static void roundtrip_round(struct flow *flow)
{
	const uint8_t *messages = next_messages(flow);
	const struct peers *peers = flow->state;

	for (int i = 0; i < flow->count; i++) {
		const struct flow *ends = &peers->ends[flow->received % peers->count];

		echo_message(flow, ends->sender, ends->receiver, messages + i * flow->size);
	}
}

static const struct bench_case cases[] = {
	{ "sparse-esp", CHOSEN_MESSAGES, connect_through_tunnel, sparse_round },
	{ "sparse-wireguard", CHOSEN_MESSAGES, connect_through_tunnel, sparse_round },
	{ "sparse-ovpn", CHOSEN_MESSAGES, connect_through_tunnel, sparse_round },
	{ "sparse-kdtls", CHOSEN_MESSAGES, connect_through_tunnel, sparse_round },
	{ "roundtrip-esp", CHOSEN_MESSAGES, open_peers, roundtrip_round },
	{ "roundtrip-wireguard", CHOSEN_MESSAGES, open_peers, roundtrip_round },
	{ "roundtrip-ovpn", CHOSEN_MESSAGES, open_peers, roundtrip_round },
	{ "roundtrip-kdtls", CHOSEN_MESSAGES, open_peers, roundtrip_round },
	{ "proxy-socat", CHOSEN_MESSAGES, connect_through_proxy, single_round },
	{ "proxy-kdtls", CHOSEN_MESSAGES, connect_through_proxy, single_round },
	{ "proxy-sparse-socat", CHOSEN_MESSAGES, connect_through_proxy, sparse_round },
	{ "proxy-sparse-kdtls", CHOSEN_MESSAGES, connect_through_proxy, sparse_round },
	{},
};

ADD_CASES(cases);
