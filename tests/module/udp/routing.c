// SPDX-License-Identifier: MIT
/* Marks and devices steer every record, also those that the kernel makes. */
#include <net/if.h>

#include "support/migration.h"

#define MARK 7

static void exchange_every_kind_of_record(struct peer *peer)
{
	expect_quiet_and_working(peer);
	RETURNS(send_segments(peer->dtls, 0, 300, 100), 300);
	peer_expect_segments(peer, 0, 300, 100);
	peer_update_key(peer, true);
	peer_accept_key_update(peer, peer_expect_key_update(peer, false));
	OK(close(peer->dtls));
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
}

static int socket_with(int option, int value)
{
	int fd = dtls_socket();

	set_int(fd, SOL_SOCKET, option, value);
	return fd;
}

/* Only sockets with this option reach the far end: one that accepts, and one that connects. */
static void expect_option_to_steer(struct path path, int option, int value)
{
	int listener = socket_with(option, value);
	struct peer *peer;

	OK(listen(listener, 1));
	peer = peer_calling_across(path, listener);
	peer_accept(peer, listener);
	RETURNS(get_int(peer->dtls, SOL_SOCKET, option), value);
	peer_establish(peer);
	exchange_every_kind_of_record(peer);

	peer = peer_on(far_udp_socket(path), DTLS_ROLE_CLIENT);
	peer_connect(peer, socket_with(option, value));
	peer_establish(peer);
	exchange_every_kind_of_record(peer);
}

TEST(a_mark_chooses_the_route, ONCE | EACH_FAMILY)
{
	struct path path = build_path();
	struct peer *peer = peer_across(path);

	expect_nothing_sent(peer);
	run("%s -batch - <<END\n"
	    "route delete default\n"
	    "route add default via %s table %d\n"
	    "rule add fwmark %d table %d\n"
	    "END\n",
	    family->ip->command, family->ip->router, MARK, MARK, MARK);
	FAILS(try_send(peer->dtls, 0), ENETUNREACH);
	RETURNS(send_with(peer->dtls, "marked", 6, INT_CONTROL(SOL_SOCKET, SO_MARK, MARK)), 6);
	peer_expect_text(peer, "marked");
	FAILS(try_send(peer->dtls, 0), ENETUNREACH);
	set_int(peer->dtls, SOL_SOCKET, SO_MARK, MARK);
	expect_nothing_sent(peer);
	FAILS(send_with(peer->dtls, "x", 1, INT_CONTROL(SOL_SOCKET, SO_MARK, 1)), ENETUNREACH);

	expect_option_to_steer(path, SO_MARK, MARK);
}

TEST(a_bound_device_wins_over_a_better_route, ONCE | EACH_FAMILY)
{
	struct path path = build_path();

	run("ip -batch - <<END\n"
	    "link add decoy up type dummy\n"
	    "route add 198.51.100.0/24 dev decoy\n"
	    "route add 2001:db8:2::/64 dev decoy\n"
	    "END\n");
	expect_option_to_steer(path, SO_BINDTOIFINDEX, if_nametoindex("near0"));
}

static struct path build_path_in_vrf(void)
{
	struct path path = build_path();

	write_file(AT_FDCWD, "/proc/sys/net/ipv6/conf/near0/keep_addr_on_down", "1");
	run("%s -batch - <<END\n"
	    "link add red up type vrf table 9\n"
	    "link set near0 master red\n"
	    "route add default via %s dev near0 table 9\n"
	    "END\n",
	    family->ip->command, family->ip->router);
	return path;
}

