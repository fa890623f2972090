// SPDX-License-Identifier: MIT
/* Who may hold a port, and for how long. */
#include "support/peer.h"

static int eager_socket(int protocol)
{
	int fd = OK(socket(family->domain, SOCK_DGRAM, protocol));

	set_int(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set_int(fd, SOL_SOCKET, SO_REUSEPORT, 1);
	return fd;
}

static void expect_taken(union address address)
{
	FAILS(try_bind(eager_socket(IPPROTO_DTLS), address), EADDRINUSE);
	FAILS(try_bind(eager_socket(IPPROTO_UDP), address), EADDRINUSE);
}

TEST(a_port_is_shared_only_if_its_holder_agrees, ONCE | EACH_FAMILY)
{
	int listener = dtls_socket(), udp = OK(socket(family->domain, SOCK_DGRAM, 0));

	set_int(udp, SOL_SOCKET, SO_REUSEADDR, 1);
	set_int(listener, SOL_SOCKET, SO_REUSEADDR, 1);
	OK(try_bind(listener, address_of(family->loopback, 0)));
	OK(listen(listener, 1));
	expect_taken(local_address(listener));
	expect_taken(wildcard_address(port_of(local_address(listener))));
	expect_taken(local_address(peer_established()->dtls));

	OK(try_bind(udp, address_of(family->loopback, 0)));
	FAILS(try_bind(eager_socket(IPPROTO_DTLS), local_address(udp)), EADDRINUSE);
}

TEST(so_reuseport_admits_no_other_user, ONCE | EACH_FAMILY)
{
	int listener = eager_socket(IPPROTO_DTLS);
	pid_t child;

	OK(try_bind(listener, address_of(family->loopback, 0)));
	OK(listen(listener, 1));
	child = start_child();
	if (!child) {
		switch_user(NOBODY);
		expect_taken(local_address(listener));
		expect_taken(wildcard_address(port_of(local_address(listener))));
		_exit(0);
	}
	expect_child_success(child);
}

TEST(accepted_sockets_outlive_a_listener_that_may_restart, ONCE | EACH_FAMILY)
{
	int listener = loopback_listener(2);
	union address address = local_address(listener);
	struct peer *old = peer_established_through(listener), *new;

	peer_calling(address);
	wait_for_event(listener, POLLIN);
	OK(close(listener));
	peer_calling(address);
	expect_quiet_and_working(old);

	listener = listener_at(address, 2);
	new = peer_established_through(listener);
	expect_quiet_and_working(old);
	expect_quiet_and_working(new);
	expect_taken(address);

	OK(close(old->dtls));
	OK(close(listener));
	expect_nothing_received(new);
	OK(close(new->dtls));
	udp_socket_at(address);
}

TEST(another_user_cannot_adopt_a_port, ONCE | EACH_FAMILY)
{
	int listener = loopback_listener(1);
	union address address = local_address(listener);
	struct peer *peer = peer_established_through(listener);
	pid_t child;

	OK(close(listener));
	child = start_child();
	if (!child) {
		switch_user(NOBODY);
		expect_taken(address);
		_exit(0);
	}
	expect_child_success(child);
	expect_quiet_and_working(peer);
}

TEST(an_adopted_port_cannot_take_over_a_live_connection, ONCE)
{
	int listener = loopback_listener(1), fd = dtls_socket();
	union address address = local_address(listener);
	struct peer *peer = peer_established_through(listener);

	OK(close(listener));
	OK(try_bind(fd, address));
	FAILS(try_connect(fd, local_address(peer->udp)), EADDRNOTAVAIL);
	expect_quiet_and_working(peer);
}

TEST(an_ordinary_user_has_everything_but_privileges, ONCE | EACH_FAMILY)
{
	pid_t child = start_child();

	if (!child) {
		struct peer *peer;

		switch_user(NOBODY);
		expect_quiet_and_working(peer_established_through(loopback_listener(1)));
		peer = peer_established();
		FAILS(try_bind(dtls_socket(), wildcard_address(443)), EACCES);
		FAILS(send_with(peer->dtls, "x", 1, INT_CONTROL(SOL_SOCKET, SO_MARK, 1)), EPERM);
		expect_quiet_and_working(peer);
		_exit(0);
	}
	expect_child_success(child);
}

TEST(binding_follows_the_rules_of_udp, ONCE | EACH_FAMILY)
{
	union address foreign = address_of(family->far, 0);
	int fd = dtls_socket();

	FAILS(bind(fd, &foreign.any, 4), EINVAL);
	FAILS(try_bind(fd, foreign), EADDRNOTAVAIL);
	FAILS(try_connect(dtls_socket(), address_of(family->far, 9)), ENETUNREACH);
	if (family->domain == AF_INET6)
		set_int(fd, SOL_IPV6, IPV6_FREEBIND, 1);
	else
		set_int(fd, SOL_IP, IP_FREEBIND, 1);
	OK(try_bind(fd, foreign));
	assert_int_not_equal(port_of(local_address(fd)), 0);
	FAILS(try_bind(fd, wildcard_address(0)), EINVAL);
}

TEST(listen_and_connect_pick_a_port_if_need_be, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_on(loopback_udp_socket(), DTLS_ROLE_CLIENT);
	int listener = dtls_socket(), fd = dtls_socket();

	OK(listen(listener, 1));
	expect_quiet_and_working(peer_established_through(listener));

	set_int(fd, SOL_IP, IP_BIND_ADDRESS_NO_PORT, 1);
	OK(try_bind(fd, address_of(family->loopback, 0)));
	RETURNS(port_of(local_address(fd)), 0);
	peer_connect(peer, fd);
	peer_establish(peer);
	expect_quiet_and_working(peer);
}

TEST(an_ipv6_only_listener_leaves_ipv4_to_another, ONCE)
{
	int only = OK(socket(AF_INET6, SOCK_DGRAM, IPPROTO_DTLS)), other;

	set_int(only, SOL_IPV6, IPV6_V6ONLY, 1);
	OK(try_bind(only, address_of("::", 0)));
	OK(listen(only, 1));
	other = listener_at(wildcard_address(port_of(local_address(only))), 1);
	expect_quiet_and_working(peer_established_through(other));
	RETURNS(events_of(only), 0);
}
