// SPDX-License-Identifier: MIT
/* Puts a library's connections on UDP sockets. */
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>

#include "library.h"

#define HANDSHAKE_STEPS 100
#define STEP_MS 100
#define QUIET_MS 5

const struct suite *suite_of(const struct flow *flow)
{
	return flow->variant ? find_suite(flow->variant) : suites;
}

static void put_on_socket(struct end *end, const void *datagram, size_t len)
{
	send_all(end->fd, datagram, len);
}

static ssize_t receive_with(int fd, void *datagram, size_t room, int flags)
{
	ssize_t len = recv(fd, datagram, room, flags);

	return len < 0 && errno == EAGAIN ? -1 : must(len, "recv");
}

static ssize_t get_at_once(struct end *end, void *datagram, size_t room)
{
	return receive_with(end->fd, datagram, room, MSG_DONTWAIT);
}

static ssize_t get_or_wait(struct end *end, void *datagram, size_t room)
{
	return receive_with(end->fd, datagram, room, 0);
}

void open_end(struct end *end, int fd, enum dtls_role role)
{
	*end = (struct end){ .fd = fd, .put = put_on_socket, .get = get_at_once };
	library_open(end, role);
}

static bool await_datagram(const struct end *one, const struct end *other, int timeout_ms)
{
	struct pollfd fds[] = { { one->fd, POLLIN, 0 }, { other ? other->fd : -1, POLLIN, 0 } };

	return must(poll(fds, 2, timeout_ms), "poll");
}

void check_steps(int steps)
{
	if (steps >= HANDSHAKE_STEPS)
		errx(1, "the handshake does not end");
}

void run_handshake(struct end *client, struct end *server)
{
	for (int step = 0; library_step(client) + library_step(server) < 2; step++) {
		check_steps(step);
		await_datagram(client, server, STEP_MS);
	}
}

void drain_ends(struct end *one, struct end *other)
{
	uint8_t data[MAX_MESSAGE];

	do {
		if (library_read(one, data, sizeof(data)) ||
		    (other && library_read(other, data, sizeof(data))))
			errx(1, "a message came that nobody sent");
	} while (await_datagram(one, other, QUIET_MS));
}

void connect_ends(struct flow *flow, struct end *client, struct end *server)
{
	const struct suite *suite = suite_of(flow);

	library_init(suite);
	connect_datagrams(flow, IPPROTO_UDP);
	open_end(client, flow->sender, DTLS_ROLE_CLIENT);
	open_end(server, flow->receiver, DTLS_ROLE_SERVER);
	run_handshake(client, server);
	drain_ends(client, server);
	if (library_suite(client) != suite->number)
		errx(1, "%s did not choose %s", library_name, suite->name);
	client->get = get_or_wait;
	server->get = get_or_wait;
}
