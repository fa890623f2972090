// SPDX-License-Identifier: MIT
/* Which packets an IP device carries, for whom, and what it does with the others. */
#include "support/cids.h"
#include "support/packets.h"

TEST(a_record_is_a_packet, EACH_CELL)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = attached_peer(device, THERE " " THERE6);
	struct rtnl_link_stats64 stats;

	expect_carried_to(device, peer, packet_between(HERE, THERE));
	expect_carried_to(device, peer,
			  udp_packet((struct ip_fields){ .from = HERE6, .to = THERE6 }, 9000));
	expect_carried_from(device, peer, packet_between(THERE6, HERE6));
	expect_carried_from(device, peer,
			    udp_packet((struct ip_fields){ .from = THERE, .to = HERE }, 16000));
	EXPECT_PEER_STAT(device, peer->dtls, TX_BYTES, 9100);
	EXPECT_PEER_STAT(device, peer->dtls, RX_BYTES, 16100);
	stats = link_stats(device);
	RETURNS(stats.tx_packets, 2);
	RETURNS(stats.rx_packets, 2);
	FAILS(try_receive(peer->dtls, MSG_DONTWAIT), EAGAIN);
}

static struct buffer *typed(u8 type, const struct buffer *packet)
{
	struct buffer *record = scratch(sizeof(*record));

	append_number(record, type, 1);
	append_bytes(record, packet->bytes, packet->len);
	return record;
}

TEST(only_the_data_type_is_the_devices, EACH_VERSION)
{
	struct buffer *out = packet_between(HERE, THERE), *in = packet_between(THERE, HERE);
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = peer_established();

	attach(device, peer->dtls, THERE, 7);
	send_into(device, out);
	peer_expect_packet(peer, typed(7, out));
	send_text(peer->dtls, "\3the daemon's");
	peer_expect_text(peer, "\3the daemon's");

	peer_send_packet(peer, typed(8, in));
	peer_send_text(peer, "\7");
	peer_send_packet(peer, typed(7, in));
	expect_delivered(device, in);
	expect_bytes(peer->dtls, 0, typed(8, in)->bytes, 1 + in->len);
	FAILS(try_receive(peer->dtls, MSG_DONTWAIT), EAGAIN);
	FAILS(try_receive(device.tap, MSG_DONTWAIT), EAGAIN);
	EXPECT_PEER_STAT(device, peer->dtls, RX_EMPTY, 1);
}

TEST(the_longest_prefix_decides_both_ways, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *narrow = attached_peer(device, "10.8.1.128/25 fd08:0:0:1::/65");
	struct peer *wide = attached_peer(device, "10.8.0.0/16 fd08::/32");

	expect_carried_to(device, narrow, packet_between(HERE, "10.8.1.128"));
	expect_carried_to(device, wide, packet_between(HERE, "10.8.1.127"));
	expect_carried_to(device, narrow, packet_between(HERE6, "fd08:0:0:1:7fff::"));
	expect_carried_to(device, wide, packet_between(HERE6, "fd08:0:0:1:8000::"));

	expect_carried_from(device, narrow, packet_between("10.8.1.255", HERE));
	expect_carried_from(device, wide, packet_between("10.8.2.0", HERE));
	expect_spoofed(device, wide, packet_between("10.8.1.255", HERE));
	expect_spoofed(device, narrow, packet_between("10.8.2.0", HERE));
	expect_spoofed(device, wide, packet_between("fd08:0:0:1::1", HERE6));
	expect_spoofed(device, wide, packet_between("::ffff:10.8.2.0", HERE6));
	RETURNS(link_stats(device).rx_frame_errors, 4);
}

TEST(the_last_refused_address_is_kept, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = attached_peer(device, THERE);

	assert_string_equal(last_spoofed(device, peer->dtls), "");
	expect_spoofed(device, peer, packet_between("10.8.0.3", HERE));
	expect_carried_from(device, peer, packet_between(THERE, HERE));
	assert_string_equal(last_spoofed(device, peer->dtls), "10.8.0.3");
	expect_spoofed(device, peer, packet_between(THERE6, HERE6));
	assert_string_equal(last_spoofed(device, peer->dtls), THERE6);

	device = device_alone(DTLS_LINK_ETHERNET);
	peer = attached_peer(device, THERE " 2:0:0:0:0:2");
	expect_spoofed(device, peer,
		       frame_of("2:0:0:0:0:3", "2:0:0:0:0:1", ETHERTYPE_IP,
				packet_between(THERE, HERE)));
	assert_string_equal(last_spoofed(device, peer->dtls), "2:0:0:0:0:3");
	expect_spoofed(device, peer,
		       frame_of("2:0:0:0:0:2", "2:0:0:0:0:1", ETHERTYPE_IP,
				packet_between("10.8.0.3", HERE)));
	assert_string_equal(last_spoofed(device, peer->dtls), "10.8.0.3");
}

