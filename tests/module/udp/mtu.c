// SPDX-License-Identifier: MIT
/* The path MTU, and records that exceed it. */
#include "support/peer.h"

static void set_discovery(int fd, int mode)
{
	set_int(fd, family->ip->level, family->ip->mtu_discover, mode);
}

static void expect_largest_record(struct peer *peer, size_t most)
{
	FAILS(send(peer->dtls, pattern, most + 1, 0), EMSGSIZE);
	send_pattern(peer->dtls, 0, most);
	peer_expect_pattern(peer, 0, most);
}

/* With fragments forbidden, the advertised maximum fits and one byte more does not. */
static void expect_mtu(struct peer *peer, int mtu)
{
	size_t most = udp_payload(mtu) - record_overhead();

	RETURNS(max_payload(peer->dtls), most);
	RETURNS(get_int(peer->dtls, family->ip->level, family->ip->mtu), mtu);
	expect_largest_record(peer, most);
}

static struct peer *peer_on_small_loopback(int mtu)
{
	enter_new_namespace();
	set_mtu("lo", mtu);
	return peer_connected(DTLS_ROLE_CLIENT);
}

TEST(the_maximum_fits_exactly, EACH_VERSION | EACH_FAMILY)
{
	struct peer *peer = peer_on_small_loopback(1500);

	RETURNS(max_payload(peer->dtls), udp_payload(1500));
	peer_establish(peer);
	set_discovery(peer->dtls, IP_PMTUDISC_DO);
	expect_mtu(peer, 1500);
	set_mtu("lo", 1300);
	expect_mtu(peer, 1300);
	set_mtu("lo", 9000);
	expect_mtu(peer, 9000);
}

TEST(the_maximum_allows_for_each_ciphers_overhead, EACH_SUITE)
{
	struct peer *peer = peer_on_small_loopback(1500);

	peer_establish(peer);
	RETURNS(max_payload(peer->dtls), udp_payload(1500) - record_overhead());
}

TEST(records_may_be_fragmented_but_segments_never, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_on_small_loopback(1500);
	size_t most;

	set_discovery(peer->dtls, IP_PMTUDISC_DO);
	OK(send_handshake_record(peer->dtls, DTLS_HANDSHAKE_DATAGRAM,
				 record_of(HANDSHAKE, 0, pattern, 4000)));
	peer_expect(peer, HANDSHAKE, pattern, 4000);

	peer_establish(peer);
	most = max_payload(peer->dtls);
	for (int mode = IP_PMTUDISC_DONT; mode <= IP_PMTUDISC_WANT; mode++) {
		set_discovery(peer->dtls, mode);
		send_pattern(peer->dtls, 0, DTLS_MAX_RECORD);
		peer_expect_pattern(peer, 0, DTLS_MAX_RECORD);
		FAILS(send_segments(peer->dtls, 0, 3000, most + 1), EMSGSIZE);
		RETURNS(send_segments(peer->dtls, 0, 3000, most), 3000);
		peer_expect_segments(peer, 0, 3000, most);
	}
	peer_send(peer, pattern_record(0, DTLS_MAX_RECORD));
	expect_pattern(peer->dtls, 0, DTLS_MAX_RECORD);

	if (family->ip->level == SOL_IPV6) {
		set_int(peer->dtls, SOL_IPV6, IPV6_DONTFRAG, 1);
		expect_mtu(peer, 1500);
	}
}

TEST(padding_stops_at_the_mtu, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_on_small_loopback(1500);

	peer_establish(peer);
	set_int(peer->dtls, SOL_DTLS, DTLS_PADDING, 1024);
	send_pattern(peer->dtls, 0, 1100);
	RETURNS(peer_expect_pattern(peer, 0, 1100).wire_len, udp_payload(1500));
}

TEST(the_maximum_follows_the_route_down_and_up, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_across(build_path());

	set_discovery(peer->dtls, IP_PMTUDISC_DO);
	expect_mtu(peer, 1500);
	run("%s route replace default via %s mtu 1300", family->ip->command, family->ip->router);
	expect_mtu(peer, 1300);
	run("%s route replace default via %s", family->ip->command, family->ip->router);
	expect_mtu(peer, 1500);
}

TEST(a_probe_may_be_as_large_as_the_device_allows, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_across(build_path());

	run("%s route replace default via %s mtu 1300", family->ip->command, family->ip->router);
	set_discovery(peer->dtls, IP_PMTUDISC_PROBE);
	expect_largest_record(peer, udp_payload(1500) - record_overhead());
}

TEST(a_router_lowers_the_maximum_until_that_is_forgotten, EACH_VERSION | EACH_FAMILY)
{
	struct path path = build_path();
	int listener = listener_at(wildcard_address(0), 1);
	struct peer *peer = peer_calling_across(path, listener);
	size_t before;

	peer_accept(peer, listener);
	peer_establish(peer);
	set_discovery(peer->dtls, IP_PMTUDISC_DO);
	before = max_payload(peer->dtls);
	enter_namespace(path.router);
	set_mtu("right", 1300);
	send_pattern(peer->dtls, 0, before);
	wait_for_event(peer->dtls, POLLERR);
	FAILS(try_receive(peer->dtls, 0), EMSGSIZE);
	expect_mtu(peer, 1300);

	set_mtu("right", 1500);
	enter_namespace(path.near);
	run("%s route flush cache", family->ip->command);
	expect_mtu(peer, 1500);
	expect_quiet_and_working(peer);
}
