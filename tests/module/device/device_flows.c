// SPDX-License-Identifier: MIT
/* Several inner flows to one peer, on a slow link. */
#include "support/packets.h"

#include <linux/in6.h>

#define BULK_LEN 1200
#define BULK_PACKETS 600

static struct buffer *packet_of_flow(unsigned int flow, size_t len)
{
	char to[INET_ADDRSTRLEN];

	snprintf(to, sizeof(to), "10.8.1.%u", flow % 256);
	return udp_packet((struct ip_fields){ .from = HERE, .to = to }, len);
}

/* Sends seven flows into cake. @classes is a condition of test(1) on how many it then sees. */
static void expect_cake_classes(bool flow_hash, const char *classes)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = attached_peer(device, EVERYTHING);

	set_int(peer->dtls, SOL_DTLS, DTLS_FLOW_HASH, flow_hash);
	run("tc qdisc add dev lo root handle 1: tbf rate 80bit burst 2k limit 4m");
	run("tc qdisc add dev lo parent 1:1 cake");
	/* This uses up the burst, and the next is held outside cake. */
	expect_carried_to(device, peer, packet_of_flow(0, 1900));
	for (int flow = 1; flow <= 7; flow++)
		send_into(device, packet_of_flow(flow, 100));
	EXPECT_PEER_STAT(device, peer->dtls, TX_PACKETS, 8);
	run("test $(tc class show dev lo | grep -c cake) %s", classes);
	run("tc qdisc delete dev lo root");
}

TEST(a_fair_qdisc_tells_the_inner_flows_apart, ONCE | EACH_FAMILY)
{
	expect_cake_classes(true, "-ge 4");
}

TEST(but_not_by_default, ONCE)
{
	expect_cake_classes(false, "-eq 1");
}

TEST(a_batch_is_of_one_flow, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = attached_peer(device, EVERYTHING);
	u64 batches;

	set_int(peer->dtls, SOL_DTLS, DTLS_FLOW_HASH, 1);
	/* The packets wait together for a new key. */
	set_limits(peer->dtls, 4096, 0);
	set_int(peer->udp, SOL_SOCKET, SO_RCVBUFFORCE, 1 << 20);
	while (send(peer->dtls, pattern, 1000, MSG_DONTWAIT) > 0)
		;
	batches = counter(peer->dtls, DTLS_STAT_TX_BATCHES);
	for (int flow = 0; flow < 8; flow++)
		send_into(device, packet_of_flow(flow, 100));
	for (;;) {
		struct record record = peer_receive(peer);

		if (record.type != DATA) {
			peer_accept_key_update(peer, record);
			break;
		}
	}
	EXPECT_PEER_STAT(device, peer->dtls, TX_PACKETS, 8);
	/* Two flows may have one hash. */
	WAIT_UNTIL(counter(peer->dtls, DTLS_STAT_TX_BATCHES) >= batches + 6);
}

/* The link is a FIFO that takes about 100 of the bulk packets in a second. */
static struct peer *flooded_peer(struct device device)
{
	struct peer *peer = attached_peer(device, EVERYTHING);
	struct buffer *bulk = packet_of_flow(0, BULK_LEN);

	run("tc qdisc add dev lo root tbf rate 1mbit burst 2k limit 4m");
	set_int(device.tap, SOL_SOCKET, SO_SNDBUFFORCE, 64 << 20);
	set_int(peer->udp, SOL_SOCKET, SO_RCVBUFFORCE, 8 << 20);
	for (int i = 0; i < BULK_PACKETS; i++)
		send_into(device, bulk);
	return peer;
}

TEST(a_sparse_flow_passes_a_bulk_one, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = flooded_peer(device);
	int ahead = 0;

	/* One of them may share the bulk flow's hash. */
	send_into(device, packet_of_flow(1, 100));
	send_into(device, packet_of_flow(2, 100));
	while (recv(peer->udp, NULL, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC) > BULK_LEN)
		peer_receive(peer);
	while (peer_receive(peer).len == BULK_LEN)
		ahead++;
	assert_in_range(ahead, 0, 15);
}

TEST(a_slow_link_gets_no_long_queue, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = flooded_peer(device);
	u64 sent = peer_stat(device, peer->dtls, KDTLS_DEVICE_A_PEER_TX_PACKETS);

	assert_in_range(queued_bytes(peer->dtls, SIOCOUTQ), 0, 20 * BULK_LEN);
	WAIT_UNTIL(!queued_bytes(device.tap, SIOCOUTQ));
	assert_in_range(peer_stat(device, peer->dtls, KDTLS_DEVICE_A_PEER_TX_PACKETS) - sent, 0,
			60);
}

TEST(the_flow_label_does_not_show_the_inner_flow, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer;
	u32 labels[8];

	family = &families[1];
	peer = attached_peer(device, EVERYTHING);
	set_int(peer->dtls, SOL_DTLS, DTLS_FLOW_HASH, 1);
	set_int(peer->udp, SOL_IPV6, IPV6_FLOWINFO, 1);
	for (size_t flow = 0; flow < ARRAY_SIZE(labels); flow++) {
		send_into(device, packet_of_flow(flow, 100));
		memcpy(&labels[flow],
		       find_control(receive_message(peer->udp, 2000, 0), SOL_IPV6, IPV6_FLOWINFO),
		       sizeof(*labels));
		RETURNS(labels[flow], labels[0]);
	}
}