/* A listener without a device answers in the peer's VRF, and binds the connection to it. */
static void expect_any_vrf_to_be_served(struct path path)
{
	int listener = listener_at(wildcard_address(0), 1), red = if_nametoindex("red");
	struct peer *peer;
	struct dtls_path from;

	write_file(AT_FDCWD, "/proc/sys/net/ipv4/udp_l3mdev_accept", "1");
	peer = peer_calling_across(path, listener);
	peer_accept(peer, listener);
	RETURNS(get_int(peer->dtls, SOL_SOCKET, SO_BINDTOIFINDEX), red);
	peer_establish(peer);
	OK(try_move_peer(peer->dtls, local_address(peer->udp)));
	exchange_every_kind_of_record(peer);
	RETURNS(get_int(peer_accepted(listener)->dtls, SOL_SOCKET, SO_BINDTOIFINDEX), 0);

	set_int(listener, SOL_DTLS, DTLS_LISTEN_VALIDATE, 1);
	peer = peer_calling_across(path, listener);
	wait_for_event(listener, POLLPRI);
	from = path_of(receive_message(listener, HELLO_LEN, MSG_DTLS_HANDSHAKE));
	RETURNS(from.scope, red);
	peer_queue_hello(peer);
	OK(send_on_path(listener, from, DTLS_HANDSHAKE_DATAGRAM, peer->out.bytes, HELLO_LEN));
	RETURNS(try_receive(peer->udp, 0), HELLO_LEN);
	OK(send_on_path(listener, from, DTLS_HANDSHAKE_ADMIT, peer->out.bytes, HELLO_LEN));
	peer->out.len = 0;
	peer_accept(peer, listener);
	peer_establish(peer);
	expect_quiet_and_working(peer);

	OK(close(peer->udp));
	OK(try_send(peer->dtls, 0));
	FAILS(try_receive(peer->dtls, 0), ECONNREFUSED);
}

TEST(a_socket_stays_in_its_vrf, ONCE | EACH_FAMILY)
{
	struct path path = build_path_in_vrf();

	expect_option_to_steer(path, SO_BINDTOIFINDEX, if_nametoindex("red"));
	expect_any_vrf_to_be_served(path);
}

TEST(a_bound_socket_hears_no_other_device, ONCE)
{
	struct peer *peer, *other;
	int bound, beside;
	u16 port;

	enter_new_namespace();
	run("ip link add decoy up type dummy");
	bound = dtls_socket();
	OK(setsockopt(bound, SOL_SOCKET, SO_BINDTODEVICE, "decoy", sizeof("decoy")));
	OK(listen(bound, 1));
	port = port_of(local_address(bound));
	beside = socket_with(SO_BINDTOIFINDEX, if_nametoindex("lo"));
	OK(try_bind(beside, wildcard_address(port)));
	OK(listen(beside, 1));
	other = peer_established_through(beside);
	RETURNS(events_of(bound), 0);

	/* The same holds for a socket that is bound to the device only after connect(). */
	peer = peer_established();
	OK(setsockopt(peer->dtls, SOL_SOCKET, SO_BINDTODEVICE, "decoy", sizeof("decoy")));
	peer_send_text(peer, "over the wrong device");
	expect_nothing_received(other);
	FAILS(try_receive(peer->dtls, MSG_DONTWAIT), EAGAIN);
}

static int try_bind_device(int fd, const char *name)
{
	return setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, name, strlen(name));
}

TEST(a_late_device_that_the_port_cannot_hear_is_refused, ONCE | EACH_FAMILY)
{
	struct peer *peer;
	int listener, red;

	if (setsockopt(dtls_socket(), SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, NULL, 0) &&
	    errno != EOPNOTSUPP)
		SKIP("this kernel lets no protocol refuse a socket option");
	build_path_in_vrf();
	red = if_nametoindex("red");
	run("ip link set lo up && ip link add decoy up type dummy");
	peer = peer_established();
	FAILS(try_bind_device(peer->dtls, "red"), EOPNOTSUPP);
	FAILS(try_bind_device(peer->dtls, "near0"), EOPNOTSUPP);
	FAILS(try_bind_device(peer->dtls, "missing"), ENODEV);
	OK(try_bind_device(peer->dtls, "lo"));
	OK(try_bind_device(peer->dtls, ""));
	expect_quiet_and_working(peer);

	listener = socket_with(SO_BINDTOIFINDEX, if_nametoindex("decoy"));
	OK(try_bind(listener, wildcard_address(0)));
	OK(try_bind_device(listener, "red"));
	OK(listen(listener, 1));
	FAILS(try_bind_device(listener, "decoy"), EOPNOTSUPP);
	FAILS(setsockopt(listener, SOL_SOCKET, SO_BINDTOIFINDEX, &(int){ 0 }, sizeof(int)),
	      EOPNOTSUPP);
	RETURNS(get_int(listener, SOL_SOCKET, SO_BINDTOIFINDEX), red);
}