TEST(of_two_holders_the_newer_is_sent_to_and_both_are_heard, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *older = attached_peer(device, THERE), *newer = attached_peer(device, THERE);

	expect_carried_to(device, newer, packet_between(HERE, THERE));
	expect_carried_from(device, older, packet_between(THERE, HERE));
	expect_carried_from(device, newer, packet_between(THERE, HERE));
	close(newer->dtls);
	expect_carried_to(device, older, packet_between(HERE, THERE));
}

TEST(a_reserved_prefix_is_only_for_its_holder, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *wide = attached_peer(device, EVERYTHING), *owner;

	expect_carried_from(device, wide, packet_between(THERE, HERE));
	reserve(device, THERE " fd08::/64");
	expect_spoofed(device, wide, packet_between(THERE, HERE));
	expect_spoofed(device, wide, packet_between(THERE6, HERE6));

	owner = attached_peer(device, THERE);
	expect_carried_to(device, owner, packet_between(HERE, THERE));
	expect_carried_from(device, owner, packet_between(THERE, HERE));
	close(owner->dtls);
	send_into(device, packet_between(HERE, THERE));
	send_into(device, packet_between(HERE6, THERE6));
	RETURNS(link_stats(device).tx_dropped, 2);
	expect_carried_to(device, wide, packet_between(HERE, "10.8.0.3"));

	reserve(device, "10.8.0.3");
	expect_carried_to(device, wide, packet_between(HERE, THERE));
	reserve(device, NULL);
	expect_carried_from(device, wide, packet_between("10.8.0.3", HERE));
}

static long reserve_part(struct device device, const char *prefixes, u64 append, u64 more)
{
	struct peer_command command = { device.index, .allowed = prefixes, .append = append,
					.more = more };

	return try_command(KDTLS_DEVICE_CMD_RESERVE, command);
}

TEST(reservations_change_only_with_the_last_message, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *wide = attached_peer(device, EVERYTHING);

	reserve(device, THERE);
	OK(reserve_part(device, "10.8.0.3", 0, 7));
	expect_spoofed(device, wide, packet_between(THERE, HERE));
	expect_carried_from(device, wide, packet_between("10.8.0.3", HERE));

	/* Neither another caller's message nor a bad one completes the list. */
	FAILS(reserve_part(device, "10.8.0.4", 8, 0), ESTALE);
	FAILS(reserve_part(device, "10.8.0.4/8", 7, 0), EINVAL);
	FAILS(reserve_part(device, "10.8.0.4", 7, 0), ESTALE);
	expect_spoofed(device, wide, packet_between(THERE, HERE));

	OK(reserve_part(device, "10.8.0.3", 0, 7));
	OK(reserve_part(device, "10.8.0.4", 7, 0));
	expect_carried_from(device, wide, packet_between(THERE, HERE));
	expect_spoofed(device, wide, packet_between("10.8.0.3", HERE));
	expect_spoofed(device, wide, packet_between("10.8.0.4", HERE));
	/* The device's deletion frees this one. */
	OK(reserve_part(device, THERE, 0, 7));
}

TEST(a_new_list_takes_effect_at_once, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = attached_peer(device, THERE);
	struct peer_command command = { .index = device.index, .fd = peer->dtls };

	expect_carried_from(device, peer, packet_between(THERE, HERE));
	FAILS(try_command(KDTLS_DEVICE_CMD_PEER_SET, command), EINVAL);
	expect_carried_from(device, peer, packet_between(THERE, HERE));
	command.allowed = "10.8.0.3";
	OK(try_command(KDTLS_DEVICE_CMD_PEER_SET, command));
	expect_spoofed(device, peer, packet_between(THERE, HERE));
	expect_carried_from(device, peer, packet_between("10.8.0.3", HERE));
}

TEST(a_packet_that_nobody_takes_is_dropped_and_counted, ONCE)
{
	struct buffer *packet = packet_between(HERE, "10.8.0.3");
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = attached_peer(device, THERE);

	send_into(device, packet);
	RETURNS(link_stats(device).tx_dropped, 1);
	expect_nothing_sent(peer);
}

TEST(without_carrier_a_packet_is_dropped_and_counted, ONCE)
{
	struct buffer *packet = packet_between(HERE, THERE);
	struct device device = device_alone(DTLS_LINK_IP);

	close(attached_peer(device, THERE)->dtls);
	wait_for_no_carrier();
	send(device.tap, packet->bytes, packet->len, 0);
	RETURNS(link_stats(device).tx_dropped, 1);
}

