// SPDX-License-Identifier: MIT
/*
 * A tunnel in user space: at each end a process between a TUN device and a library's DTLS 1.3.
 * It takes either one packet a call, or batches on both sides.
 */
#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/if_tun.h>

#include "bench.h"
#include "peers/library.h"
#include "tun.h"

/* This must match link.sh. */
#define TUN_NAME "carry1"
#define MAX_PACKET 1500
/* The most calls in one direction before the other direction is served */
#define CALLS_A_TURN 64
/* The most that UDP accepts in one call */
#define MAX_SEGMENTS 64

static struct end *own_end;
static int tun, wire;
static struct batch outgoing, incoming;
static struct frame frame;

static void encrypt_packet(const uint8_t *packet, size_t len)
{
	library_write(own_end, packet, len);
}

/* Returns 0 if nothing waits. */
static size_t decrypt_packet(uint8_t packet[MAX_PACKET])
{
	return library_read(own_end, packet, MAX_PACKET);
}

static void send_singly(void)
{
	uint8_t packet[MAX_PACKET];
	ssize_t len;

	for (int i = 0; i < CALLS_A_TURN && (len = read(tun, packet, sizeof(packet))) > 0; i++)
		encrypt_packet(packet, len);
}

static void receive_singly(void)
{
	uint8_t packet[MAX_PACKET];
	size_t len;

	for (int i = 0; i < CALLS_A_TURN && (len = decrypt_packet(packet)); i++)
		must(write(tun, packet, len), "writing to the TUN device");
}

static void flush_records(void)
{
	static size_t segment;

	if (!outgoing.left)
		return;
	if (segment != outgoing.segment)
		set_option(wire, SOL_UDP, UDP_SEGMENT, outgoing.segment);
	segment = outgoing.segment;
	send_all(wire, outgoing.data, outgoing.left);
	outgoing.left = 0;
}

static void gather_record(struct end *end, const void *record, size_t len)
{
	size_t segment = outgoing.segment, gathered = outgoing.left;

	(void)end;
	if (gathered && (len > segment || gathered % segment ||
			 gathered == MAX_SEGMENTS * segment || gathered + len > MAX_DATAGRAM))
		flush_records();
	if (!outgoing.left)
		outgoing.segment = len;
	memcpy(outgoing.data + outgoing.left, record, len);
	outgoing.left += len;
}

static ssize_t scatter_record(struct end *end, void *record, size_t room)
{
	uint8_t *data;
	size_t len;

	if (!incoming.left && !receive_batch(end->fd, &incoming))
		return -1;
	len = next_datagram(end->fd, &incoming, &data);
	return hand_over(record, room, data, len);
}

static void send_batches(void)
{
	for (int i = 0; i < CALLS_A_TURN; i++) {
		ssize_t len = read(tun, &frame, sizeof(frame.header) + sizeof(frame.data));

		if (len < 0)
			break;
		frame.len = len - sizeof(frame.header);
		split_frame(&frame, encrypt_packet);
	}
	flush_records();
}

static void flush_frame(void)
{
	if (!frame.len)
		return;
	finish_frame(&frame);
	must(write(tun, &frame, sizeof(frame.header) + frame.len), "writing a frame");
	frame.len = 0;
}

static void receive_batches(void)
{
	uint8_t packet[MAX_PACKET];
	size_t len;

	frame.len = 0;
	for (int i = 0;
	     (i < CALLS_A_TURN * MAX_SEGMENTS || incoming.left) && (len = decrypt_packet(packet));
	     i++) {
		while (!join_frame(&frame, packet, len))
			flush_frame();
	}
	flush_frame();
}

static void open_tun(bool batches)
{
	struct ifreq request = { .ifr_name = TUN_NAME };

	request.ifr_flags = IFF_TUN | IFF_NO_PI | (batches ? IFF_VNET_HDR : 0);
	tun = must(open("/dev/net/tun", O_RDWR | O_NONBLOCK), "/dev/net/tun");
	must(ioctl(tun, TUNSETIFF, &request), "TUNSETIFF");
	must(ioctl(tun, TUNSETOFFLOAD, batches ? TUN_F_CSUM | TUN_F_TSO4 : 0), "TUNSETOFFLOAD");
}

static pid_t start_end(const char *namespace, struct end *end, bool batches)
{
	pid_t child = fork_into(namespace);
	struct pollfd fds[2];

	if (child)
		return child;
	own_end = end;
	wire = end->fd;
	must(fcntl(wire, F_SETFL, O_NONBLOCK), "O_NONBLOCK");
	open_tun(batches);
	if (batches) {
		set_option(wire, SOL_UDP, UDP_GRO, 1);
		end->put = gather_record;
		end->get = scatter_record;
	}
	fds[0] = (struct pollfd){ tun, POLLIN, 0 };
	fds[1] = (struct pollfd){ wire, POLLIN, 0 };
	for (;;) {
		must(poll(fds, 2, -1), "poll");
		if (fds[0].revents)
			batches ? send_batches() : send_singly();
		if (fds[1].revents)
			batches ? receive_batches() : receive_singly();
	}
}

void start_tun_tunnel(bool batches, pid_t ends[2])
{
	struct flow flow = {};
	struct end client, server;

	connect_ends(&flow, &client, &server);
	ends[0] = start_end(SENDER_NAMESPACE, &client, batches);
	ends[1] = start_end(RECEIVER_NAMESPACE, &server, batches);
}
