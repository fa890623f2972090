// SPDX-License-Identifier: MIT
#include <err.h>
#include <unistd.h>

#include "loopback.h"
#include "relay.h"

/* Longer than a first timeout, so that a copy may come after its retransmission. */
#define DELAY_MS 300

static void close_mappings(struct relay *relay)
{
	for (int i = 1; i < relay->mapping_count; i++)
		close(relay->mappings[i].fd);
}

void relay_open(struct relay *relay)
{
	close_mappings(relay);
	if (relay->retired >= 0)
		close(relay->retired);
	*relay = (struct relay){ .retired = relay->fd, .fd = loopback_socket(0) };
}

void relay_close(struct relay *relay)
{
	close_mappings(relay);
	if (relay->fd >= 0)
		close(relay->fd);
	if (relay->retired >= 0)
		close(relay->retired);
	*relay = RELAY_CLOSED;
}

/* Returns the source's port, or 0 if nothing waits. */
static int receive(int fd, struct datagram *datagram)
{
	struct sockaddr_in source = {};
	socklen_t source_len = sizeof(source);

	datagram->len = recvfrom(fd, datagram->bytes, sizeof(datagram->bytes), 0,
				 (struct sockaddr *)&source, &source_len);
	return ntohs(source.sin_port);
}

static int map(struct relay *relay, int inner_port)
{
	for (int i = 0; i < relay->mapping_count; i++) {
		if (relay->mappings[i].inner_port == inner_port && !relay->mappings[i].expired)
			return i;
	}
	if (relay->mapping_count == RELAY_MAPPINGS)
		errx(1, "the NAT is out of mappings");
	relay->mappings[relay->mapping_count] = (struct mapping){ .fd = loopback_socket(0),
								  .inner_port = inner_port };
	return relay->mapping_count++;
}

static bool receive_as_nat(struct relay *relay, struct datagram *datagram)
{
	for (int i = 0; i < relay->mapping_count; i++) {
		int port = receive(relay->mappings[i].fd, datagram);
		bool from_outside = port == relay->ports[!relay->inner];

		if (!port || (i && !from_outside))
			continue;
		datagram->from = from_outside ? !relay->inner : relay->inner;
		datagram->path = from_outside ? i : map(relay, port);
		relay->mappings[i].received += from_outside;
		return true;
	}
	return false;
}

bool relay_receive(struct relay *relay, struct datagram *datagram)
{
	int port;

	if (relay->mapping_count)
		return receive_as_nat(relay, datagram);
	datagram->path = 0;
	do {
		port = receive(relay->fd, datagram);
		datagram->from = port == relay->ports[CLIENT] ? CLIENT : SERVER;
	} while (port && port != relay->ports[datagram->from]);
	return port;
}

static void transmit(int fd, const struct datagram *datagram, int port)
{
	struct sockaddr_in to = loopback_address(port);

	sendto(fd, datagram->bytes, datagram->len, 0, (struct sockaddr *)&to, sizeof(to));
}

static void deliver(struct relay *relay, const struct datagram *datagram)
{
	const struct mapping *mapping = &relay->mappings[datagram->path];

	if (!relay->mapping_count)
		transmit(relay->fd, datagram, relay->ports[!datagram->from]);
	else if (datagram->from == relay->inner)
		transmit(mapping->fd, datagram, relay->ports[!datagram->from]);
	else if (!mapping->expired)
		transmit(relay->fd, datagram, mapping->inner_port);
}

static void release(struct relay *relay, enum side from)
{
	if (relay->delayed[from].len)
		deliver(relay, &relay->delayed[from]);
	relay->delayed[from].len = 0;
}

void relay_forward(struct relay *relay, const struct datagram *datagram, enum verdict verdict)
{
	if (verdict == VERDICT_DROP)
		return;
	if (verdict != VERDICT_DELAY)
		deliver(relay, datagram);
	release(relay, datagram->from);
	if (verdict != VERDICT_PASS) {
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

void relay_become_nat(struct relay *relay, enum side inner)
{
	relay->inner = inner;
	relay->mappings[0] = (struct mapping){ .fd = relay->fd, .inner_port = relay->ports[inner] };
	relay->mapping_count = 1;
}

void relay_expire(struct relay *relay)
{
	for (int i = 0; i < relay->mapping_count; i++)
		relay->mappings[i].expired = true;
}

const struct mapping *relay_spoof_source(struct relay *relay, const struct datagram *datagram)
{
	struct mapping *stranger = &relay->mappings[map(relay, 0)];

	stranger->expired = true;
	transmit(stranger->fd, datagram, relay->ports[!relay->inner]);
	return stranger;
}
