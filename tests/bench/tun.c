// SPDX-License-Identifier: MIT
/*
 * A tunnel in user space: at each end a process between a TUN device and OpenSSL's DTLS 1.3.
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

#include "crypto.h"
#include "tun.h"

/* As in link.sh */
#define TUN_NAME "carry"
#define MAX_PACKET 1500
/* In one direction, before the other has its turn */
#define CALLS_A_TURN 64
/* What UDP takes in one call */
#define MAX_SEGMENTS 64
#define MAX_DATAGRAM (UINT16_MAX - 28)

static SSL *ssl;
static int tun, wire;
static struct batch outgoing, incoming;
static struct frame frame;

static void seal(const uint8_t *packet, size_t len)
{
	int result = SSL_write(ssl, packet, len);

	insist(result > 0, "SSL_write");
}

/* Returns 0 if nothing waits. */
static size_t unseal(uint8_t packet[MAX_PACKET])
{
	int len = SSL_read(ssl, packet, MAX_PACKET);

	insist(len > 0 || SSL_get_error(ssl, len) == SSL_ERROR_WANT_READ, "SSL_read");
	return len > 0 ? len : 0;
}

static void send_singly(void)
{
	uint8_t packet[MAX_PACKET];
	ssize_t len;

	for (int i = 0; i < CALLS_A_TURN && (len = read(tun, packet, sizeof(packet))) > 0; i++)
		seal(packet, len);
}

static void receive_singly(void)
{
	uint8_t packet[MAX_PACKET];
	size_t len;

	for (int i = 0; i < CALLS_A_TURN && (len = unseal(packet)); i++)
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

static int gather_record(BIO *bio, const char *record, int len)
{
	size_t segment = outgoing.segment, gathered = outgoing.left;

	(void)bio;
	if (gathered && ((size_t)len > segment || gathered % segment ||
			 gathered == MAX_SEGMENTS * segment || gathered + len > MAX_DATAGRAM))
		flush_records();
	if (!outgoing.left)
		outgoing.segment = len;
	memcpy(outgoing.data + outgoing.left, record, len);
	outgoing.left += len;
	return len;
}

static int scatter_record(BIO *bio, char *record, int room)
{
	uint8_t *data;
	int len;

	BIO_clear_retry_flags(bio);
	if (!incoming.left && !receive_batch(wire, &incoming)) {
		BIO_set_retry_read(bio);
		return -1;
	}
	len = next_datagram(wire, &incoming, &data);
	insist(len <= room, "fitting a record");
	memcpy(record, data, len);
	return len;
}

static void send_batches(void)
{
	for (int i = 0; i < CALLS_A_TURN; i++) {
		ssize_t len = read(tun, &frame, sizeof(frame.header) + sizeof(frame.data));

		if (len < 0)
			break;
		frame.len = len - sizeof(frame.header);
		split_frame(&frame, seal);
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
	     (i < CALLS_A_TURN * MAX_SEGMENTS || incoming.left) && (len = unseal(packet)); i++) {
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

static pid_t start_end(const char *namespace, SSL *end, bool batches)
{
	pid_t child = fork_into(namespace);
	struct pollfd fds[2];

	if (child)
		return child;
	ssl = end;
	wire = SSL_get_fd(ssl);
	open_tun(batches);
	if (batches) {
		set_option(wire, SOL_UDP, UDP_GRO, 1);
		use_own_bio(ssl, ssl, gather_record, scatter_record, NULL);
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
	SSL *client, *server;

	connect_openssl(&flow, &client, &server);
	ends[0] = start_end(SENDER_NAMESPACE, client, batches);
	ends[1] = start_end(RECEIVER_NAMESPACE, server, batches);
}
