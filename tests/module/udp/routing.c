// SPDX-License-Identifier: MIT
/* Marks and devices steer every record, also those that the kernel makes. */
#include <net/if.h>

#include "support/peer.h"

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

TEST(a_socket_bound_to_a_vrf_stays_in_it, ONCE | EACH_FAMILY)
{
	struct path path = build_path();

	write_file(AT_FDCWD, "/proc/sys/net/ipv6/conf/near0/keep_addr_on_down", "1");
	run("%s -batch - <<END\n"
	    "link add red up type vrf table 9\n"
	    "link set near0 master red\n"
	    "route add default via %s dev near0 table 9\n"
	    "END\n",
	    family->ip->command, family->ip->router);
	expect_option_to_steer(path, SO_BINDTOIFINDEX, if_nametoindex("red"));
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

TEST(link_local_addresses_carry_their_scope, ONCE)
{
	struct path path = build_path();
	union address near, router = address_of("fe80::2", 0), name;
	struct peer *peer;
	int listener, udp;

	run("ip address add fe80::1/64 dev near0 nodad");
	listener = listener_at(address_of("::", 0), 1);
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