static int device_of_next_record(struct peer *peer)
{
	const struct in_pktinfo *info;

	set_int(peer->dtls, SOL_IP, IP_PKTINFO, 1);
	peer_send_text(peer, "by which device?");
	info = find_control(receive_message(peer->dtls, 100, 0), SOL_IP, IP_PKTINFO);
	return info->ipi_ifindex;
}

TEST(packet_info_names_the_device_within_a_vrf, ONCE)
{
	struct path path = build_path_in_vrf();
	int listener = socket_with(SO_BINDTOIFINDEX, if_nametoindex("red"));
	struct peer *peer;

	OK(listen(listener, 1));
	peer = peer_calling_across(path, listener);
	peer_accept(peer, listener);
	peer_establish(peer);
	RETURNS(device_of_next_record(peer), if_nametoindex("near0"));
}

TEST(packet_info_names_the_device_that_has_a_local_address, ONCE)
{
	struct peer *peer;
	int listener;

	enter_new_namespace();
	run("ip link add other up type dummy && ip address add 192.0.2.1/24 dev other");
	listener = listener_at(address_of("192.0.2.1", 0), 1);
	peer = peer_calling_from(udp_socket_at(address_of("192.0.2.1", 0)),
				 local_address(listener));
	peer_accept(peer, listener);
	peer_establish(peer);
	RETURNS(device_of_next_record(peer), if_nametoindex("other"));
}

static void expect_link_local_scope(struct path path, int vrf)
{
	union address near, router = address_of("fe80::2", 0), name;
	struct peer *peer;
	int listener, udp;

	run("ip address add fe80::1/64 dev near0 nodad");
	listener = OK(socket(AF_INET6, SOCK_DGRAM, IPPROTO_DTLS));
	set_timeout(listener, SO_RCVTIMEO, WAIT_LIMIT_MS);
	set_int(listener, SOL_SOCKET, SO_BINDTOIFINDEX, vrf);
	OK(listen(listener, 1));
	near = address_of("fe80::1", port_of(local_address(listener)));
	enter_namespace(path.router);
	run("ip address add fe80::2/64 dev left nodad");
	near.v6.sin6_scope_id = if_nametoindex("left");
	router.v6.sin6_scope_id = near.v6.sin6_scope_id;
	udp = udp_socket_at(router);
	peer = peer_calling_from(udp, near);

	enter_namespace(path.near);
	peer->dtls = OK(accept(listener, &name.any, &(socklen_t){ sizeof(name) }));
	RETURNS(name.v6.sin6_scope_id, if_nametoindex("near0"));
	peer_establish(peer);
	exchange_every_kind_of_record(peer);

	name.v6.sin6_scope_id = 0;
	FAILS(try_connect(OK(socket(AF_INET6, SOCK_DGRAM, IPPROTO_DTLS)), name), EINVAL);
}

TEST(link_local_addresses_carry_their_scope, ONCE)
{
	expect_link_local_scope(build_path(), 0);
}

TEST(in_a_vrf_that_is_the_real_device, ONCE)
{
	struct path path = build_path_in_vrf();

	expect_link_local_scope(path, if_nametoindex("red"));
}
