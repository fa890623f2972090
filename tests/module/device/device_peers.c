// SPDX-License-Identifier: MIT
/* Adding and removing devices and peers, and the privileges that this needs. */
#include <net/if_arp.h>
#include <sched.h>

#include "support/packets.h"

static int hardware_type(void)
{
	return device_ioctl(DEVICE, SIOCGIFHWADDR, (struct ifreq){}).ifr_hwaddr.sa_family;
}

TEST(a_device_has_one_of_two_modes, ONCE)
{
	device_alone(DTLS_LINK_IP);
	RETURNS(hardware_type(), ARPHRD_NONE);
	device_alone(DTLS_LINK_ETHERNET);
	RETURNS(hardware_type(), ARPHRD_ETHER);
	enter_new_namespace();
	FAILS(try_create_link(DTLS_LINK_ETHERNET + 1), ERANGE);
}

TEST(carrier_lasts_until_the_last_peer_is_closed, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *first, *second;

	assert_false(has_carrier());
	first = attached_peer(device, THERE);
	second = attached_peer(device, "10.8.0.3");
	close(first->dtls);
	peer_expect_alert(first, WARNING, CLOSE_NOTIFY);
	assert_true(has_carrier());
	close(second->dtls);
	assert_false(has_carrier());
}

TEST(a_connection_that_ends_is_detached, EACH_VERSION)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *closing = attached_peer(device, THERE);
	struct peer *failing = attached_peer(device, THERE);
	struct peer *shut = attached_peer(device, THERE);

	peer_send_alert(closing, WARNING, CLOSE_NOTIFY);
	peer_send_alert(failing, FATAL, HANDSHAKE_FAILURE);
	OK(shutdown(shut->dtls, SHUT_WR));
	WAIT_UNTIL(!has_carrier());
	RETURNS(try_receive(closing->dtls, 0), 0);
	expect_failed(failing->dtls, ECONNRESET);
	FAILS(try_attach(device, shut->dtls, THERE, NO_TYPE), EPIPE);
}

TEST(a_detached_socket_is_an_ordinary_one, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *by_id = peer_established(), *by_socket = attached_peer(device, THERE);
	struct peer *with_the_device = attached_peer(device, THERE);
	struct peer_command command = { .index = device.index };

	command.id = attach(device, by_id->dtls, THERE, NO_TYPE);
	OK(try_command(KDTLS_DEVICE_CMD_PEER_DEL, command));
	FAILS(try_command(KDTLS_DEVICE_CMD_PEER_DEL, command), ENOENT);
	expect_quiet_and_working(by_id);
	assert_true(attach(device, by_id->dtls, THERE, NO_TYPE) > command.id);

	command = (struct peer_command){ .index = device.index, .fd = by_socket->dtls };
	OK(try_command(KDTLS_DEVICE_CMD_PEER_DEL, command));
	expect_quiet_and_working(by_socket);
	run("ip link delete " DEVICE);
	expect_quiet_and_working(with_the_device);
}

TEST(packets_that_came_before_attaching_are_delivered, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct buffer *opened = packet_between(THERE, HERE),
		      *encrypted = packet_between(THERE, HERE);
	struct peer *peer = peer_established();

	peer_send_packet(peer, opened);
	OK(try_receive(peer->dtls, MSG_PEEK));
	peer_send_packet(peer, encrypted);
	attach(device, peer->dtls, THERE, NO_TYPE);
	expect_delivered(device, opened);
	expect_delivered(device, encrypted);
	FAILS(try_receive(peer->dtls, MSG_DONTWAIT), EAGAIN);
}