TEST(malformed_packets_are_counted, ONCE)
{
	struct buffer *good[] = { packet_between(THERE, HERE), packet_between(THERE6, HERE6) };
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = attached_peer(device, EVERYTHING);
	struct buffer *bad = packet_between(THERE, HERE);
	u64 count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		for (size_t len = 1; len < good[i]->len; len += 7, count++)
			peer_send(peer, record_of(DATA, 0, good[i]->bytes, len));
	}
	for (const char *first = "\x05\x44\x55\x75"; *first; first++, count++) {
		bad->bytes[0] = *first;
		peer_send_packet(peer, bad);
	}
	expect_carried_from(device, peer, good[0]);
	EXPECT_PEER_STAT(device, peer->dtls, RX_MALFORMED, count);
	RETURNS(link_stats(device).rx_length_errors, count);
}

TEST(traffic_goes_on_through_new_keys_and_a_move, ONCE)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = peer_with_cids_through(loopback_listener(1), 0);

	attach(device, peer->dtls, THERE, NO_TYPE);
	peer_update_key(peer, false);
	set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
	RETURNS(peer_receive(peer).type, ACK);
	peer_accept_key_update(peer, peer_expect_key_update(peer, false));
	peer_rebind(peer);
	expect_carried_from(device, peer, packet_between(THERE, HERE));
	expect_carried_to(device, peer, packet_between(HERE, THERE));
	RETURNS(info_of(peer->dtls).tx_epoch, 4);
}

TEST(the_outer_header_has_the_inner_ecn_field_and_the_sockets_class, ONCE | EACH_FAMILY)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = attached_peer(device, EVERYTHING);
	const struct ip_version *ip = family->ip;

	set_int(peer->dtls, ip->level, ip->tos, 0x20);
	set_int(peer->udp, ip->level, ip->recvtos, 1);
	for (u8 ecn = 0; ecn < 8; ecn++) {
		struct ip_fields fields = { .from = ecn < 4 ? HERE : HERE6,
					    .to = ecn < 4 ? THERE : THERE6 };

		fields.tos = 0xb8 | ecn % 4;
		send_into(device, udp_packet(fields, 100));
		RETURNS(control_value(receive_message(peer->udp, 2000, 0), ip->level, ip->tos),
			0x20 | ecn % 4);
	}
}

static struct buffer *marked(const char *from, u8 ecn)
{
	return ip_packet((struct ip_fields){ .from = from, .to = from, .tos = ecn },
			 "\0\0\0\0\0\10\0", 8);
}

/* The table of RFC 6040 4.2 */
TEST(congestion_outside_is_marked_inside, ONCE | EACH_FAMILY)
{
	struct device device = device_alone(DTLS_LINK_IP);
	struct peer *peer = attached_peer(device, EVERYTHING);
	static const char *const sources[] = { THERE, THERE6 };

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		set_int(peer->udp, family->ip->level, family->ip->tos, CONGESTED);
		peer_send_packet(peer, marked(sources[i], NOT_ECT));
		peer_send_packet(peer, marked(sources[i], ECT_0));
		expect_delivered(device, marked(sources[i], CONGESTED));
		EXPECT_PEER_STAT(device, peer->dtls, RX_DROPPED, i + 1);

		set_int(peer->udp, family->ip->level, family->ip->tos, ECT_1);
		peer_send_packet(peer, marked(sources[i], ECT_0));
		expect_delivered(device, marked(sources[i], ECT_1));
		expect_carried_from(device, peer, marked(sources[i], NOT_ECT));
		expect_carried_from(device, peer, marked(sources[i], CONGESTED));
	}
}

TEST(a_stalled_path_holds_a_bounded_queue_and_no_other_peer, ONCE)
{
	struct buffer *packet = udp_packet((struct ip_fields){ .from = HERE, .to = THERE }, 1200);
	struct peer *stalled, *other = peer_established();
	int underlay = enter_new_namespace(), sent = 0;
	struct device device;

	stalled = peer_established();
	stall_loopback();
	device = device_alone(DTLS_LINK_IP);
	attach(device, stalled->dtls, THERE, NO_TYPE);
	attach(device, other->dtls, "10.8.0.3", NO_TYPE);
	set_int(device.tap, SOL_SOCKET, SO_SNDBUFFORCE, 64 << 20);
	for (; sent < 3000; sent++)
		send(device.tap, packet->bytes, packet->len, 0);
	expect_carried_to(device, other, packet_between(HERE, "10.8.0.3"));
	assert_true(queued_bytes(device.tap, SIOCOUTQ) < 3 << 20);
	/* The packets that it could not send expire. */
	WAIT_UNTIL(!queued_bytes(device.tap, SIOCOUTQ));
	EXPECT_PEER_STAT(device, stalled->dtls, TX_DROPPED,
			 sent - peer_stat(device, stalled->dtls, KDTLS_DEVICE_A_PEER_TX_PACKETS));
	enter_namespace(underlay);
	release_loopback("1gbit");
}
