// SPDX-License-Identifier: MIT
/* Lone packets, which a device encrypts and decrypts without its workers, and those workers. */
#include <sched.h>

#include "support/cids.h"
#include "support/packets.h"

#define ROUNDS 50
/* Too long for the direct path */
#define LONG_LEN 3000

static struct buffer *packet_of(const char *from, const char *to, u16 id, size_t len)
{
	return udp_packet((struct ip_fields){ .from = from, .to = to, .id = id }, len);
}

/* The first packets go through the workers, which then make way for the direct path. */
static struct peer *warm_peer(struct device device)
{
	struct peer *peer = peer_with_cids_through(loopback_listener(1), 0);

	attach(device, peer->dtls, THERE, NO_TYPE);
	for (int i = 0; i < 3; i++) {
		expect_carried_to(device, peer, packet_between(HERE, THERE));
		expect_carried_from(device, peer, packet_between(THERE, HERE));
		usleep(10000);
	}
	return peer;
}

TEST(a_lone_packet_wakes_no_worker, EACH_SUITE)
{
	struct buffer *out = packet_between(HERE, THERE), *in = packet_between(THERE, HERE);
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = warm_peer(device);
	int tracefs = mount_privately("tracefs");

	if (strncmp(info_of(peer->dtls).driver, "kdtls", 5))
		SKIP("the crypto API serves this cipher, and needs a worker");
	if (tracefs < 0)
		SKIP("this kernel has no tracing");
	close(OK(openat(tracefs, "trace", O_WRONLY | O_TRUNC)));
	write_file(tracefs, "set_event", "workqueue:workqueue_execute_start");
	for (int i = 0; i < ROUNDS; i++) {
		expect_carried_to(device, peer, out);
		expect_carried_from(device, peer, in);
	}
	write_file(tracefs, "events/enable", "0");
	/* Workers would run twice in each round. One does look at the route every second. */
	run("test $(grep -c kdtls_ /proc/%d/fd/%d/trace) -lt %d", getpid(), tracefs, ROUNDS / 2);
}

TEST(a_lone_packet_does_not_pass_one_that_waits, EACH_VERSION)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = warm_peer(device);
	struct buffer *out[] = { packet_of(HERE, THERE, 0, 100),
				 packet_of(HERE, THERE, 1, LONG_LEN),
				 packet_of(HERE, THERE, 2, 100) };
	struct buffer *in[] = { packet_of(THERE, HERE, 0, 100), packet_of(THERE, HERE, 1, LONG_LEN),
				packet_of(THERE, HERE, 2, 100) };

	for (int round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(out); i++)
			send_into(device, out[i]);
		for (size_t i = 0; i < ARRAY_SIZE(out); i++)
			peer_expect_packet(peer, out[i]);
		for (size_t i = 0; i < ARRAY_SIZE(in); i++)
			peer_send_packet(peer, in[i]);
		for (size_t i = 0; i < ARRAY_SIZE(in); i++)
			expect_delivered(device, in[i]);
	}
}

/* The peer fails the test if a number comes twice. */
TEST(the_device_and_the_application_share_the_sequence_numbers, ONCE)
{
	struct buffer *packet = packet_between(HERE, THERE);
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = warm_peer(device);
	pid_t child;

	set_int(peer->udp, SOL_SOCKET, SO_RCVBUFFORCE, 8 << 20);
	child = start_child();
	use_cpu(!child);
	for (int i = 0; i < ROUNDS; i++) {
		if (child) {
			send_into(device, packet);
		} else {
			send_text(peer->dtls, "the daemon's");
			usleep(500);
		}
	}
	if (!child)
		_exit(0);
	expect_child_success(child);
	for (int i = 0; i < 2 * ROUNDS; i++)
		RETURNS(peer_receive(peer).type, DATA);
}

TEST(a_lone_forgery_or_replay_counts_once, EACH_VERSION)
{
	struct buffer *packet = packet_between(THERE, HERE), *datagram;
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = warm_peer(device);

	/* Without resynchronisation, whose attempts count too */
	set_limits(peer->dtls, 0, 15);
	peer_queue(peer, record_of(DATA, 0, packet->bytes, packet->len));
	datagram = peer_hold(peer);
	datagram->bytes[datagram->len - 1] ^= 1;
	peer_send_datagram(peer, datagram);
	expect_counter(peer->dtls, DTLS_STAT_RX_FORGERIES, 1);
	usleep(10000);

	datagram->bytes[datagram->len - 1] ^= 1;
	peer_send_datagram(peer, datagram);
	expect_delivered(device, packet);
	peer_send_datagram(peer, datagram);
	expect_counter(peer->dtls, DTLS_STAT_RX_REPLAYS, 1);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_FORGERIES), 1);
	FAILS(try_receive(device.tap, MSG_DONTWAIT), EAGAIN);
}

TEST(lone_packets_bring_about_a_new_key, ONCE)
{
	struct buffer *packet = packet_between(HERE, THERE);
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = warm_peer(device);
	struct record record;

	set_limits(peer->dtls, 4096, 0);
	do {
		send_into(device, packet);
		record = peer_receive(peer);
	} while (record.type == DATA);
	peer_check_key_update(peer, record, false);
}

TEST(packets_before_a_close_notify_are_delivered, ONCE)
{
	struct buffer *packet = packet_between(THERE, HERE);
	struct device device = device_alone(DTLS_LINK_IP);

	for (int i = 0; i < 10; i++) {
		struct peer *peer = attached_peer(device, THERE);

		peer_queue(peer, record_of(DATA, 0, packet->bytes, packet->len));
		peer_send_alert(peer, 1, 0);
		expect_delivered(device, packet);
	}
}

TEST(the_peers_workers_take_the_cpus_in_turn, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	int cpus = sysconf(_SC_NPROCESSORS_ONLN);
	cpu_set_t used;

	CPU_ZERO(&used);
	for (int i = 0; i < cpus; i++) {
		struct peer *peer = attached_peer(device, THERE);

		expect_carried_to(device, peer, packet_of(HERE, THERE, 0, LONG_LEN));
		/* Loopback delivers a packet on the CPU that sends it. */
		CPU_SET(get_int(peer->udp, SOL_SOCKET, SO_INCOMING_CPU), &used);
	}
	RETURNS(CPU_COUNT(&used), cpus);
}
