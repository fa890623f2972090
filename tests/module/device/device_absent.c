// SPDX-License-Identifier: MIT
/* What the sender of a packet for an absent peer learns. */
#include "support/packets.h"

static void expect_unreachable(const struct family *inner, const char *to)
{
	int fd = inner_socket(inner->domain, to);

	set_int(fd, inner->ip->level, inner->ip->recverr, 1);
	send_text(fd, "anybody there?");
	wait_for_event(fd, POLLERR);
	RETURNS(get_int(fd, SOL_SOCKET, SO_ERROR), EHOSTUNREACH);
}

static void expect_both_unreachable(void)
{
	expect_unreachable(&families[0], THERE);
	expect_unreachable(&families[1], THERE6);
}

TEST(an_unknown_or_reserved_address_is_unreachable, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);

	attached_peer(device, "10.8.0.3");
	give_addresses();
	expect_both_unreachable();
	attached_peer(device, EVERYTHING);
	reserve(device, THERE " " THERE6);
	expect_both_unreachable();
}

TEST(so_is_any_address_without_carrier, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer;

	give_addresses();
	expect_both_unreachable();
	peer = attached_peer(device, THERE);
	expect_carried_to(device, peer, packet_between(HERE, THERE));
	close(peer->dtls);
	wait_for_no_carrier();
	expect_both_unreachable();

	run("ip link set " DEVICE " down && ip address flush " DEVICE " && ip link set " DEVICE
	    " up");
	give_addresses();
	expect_both_unreachable();
}

TEST(tcp_outlasts_a_reconnection, ONCE | EACH_FAMILY)
{
	union address address = address_of(family->domain == AF_INET ? THERE : THERE6, 9);
	struct pair first = loopback_pair(), second = loopback_pair();
	struct device far = device_alone(DTLS_LINK_IP), near;
	int listener = OK(socket(family->domain, SOCK_STREAM | SOCK_CLOEXEC, 0)), client, server;

	run("ip address add " THERE "/24 dev " DEVICE ";"
	    "ip address add " THERE6 "/64 dev " DEVICE " nodad");
	attach(far, first.server, EVERYTHING, NO_TYPE);
	attach(far, second.server, EVERYTHING, NO_TYPE);
	OK(try_bind(listener, address));
	OK(listen(listener, 1));

	near = device_alone(DTLS_LINK_IP);
	give_addresses();
	attach(near, second.client, EVERYTHING, NO_TYPE);
	client = OK(socket(family->domain, SOCK_STREAM | SOCK_CLOEXEC, 0));
	connect_to(client, address);
	server = OK(accept(listener, NULL, NULL));
	close(second.client);
	wait_for_no_carrier();

	send_text(client, "sent meanwhile");
	/* This reads and clears the soft error. */
	WAIT_UNTIL(get_int(client, SOL_SOCKET, SO_ERROR) == EHOSTUNREACH);
	attach(near, first.client, EVERYTHING, NO_TYPE);
	expect_text(server, "sent meanwhile");
}
