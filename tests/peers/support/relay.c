// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "loopback.h"
#include "relay.h"

/* Longer than a first timeout, so that a copy may come after its retransmission. */
#define DELAY_MS 300

void relay_open(struct relay *relay)
{
	if (relay->retired >= 0)
		close(relay->retired);
	*relay = (struct relay){ .retired = relay->fd, .fd = loopback_socket(0) };
}

void relay_close(struct relay *relay)
{
	if (relay->fd >= 0)
		close(relay->fd);
	if (relay->retired >= 0)
		close(relay->retired);
	*relay = RELAY_CLOSED;
}

bool relay_receive(struct relay *relay, struct datagram *datagram)
{
	for (;;) {
		struct sockaddr_in source = {};
		socklen_t source_len = sizeof(source);
		ssize_t len = recvfrom(relay->fd, datagram->bytes, sizeof(datagram->bytes), 0,
				       (struct sockaddr *)&source, &source_len);

		if (len < 0)
			return false;
		datagram->len = len;
		datagram->from = ntohs(source.sin_port) == relay->ports[CLIENT] ? CLIENT : SERVER;
		if (ntohs(source.sin_port) == relay->ports[datagram->from])
			return true;
	}
}

static void deliver(struct relay *relay, const struct datagram *datagram)
{
	struct sockaddr_in to = loopback_address(relay->ports[!datagram->from]);

	sendto(relay->fd, datagram->bytes, datagram->len, 0, (struct sockaddr *)&to, sizeof(to));
}

static void release(struct relay *relay, enum side from)
{
	if (relay->delayed[from].len)
		deliver(relay, &relay->delayed[from]);
	relay->delayed[from].len = 0;
}

void relay_forward(struct relay *relay, const struct datagram *datagram, enum fate fate)
{
	if (fate == FATE_DROP)
		return;
	if (fate != FATE_DELAY)
		deliver(relay, datagram);
	release(relay, datagram->from);
	if (fate != FATE_PASS) {
		relay->delayed[datagram->from] = *datagram;
		relay->delayed_until[datagram->from] = now_ms() + DELAY_MS;
	}
}

void relay_tick(struct relay *relay)
{
	for (enum side from = CLIENT; from <= SERVER; from++) {
		if (relay->delayed[from].len && now_ms() >= relay->delayed_until[from])
			release(relay, from);
	}
}
