// SPDX-License-Identifier: MIT
/* The send calls, one record at a time. */
#include <sys/mman.h>
#include <sys/uio.h>

#include "support/peer.h"

TEST(iovecs_make_one_record, EACH_CELL)
{
	struct iovec parts[] = {
		{ pattern, 1 }, { NULL, 0 }, { pattern + 1, 5000 }, { pattern + 5001, 33 }
	};
	struct peer *peer = peer_established();

	RETURNS(writev(peer->dtls, parts, ARRAY_SIZE(parts)), 5034);
	peer_expect_pattern(peer, 0, 5034);
}

TEST(msg_more_joins_calls, EACH_SUITE)
{
	struct peer *peer = peer_established();

	RETURNS(send(peer->dtls, pattern, 100, MSG_MORE), 100);
	RETURNS(send(peer->dtls, pattern + 100, 16000, MSG_MORE), 16000);
	send_pattern(peer->dtls, 16100, 284);
	peer_expect_pattern(peer, 0, DTLS_MAX_RECORD);

	RETURNS(send(peer->dtls, pattern, 7, MSG_MORE), 7);
	send_pattern(peer->dtls, 0, 0);
	peer_expect_pattern(peer, 0, 7);
}

TEST(an_overgrown_joined_record_is_dropped_whole, ONCE)
{
	struct peer *peer = peer_established();

	RETURNS(send(peer->dtls, pattern, 16000, MSG_MORE), 16000);
	FAILS(send(peer->dtls, pattern, 385, 0), EMSGSIZE);
	expect_nothing_sent(peer);
}

TEST(control_records_pass_a_half_written_record, ONCE)
{
	struct peer *peer = peer_established();

	RETURNS(send(peer->dtls, pattern, 100, MSG_MORE), 100);
	peer_update_key(peer, true);
	peer_accept_key_update(peer, peer_expect_key_update(peer, false));
	send_pattern(peer->dtls, 100, 50);
	RETURNS(peer_expect_pattern(peer, 0, 150).epoch, 4);
}

TEST(a_bad_pointer_sends_nothing, ONCE)
{
	long page = sysconf(_SC_PAGESIZE);
	u8 *pages = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct peer *peer = peer_established();

	OK(mprotect(pages + page, page, PROT_NONE));
	FAILS(send(peer->dtls, pages + page, 10, 0), EFAULT);
	FAILS(send(peer->dtls, pages + page - 100, 200, 0), EFAULT);
	FAILS(send(peer->dtls, pages + page - 100, 200, MSG_MORE), EFAULT);
	expect_nothing_sent(peer);
	OK(munmap(pages, 2 * page));
}

TEST(a_segmented_send_reports_what_it_sent_before_a_fault, ONCE)
{
	struct iovec parts[] = { { pattern, 250 }, { NULL, 250 } };
	struct peer *peer = peer_established();

	set_int(peer->dtls, SOL_DTLS, DTLS_SEGMENT, 100);
	RETURNS(writev(peer->dtls, parts, ARRAY_SIZE(parts)), 200);
	peer_expect_segments(peer, 0, 200, 100);
	expect_nothing_sent(peer);
}

TEST(msg_more_carries_a_segment_over_to_the_next_call, ONCE)
{
	struct peer *peer = peer_established();

	set_int(peer->dtls, SOL_DTLS, DTLS_SEGMENT, 100);
	RETURNS(send(peer->dtls, pattern, 250, MSG_MORE), 250);
	RETURNS(send(peer->dtls, pattern + 250, 20, MSG_MORE), 20);
	send_pattern(peer->dtls, 270, 160);
	peer_expect_segments(peer, 0, 430, 100);
}

TEST(the_segment_size_of_a_first_part_holds_for_the_rest, ONCE)
{
	union {
		struct cmsghdr header;
		u8 space[CMSG_SPACE(sizeof(u16))];
	} control = { .header = { CMSG_LEN(sizeof(u16)), SOL_DTLS, DTLS_SEGMENT } };
	struct iovec vector = { pattern, 50 };
	struct msghdr header = { NULL, 0, &vector, 1, &control, sizeof(control), 0 };
	struct peer *peer = peer_established();

	memcpy(CMSG_DATA(&control.header), &(u16){ 100 }, sizeof(u16));
	RETURNS(sendmsg(peer->dtls, &header, MSG_MORE), 50);
	send_pattern(peer->dtls, 50, 200);
	peer_expect_segments(peer, 0, 250, 100);
}

TEST(only_the_peer_may_be_named, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_established();
	union address own = local_address(peer->udp), other = local_address(loopback_udp_socket());

	RETURNS(sendto(peer->dtls, "named", 5, 0, &own.any, sizeof(own)), 5);
	peer_expect_text(peer, "named");
	FAILS(sendto(peer->dtls, "x", 1, 0, &other.any, sizeof(other)), EISCONN);
	other = address_of(family->far, port_of(own));
	FAILS(sendto(peer->dtls, "x", 1, 0, &other.any, sizeof(other)), EISCONN);
	FAILS(sendto(peer->dtls, "x", 1, 0, &own.any, 4), EINVAL);
	expect_nothing_sent(peer);
}

TEST(malformed_requests_are_refused, ONCE)
{
	const struct control controls[] = {
		INT_CONTROL(SOL_DTLS, 999, 0),	   INT_CONTROL(SOL_DTLS, DTLS_SEGMENT, 100),
		{ SOL_DTLS, DTLS_SEGMENT, "", 0 }, INT_CONTROL(SOL_IP, IP_TTL, 0),
		INT_CONTROL(SOL_IP, IP_TTL, 256),  INT_CONTROL(SOL_IP, IP_TOS, 256),
		{ SOL_IP, IP_TTL, "", 0 },
	};
	struct peer *peer = peer_established();

	for (size_t i = 0; i < ARRAY_SIZE(controls); i++)
		FAILS(send_with(peer->dtls, "x", 1, controls[i]), EINVAL);
	FAILS(try_send(peer->dtls, MSG_OOB), EOPNOTSUPP);
	expect_nothing_sent(peer);
}

TEST(the_peers_record_limit_is_kept, EACH_VERSION)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);

	peer->dtls_tx.record_limit = 512;
	peer_establish(peer);
	RETURNS(max_payload(peer->dtls), 512);
	FAILS(send(peer->dtls, pattern, 513, 0), EMSGSIZE);
	FAILS(send_segments(peer->dtls, 0, 1026, 513), EMSGSIZE);
	set_int(peer->dtls, SOL_DTLS, DTLS_PADDING, 4096);
	send_pattern(peer->dtls, 0, 512);
	RETURNS(peer_expect_pattern(peer, 0, 512).padding, 0);
}

TEST(a_number_is_spent_even_if_its_packet_is_dropped, EACH_VERSION)
{
	struct peer *peer;

	enter_new_namespace();
	peer = peer_established();
	/* A qdisc with a limit of 0 drops the record after it has been encrypted. */
	run("tc qdisc add dev lo root pfifo limit 0");
	set_int(peer->dtls, SOL_IP, IP_RECVERR, 1);
	FAILS(try_send(peer->dtls, 0), ENOBUFS);
	set_int(peer->dtls, SOL_IP, IP_RECVERR, 0);
	RETURNS(try_send(peer->dtls, 0), 1);
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_ERRORS), 2);

	run("tc qdisc del dev lo root");
	send_text(peer->dtls, "third");
	RETURNS(peer_expect_text(peer, "third").seq, 2);
}