TEST(bad_requests_attach_nothing, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP), loopback = { .index = 1 };
	struct peer *peer = peer_established(), *narrow = peer_connected(DTLS_ROLE_CLIENT);
	char *too_many = scratch(DTLS_LINK_MAX_ALLOWED * 16), *end = too_many;

	FAILS(try_attach(device, peer->dtls, NULL, NO_TYPE), EINVAL);
	FAILS(try_attach(device, peer->dtls, "10.0.0.0/33", NO_TYPE), EINVAL);
	FAILS(try_attach(device, peer->dtls, "10.0.0.2/24", NO_TYPE), EINVAL);
	FAILS(try_attach(device, peer->dtls, "fd08::1/127", NO_TYPE), EINVAL);
	FAILS(try_attach(device, peer->dtls, "02:00:00:00:00:01", NO_TYPE), EINVAL);
	for (int i = 0; i <= DTLS_LINK_MAX_ALLOWED; i++)
		end += sprintf(end, "%sfd00::%x", i ? " " : "", i);
	FAILS(try_attach(device, peer->dtls, too_many, NO_TYPE), E2BIG);
	FAILS(try_attach(loopback, peer->dtls, THERE, NO_TYPE), ENODEV);
	FAILS(try_attach(device, 0, THERE, NO_TYPE), EINVAL);
	FAILS(try_attach(device, -1, THERE, NO_TYPE), EBADF);
	FAILS(try_attach(device, peer->udp, THERE, NO_TYPE), EPROTOTYPE);
	FAILS(try_attach(device, loopback_listener(1), THERE, NO_TYPE), ENOTCONN);
	FAILS(try_attach(device, peer_keyed(DTLS_ROLE_CLIENT)->dtls, THERE, NO_TYPE), ENOTCONN);
	narrow->dtls_tx.record_limit = 1279;
	peer_establish(narrow);
	FAILS(try_attach(device, narrow->dtls, THERE, NO_TYPE), EMSGSIZE);
	assert_false(has_carrier());

	attach(device, peer->dtls, THERE, NO_TYPE);
	FAILS(try_attach(device, peer->dtls, THERE, NO_TYPE), EBUSY);
}

TEST(attaching_needs_privilege_in_both_namespaces, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = peer_established();
	pid_t child = start_child();

	if (!child) {
		switch_user(NOBODY);
		FAILS(try_attach(device, peer->dtls, THERE, NO_TYPE), EPERM);
		OK(unshare(CLONE_NEWUSER));
		device = device_alone(DTLS_LINK_IP);
		FAILS(try_attach(device, peer->dtls, THERE, NO_TYPE), EPERM);
		attached_peer(device, THERE);
		_exit(0);
	}
	expect_child_success(child);
	assert_false(is_attached(device, peer->dtls));
}

/* The socket is free for another device only when the first has gone. */
TEST(a_device_in_another_namespace_works_and_does_not_keep_that_alive, ONCE)
{
	struct peer *peer = peer_established();
	int namespace = enter_new_namespace();
	struct device device = device_here(DTLS_LINK_IP);

	attach(device, peer->dtls, THERE, NO_TYPE);
	expect_carried_to(device, peer, packet_between(HERE, THERE));
	expect_carried_from(device, peer, packet_between(THERE, HERE));
	close(device.tap);
	close(namespace);

	device = device_alone(DTLS_LINK_IP);
	WAIT_UNTIL(try_attach(device, peer->dtls, THERE, NO_TYPE) > 0);
}

TEST(malformed_requests_change_nothing, ONCE)
{
	struct device device = device_alone(DTLS_LINK_ETHERNET);
	int fd = peer_established()->dtls;
	struct peer_command odd = { .index = device.index, .fd = fd, .allowed = "10.8.0.2" };
	const int entries[][2] = {
		{ 0, 4 }, { AF_INET, 0 }, { AF_UNIX, 4 }, { AF_INET, 16 }, { AF_INET6, 4 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		odd.odd_family = entries[i][0];
		odd.odd_len = entries[i][1];
		FAILS(try_command(KDTLS_DEVICE_CMD_PEER_ADD, odd), EINVAL);
	}
	FAILS(try_attach(device, fd, "01:00:5e:00:00:01", NO_TYPE), EINVAL);
	FAILS(try_attach(device, fd, "02:00:00:00:00:01/24", NO_TYPE), EINVAL);
	FAILS(try_attach((struct device){}, fd, "10.8.0.2", NO_TYPE), EINVAL);
	assert_false(is_attached(device, fd));

	odd = (struct peer_command){ .index = device.index };
	FAILS(try_command(KDTLS_DEVICE_CMD_PEER_DEL, odd), EINVAL);
	odd.id = attach(device, fd, "10.8.0.2", NO_TYPE);
	odd.fd = fd;
	FAILS(try_command(KDTLS_DEVICE_CMD_PEER_DEL, odd), EINVAL);
	assert_true(is_attached(device, fd));
}

TEST(only_ethernet_mode_has_a_mac_address, ONCE)
{
	const char *add = "ip link add " DEVICE " address";

	enter_new_namespace();
	run("%s 01:00:00:00:00:01 type dtls 2>&1 | grep -q 'Not a valid'", add);
	run("%s 02:00:00:00:00:01 type dtls 2>&1 | grep -q 'has no address'", add);
	OK(try_create_link(DTLS_LINK_ETHERNET));
	run("ip link set " DEVICE " address 02:00:00:00:00:07");
	run("ip link show " DEVICE " | grep -q 02:00:00:00:00:07");
}
