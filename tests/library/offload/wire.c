// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "wire.h"

const struct suite suites[] = {
	{ "AES-128-GCM", "PSK-AES128-GCM-SHA256", 0x00a8, DTLS_CIPHER_AES_128_GCM },
	{ "AES-256-GCM", "PSK-AES256-GCM-SHA384", 0x00a9, DTLS_CIPHER_AES_256_GCM },
	{ "CHACHA20-POLY1305", "PSK-CHACHA20-POLY1305", 0xccab, DTLS_CIPHER_CHACHA20_POLY1305 },
	{ "AES-128-CCM", "PSK-AES128-CCM", 0xc0a4, DTLS_CIPHER_AES_128_CCM },
	{ "AES-256-CCM", "PSK-AES256-CCM", 0xc0a5, DTLS_CIPHER_AES_256_CCM },
	{ "AES-128-CCM-8", "PSK-AES128-CCM8", 0xc0a8, DTLS_CIPHER_AES_128_CCM_8 },
	{ "AES-256-CCM-8", "PSK-AES256-CCM8", 0xc0a9, DTLS_CIPHER_AES_256_CCM_8 },
};

const size_t suite_count = sizeof(suites) / sizeof(suites[0]);
const struct suite cbc_suite = { "AES-128-CBC", "PSK-AES128-CBC-SHA256", 0x00ae, 0 };

void await(int fd)
{
	assert_int_equal(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, PATIENCE_MS), 1);
}

int udp_socket(int family)
{
	struct sockaddr_in v4 = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6 };
	int fd = socket(family ?: AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK, 0), size = 4 << 20;

	inet_pton(AF_INET6, family ? "::1" : "::ffff:127.0.0.1", &v6.sin6_addr);
	assert_false(family == AF_INET ? bind(fd, (void *)&v4, sizeof(v4)) :
					 bind(fd, (void *)&v6, sizeof(v6)));
	assert_false(setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)));
	return fd;
}

void connect_to(int fd, int other)
{
	struct sockaddr_storage address;
	socklen_t len = sizeof(address);

	assert_false(getsockname(other, (void *)&address, &len));
	assert_false(connect(fd, (void *)&address, len));
}

static int start(struct end *end, const struct library *library, bool is_server, int family,
		 const struct settings *settings)
{
	int other = udp_socket(family);

	*end = (struct end){ .library = library, .udp = udp_socket(family) };
	connect_to(end->udp, other);
	connect_to(other, end->udp);
	library->start(end, is_server, settings);
	return other;
}

void wire_open(struct wire *wire, const struct variant *variant, int family,
	       struct settings settings)
{
	settings.suite = settings.suite ?: suites;
	/* Nothing is lost, so nothing is to be repeated. */
	settings.retransmit_ms = settings.retransmit_ms ?: PATIENCE_MS - 1;
	wire->near = start(&wire->ours, variant->library, variant->is_server, family, &settings);
	wire->far = start(&wire->peer, variant->library, !variant->is_server, family, &settings);
}

static void carry(int from, int to)
{
	struct datagram datagram;
	ssize_t len;

	while ((len = recv(from, datagram.bytes, sizeof(datagram.bytes), 0)) >= 0) {
		datagram.len = len;
		give(to, &datagram);
	}
}

void wire_pump(struct wire *wire)
{
	struct pollfd fds[] = { { wire->near, POLLIN, 0 }, { wire->far, POLLIN, 0 } };

	poll(fds, 2, 10);
	carry(wire->near, wire->far);
	carry(wire->far, wire->near);
}

void wire_handshake(struct wire *wire)
{
	bool ours = false, peers = false;

	for (int i = 0; i < PATIENCE_MS / 10; i++) {
		ours = ours || wire->ours.library->handshake(&wire->ours);
		peers = peers || wire->peer.library->handshake(&wire->peer);
		if (ours && peers)
			return;
		wire_pump(wire);
	}
	fail_msg("the handshake does not end");
}

void wire_establish(struct wire *wire, const struct variant *variant, struct settings settings)
{
	static const int families[] = { AF_INET, AF_INET6, AF_UNSPEC };
	static unsigned int turn;

	wire_open(wire, variant, families[turn++ % 3], settings);
	wire_handshake(wire);
	exchange_by_library(wire);
}

void wire_close(struct wire *wire)
{
	wire->ours.library->free(&wire->ours);
	wire->peer.library->free(&wire->peer);
	close(wire->ours.udp);
	close(wire->peer.udp);
	close(wire->near);
	close(wire->far);
}

struct datagram take(int fd)
{
	struct datagram datagram;
	ssize_t len;

	await(fd);
	len = recv(fd, datagram.bytes, sizeof(datagram.bytes), 0);
	assert_true(len > 0);
	datagram.len = len;
	return datagram;
}

void give(int fd, const struct datagram *datagram)
{
	assert_int_equal(send(fd, datagram->bytes, datagram->len, 0), datagram->len);
}

uint64_t sequence_number(const struct datagram *datagram)
{
	uint64_t number = 0;

	for (int i = 5; i < 11; i++)
		number = number << 8 | datagram->bytes[i];
	return number;
}

struct datagram peer_record(struct wire *wire, int number)
{
	assert_true(wire->peer.library->write(&wire->peer, &number, sizeof(number)));
	return take(wire->far);
}

int library_number(struct end *end)
{
	ssize_t len;
	int number;

	/* GnuTLS gives up after each record that is not data. */
	for (int tries = 1; (len = end->library->read(end, &number, sizeof(number))) < 0; tries++) {
		if (tries % 8 == 0)
			await(end->udp);
	}
	assert_true(!len || len == sizeof(number));
	return len ? number : -1;
}

int socket_number(int fd)
{
	int number[2];
	ssize_t len;

	while ((len = recv(fd, number, sizeof(number), MSG_DONTWAIT)) < 0 && errno == EAGAIN)
		await(fd);
	assert_true(!len || len == sizeof(*number));
	return len ? *number : -1;
}

void exchange_by_library(struct wire *wire)
{
	struct datagram datagram = peer_record(wire, 1000);
	int number = 1001;

	give(wire->near, &datagram);
	assert_int_equal(library_number(&wire->ours), 1000);
	assert_true(wire->ours.library->write(&wire->ours, &number, sizeof(number)));
	do {
		datagram = take(wire->near);
		give(wire->far, &datagram);
	} while (poll(&(struct pollfd){ wire->near, POLLIN, 0 }, 1, 0));
	assert_int_equal(library_number(&wire->peer), number);
}

void exchange_by_socket(struct wire *wire, int fd)
{
	struct datagram datagram = peer_record(wire, 2000);
	int number = 2001;

	give(wire->near, &datagram);
	assert_int_equal(socket_number(fd), 2000);
	assert_int_equal(write(fd, &number, sizeof(number)), sizeof(number));
	do {
		datagram = take(wire->near);
		give(wire->far, &datagram);
	} while (datagram.bytes[0] != 23);
	assert_true(sequence_number(&datagram) > DTLS_ADOPT_SKIP);
	assert_int_equal(library_number(&wire->peer), number);
}

int offload(struct end *end)
{
	struct kdtls_error err;
	int fd = end->library->offload(end, &err);

	if (fd < 0)
		fail_msg("%s", err.text);
	return fd;
}
