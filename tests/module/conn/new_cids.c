// SPDX-License-Identifier: MIT
/* NewConnectionId and RequestConnectionId, by RFC 9147 9. */
#include "support/drops.h"
#include "support/migration.h"

#define MAX_IDS 8
#define MAX_SPARES 4

static struct cid own_id(size_t number)
{
	return pattern_cid(100 + number, KERNEL_CID_LEN);
}

static struct cid peers_id(size_t number)
{
	return pattern_cid(200 + number, PEER_CID_LEN);
}

static int try_offer(struct peer *peer, size_t number, u16 flags)
{
	return try_cid(peer->dtls, DTLS_NEW_CID, fixed_cid(own_id(number), flags));
}

static int try_request(struct peer *peer, int count)
{
	return try_set_int(peer->dtls, SOL_DTLS, DTLS_REQUEST_CIDS, count);
}

static struct cid_list peers_ids(u8 usage, size_t first, size_t count)
{
	struct cid_list list = { usage, count, {} };

	for (size_t i = 0; i < count; i++)
		list.each[i] = peers_id(first + i);
	return list;
}

static void expect_only(struct cid_list list, u8 usage, struct cid cid)
{
	RETURNS(list.usage, usage);
	RETURNS(list.count, 1);
	assert_true(same_cid(list.each[0], cid));
}

static void use_id(struct peer *peer, struct cid cid)
{
	peer->tx.cid = cid;
	expect_nothing_received(peer);
}

static void expect_retired(struct peer *peer, struct cid cid)
{
	struct cid in_use = peer->tx.cid;

	start_counting_drops();
	peer->tx.cid = cid;
	peer_send_text(peer, "under a retired ID");
	use_id(peer, in_use);
	expect_drops(NO_SOCKET, DTLS_STAT_RX_UNKNOWN_CID, 1);
}

TEST(an_offered_id_works_beside_the_old_one, ON_1_3 | EACH_CIPHER)
{
	struct peer *peer = peer_with_cids_through(loopback_listener(1), 0);
	struct cid first = peer->tx.cid;
	struct cid_list list;

	OK(try_offer(peer, 0, 0));
	expect_only(peer_accept_cids(peer), CID_SPARE, own_id(0));
	assert_true(same_cid(cid_of(peer->dtls, DTLS_RX_CID), first));
	use_id(peer, own_id(0));
	assert_true(same_cid(cid_of(peer->dtls, DTLS_RX_CID), own_id(0)));
	use_id(peer, first);

	OK(try_offer(peer, 1, DTLS_CID_IMMEDIATE));
	expect_only(peer_accept_cids(peer), CID_IMMEDIATE, own_id(1));
	use_id(peer, own_id(1));

	OK(try_cid(peer->dtls, DTLS_NEW_CID, random_cid(KERNEL_CID_LEN, 5)));
	list = peer_accept_cids(peer);
	assert_true(list.count == 1 && list.each[0].len == KERNEL_CID_LEN);
	RETURNS(list.each[0].bytes[0], pattern[0]);
	assert_true(read_number(list.each[0].bytes + 1, 5));
	peer_rebind(peer);
	use_id(peer, list.each[0]);
	expect_settled(peer, 1);
}

static void expect_repeated_until_acknowledged(struct peer *peer, u8 type)
{
	struct record first = peer_receive(peer), again;
	struct buffer *content = scratch(sizeof(*content));

	append_bytes(content, first.content, first.len);
	peer_take_message(peer, first, type);
	again = peer_expect(peer, HANDSHAKE, content->bytes, content->len);
	assert_true(has_flag(peer->dtls, DTLS_INFO_UNACKNOWLEDGED));
	peer_send_ack(peer, again);
	skip_to_marker(peer);
	assert_false(has_flag(peer->dtls, DTLS_INFO_UNACKNOWLEDGED));
}

TEST(both_messages_are_repeated_until_acknowledged, ONCE)
{
	struct peer *peer = peer_with_cids(0);

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 20);
	OK(try_offer(peer, 0, 0));
	expect_repeated_until_acknowledged(peer, NEW_CIDS);
	OK(try_request(peer, 1));
	expect_repeated_until_acknowledged(peer, REQUEST_CIDS);
}

TEST(ids_wait_for_what_is_in_flight_and_share_a_message, ONCE)
{
	struct peer *peer = peer_with_cids(0);
	struct cid_list list;
	struct record update;

	set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
	update = peer_expect_key_update(peer, false);
	for (size_t i = 0; i < 3; i++)
		OK(try_offer(peer, i, 0));
	expect_silence(peer, 20);
	peer_accept_key_update(peer, update);
	list = peer_accept_cids(peer);
	assert_true(list.usage == CID_SPARE && list.count == 3);
	for (size_t i = 0; i < 3; i++)
		assert_true(same_cid(list.each[i], own_id(i)));
	expect_nothing_sent(peer);
}

TEST(only_the_newest_immediate_id_is_sent_as_one, ONCE)
{
	struct peer *peer = peer_with_cids(0);
	struct cid_list spares;
	struct record first;

	OK(try_offer(peer, 0, 0));
	first = peer_receive(peer);
	peer_take_cids(peer, first);
	OK(try_offer(peer, 1, DTLS_CID_IMMEDIATE));
	OK(try_offer(peer, 2, DTLS_CID_IMMEDIATE));
	OK(try_offer(peer, 3, 0));
	expect_silence(peer, 20);
	peer_send_ack(peer, first);
	expect_only(peer_accept_cids(peer), CID_IMMEDIATE, own_id(2));
	spares = peer_accept_cids(peer);
	assert_true(spares.usage == CID_SPARE && spares.count == 2);
	assert_true(same_cid(spares.each[0], own_id(1)) && same_cid(spares.each[1], own_id(3)));
}

TEST(only_ids_that_the_peer_has_left_behind_make_room, ONCE)
{
	int listener = loopback_listener(1);
	struct peer *peer = peer_with_cids_through(listener, 0);
	struct cid first = peer->tx.cid;

	for (size_t i = 1; i < MAX_IDS; i++) {
		OK(try_offer(peer, i, 0));
		peer_accept_cids(peer);
	}
	FAILS(try_offer(peer, 8, 0), ENOBUFS);

	use_id(peer, own_id(2));
	OK(try_offer(peer, 8, 0));
	peer_accept_cids(peer);
	expect_retired(peer, first);
	OK(try_offer(peer, 9, 0));
	peer_accept_cids(peer);
	expect_retired(peer, own_id(1));
	FAILS(try_offer(peer, 10, 0), ENOBUFS);
	for (size_t i = 2; i < 10; i++)
		use_id(peer, own_id(i));

	/* Retiring and closing give the IDs back to the port. */
	first = own_id(1);
	OK(try_cid(peer_accepted(listener)->dtls, DTLS_RX_CID, fixed_cid(first, 0)));
	OK(close(peer->dtls));
	for (size_t i = 2; i < 10; i++)
		OK(try_cid(peer_accepted(listener)->dtls, DTLS_RX_CID, fixed_cid(own_id(i), 0)));
}

TEST(a_forged_or_replayed_record_does_not_count_as_use_of_an_id, ONCE)
{
	struct peer *peer = peer_with_cids(0);
	struct cid first = peer->tx.cid;

	OK(try_offer(peer, 0, 0));
	peer_accept_cids(peer);
	peer->tx.cid = own_id(0);
	peer_send_forgery(peer);
	peer->tx.next_seq = 0;
	peer_send_text(peer, "under a number that was used");
	expect_counter(peer->dtls, DTLS_STAT_RX_REPLAYS, 1);
	assert_true(same_cid(cid_of(peer->dtls, DTLS_RX_CID), first));
}

static void expect_both_refused(struct peer *peer, int error)
{
	FAILS(try_offer(peer, 0, 0), error);
	FAILS(try_request(peer, 1), error);
}

TEST(dtls_1_2_has_neither_message, ON_1_2)
{
	struct peer *peer = peer_with_cids(0);

	expect_both_refused(peer, EOPNOTSUPP);
	expect_quiet_and_working(peer);
}

TEST(the_options_need_an_id_in_their_direction, ONCE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);

	peer_negotiate_cids(peer, random_cid(KERNEL_CID_LEN, 4), PEER_CID_LEN, 0);
	expect_both_refused(peer, ENOTCONN);
	peer_establish(peer);
	OK(shutdown(peer->dtls, SHUT_WR));
	expect_both_refused(peer, EPIPE);

	expect_both_refused(peer_established(), EOPNOTSUPP);
	peer = peer_with_lengths(0, PEER_CID_LEN, 0);
	FAILS(try_offer(peer, 0, 0), EOPNOTSUPP);
	OK(try_request(peer, 1));
	peer = peer_with_lengths(KERNEL_CID_LEN, 0, 0);
	FAILS(try_request(peer, 1), EOPNOTSUPP);
	OK(try_offer(peer, 0, 0));
}

TEST(bad_values_send_nothing, ONCE)
{
	const struct dtls_cid malformed[] = {
		{ .len = 0 },
		{ .len = KERNEL_CID_LEN + 1 },
		{ .len = KERNEL_CID_LEN, .random_len = KERNEL_CID_LEN + 1 },
		{ .len = KERNEL_CID_LEN, .id[KERNEL_CID_LEN] = 1 },
		{ .len = KERNEL_CID_LEN, .flags = DTLS_CID_PATH_CHECKS },
	};
	int listener = loopback_listener(1);
	struct peer *peer = peer_with_cids_through(listener, 0);
	const struct cid taken[] = { peer->tx.cid, peer_with_cids_through(listener, 0)->tx.cid };

	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
		FAILS(try_cid(peer->dtls, DTLS_NEW_CID, malformed[i]), EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		FAILS(try_cid(peer->dtls, DTLS_NEW_CID, fixed_cid(taken[i], 0)), EADDRINUSE);
	FAILS(try_request(peer, -1), EINVAL);
	FAILS(try_request(peer, 0), EINVAL);
	FAILS(try_request(peer, MAX_SPARES + 1), EINVAL);
	expect_quiet_and_working(peer);

	/* Being alone on its port does not let a connection change the length. */
	FAILS(try_cid(peer_with_cids(0)->dtls, DTLS_NEW_CID, malformed[1]), EINVAL);
}

TEST(a_request_is_open_until_it_is_answered, ONCE)
{
	struct peer *peer = peer_with_cids(0);

	for (size_t answer = 0; answer < 3; answer++) {
		struct fragment request;
		struct record record;

		OK(try_request(peer, MAX_SPARES - answer));
		FAILS(try_request(peer, 1), EALREADY);
		record = peer_receive(peer);
		request = peer_take_message(peer, record, REQUEST_CIDS);
		assert_true(request.len == 1 && request.body[0] == MAX_SPARES - answer);
		peer_send_ack(peer, record);
		expect_nothing_received(peer);
		FAILS(try_request(peer, 1), EALREADY);
		peer_give_cids(peer, peers_ids(CID_SPARE, 2 * answer, answer));
	}
	RETURNS(info_of(peer->dtls).spare_cids, 0 + 1 + 2);
}

/* The ACK of a request and the answer come in either order. */
static struct cid_list answer_to(struct peer *peer, struct fragment request)
{
	struct record sent = peer_send_fragment(peer, request), answer = peer_receive(peer);
	bool ack_first = answer.type == ACK;
	struct cid_list list;

	if (ack_first) {
		assert_true(acknowledges(answer, sent));
		answer = peer_receive(peer);
	}
	list = peer_take_cids(peer, answer);
	if (!ack_first)
		peer_expect_ack(peer, sent);
	peer_send_ack(peer, answer);
	RETURNS(list.usage, CID_SPARE);
	return list;
}

static struct fragment next_request(struct peer *peer, u8 count)
{
	return peer_next_body(peer, REQUEST_CIDS, memcpy(scratch(1), &count, 1), 1);
}

TEST(the_kernel_answers_requests_with_ids_like_the_first, ONCE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_SERVER);
	struct fragment request;
	struct cid_list list;

	peer_negotiate_cids(peer, random_cid(12, 5), PEER_CID_LEN, 0);
	peer_establish(peer);
	request = next_request(peer, 3);
	list = answer_to(peer, request);
	RETURNS(list.count, 3);
	/* A repeat means only that the ACK was lost. */
	peer_expect_ack(peer, peer_send_fragment(peer, request));
	expect_quiet_and_working(peer);

	RETURNS(answer_to(peer, next_request(peer, 0)).count, 0);
	RETURNS(answer_to(peer, next_request(peer, 255)).count, MAX_IDS - 2 - 3);
	RETURNS(answer_to(peer, next_request(peer, 1)).count, 0);
	/* The last free slot is reserved for the application. */
	OK(try_cid(peer->dtls, DTLS_NEW_CID, random_cid(12, 5)));
	peer_accept_cids(peer);
	for (size_t i = 0; i < list.count; i++) {
		RETURNS(list.each[i].len, 12);
		assert_memory_equal(list.each[i].bytes, pattern, 7);
		assert_false(same_cid(list.each[i], peer->tx.cid));
		use_id(peer, list.each[i]);
	}
	RETURNS(answer_to(peer, next_request(peer, 4)).count, 3);
}

TEST(the_kernel_makes_up_no_id_if_the_application_chose_all_of_it, ONCE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_SERVER);

	peer_negotiate_cids(peer, random_cid(KERNEL_CID_LEN, 0), PEER_CID_LEN, 0);
	peer_establish(peer);
	RETURNS(answer_to(peer, next_request(peer, 2)).count, 0);
	expect_quiet_and_working(peer);
}

static void expect_sending_with(struct peer *peer, struct cid cid, size_t spares)
{
	peer->rx_cid = cid;
	expect_nothing_sent(peer);
	assert_true(same_cid(cid_of(peer->dtls, DTLS_TX_CID), cid));
	RETURNS(info_of(peer->dtls).tx_cid_len, cid.len);
	RETURNS(info_of(peer->dtls).spare_cids, spares);
}

static void rebind(struct peer *peer)
{
	peer_rebind(peer);
	expect_nothing_received(peer);
	WAIT_UNTIL(port_of(peer_address(peer->dtls)) == port_of(local_address(peer->udp)));
}

TEST(an_immediate_id_is_used_at_once_and_replaces_the_spares, ON_1_3 | EACH_CIPHER)
{
	struct peer *peer = peer_with_cids(0);

	peer_give_cids(peer, peers_ids(CID_SPARE, 0, 3));
	expect_sending_with(peer, peer->rx_cid, 3);
	peer_give_cids(peer, peers_ids(CID_IMMEDIATE, 10, 2));
	expect_sending_with(peer, peers_id(10), 1);
	rebind(peer);
	expect_sending_with(peer, peers_id(11), 0);
}

TEST(each_move_takes_the_oldest_of_four_spares, ONCE)
{
	struct peer *peer = peer_with_cids(0);
	int place = loopback_dtls_socket();

	peer_give_cids(peer, peers_ids(CID_SPARE, 0, 1));
	peer_give_cids(peer, peers_ids(CID_SPARE, 1, 6));
	expect_sending_with(peer, peer->rx_cid, MAX_SPARES);
	rebind(peer);
	expect_sending_with(peer, peers_id(0), 3);

	peer_rebind(peer);
	OK(try_move_peer(peer->dtls, local_address(peer->udp)));
	expect_sending_with(peer, peers_id(1), 2);

	connect_to(peer->udp, local_address(place));
	set_int(peer->dtls, SOL_DTLS, DTLS_MOVE_LOCAL, place);
	peer->rx_cid = peers_id(2);
	peer_expect_text(peer, "");
	expect_sending_with(peer, peers_id(2), 1);

	for (int again = 0; again < 2; again++) {
		rebind(peer);
		expect_sending_with(peer, peers_id(3), 0);
	}
}

TEST(a_new_id_may_have_another_length, ONCE)
{
	struct cid_list longer = { CID_IMMEDIATE, 1, { pattern_cid(0, 255) } };
	struct peer *peer;
	int most;

	enter_new_namespace();
	set_mtu("lo", 1400);
	peer = peer_with_cids(0);
	most = max_payload(peer->dtls);
	RETURNS(send(peer->dtls, "begun under ", 12, MSG_MORE), 12);
	peer_give_cids(peer, longer);
	send_text(peer->dtls, "the old ID");
	peer_expect_text(peer, "begun under the old ID");
	expect_sending_with(peer, longer.each[0], 0);
	RETURNS(max_payload(peer->dtls), most + PEER_CID_LEN - 255);
}

TEST(a_fragmented_message_counts_when_whole_and_once, ONCE)
{
	struct peer *peer = peer_with_cids(0);
	struct fragment whole = peer_next_cids(peer, peers_ids(CID_SPARE, 0, 2));

	peer_send_fragment(peer, fragment_of(whole, 12, whole.len - 12));
	peer_send_fragment(peer, fragment_of(whole, 0, 5));
	skip_to_marker(peer);
	RETURNS(info_of(peer->dtls).spare_cids, 0);
	peer_send_fragment(peer, fragment_of(whole, 3, 10));
	/* A sender retransmits the fragments that were not acknowledged. */
	peer_send_fragment(peer, fragment_of(whole, 12, whole.len - 12));
	skip_to_marker(peer);
	RETURNS(info_of(peer->dtls).spare_cids, 2);

	peer_expect_ack(peer, peer_send_fragment(peer, whole));
	RETURNS(info_of(peer->dtls).spare_cids, 2);
	rebind(peer);
	expect_sending_with(peer, peers_id(0), 1);
}

static u8 expect_fatal(struct peer *peer, struct fragment message)
{
	struct record alert;

	peer_send_fragment(peer, message);
	expect_failed(peer->dtls, EPROTO);
	WAIT_UNTIL((alert = peer_receive(peer)).type == ALERT);
	RETURNS(read_number(alert.content, 1), FATAL);
	return read_number(alert.content, 2);
}

TEST(malformed_messages_are_fatal, ONCE)
{
	const struct {
		u8 type;
		const char *body;
		size_t len;
	} malformed[] = {
		{ NEW_CIDS, "\0\0", 2 },	{ NEW_CIDS, "\0\2\1a", 4 },
		{ NEW_CIDS, "\0\2\1a\1\0", 6 }, { NEW_CIDS, "\0\2\2a\1", 5 },
		{ NEW_CIDS, "\0\3\1a\1", 5 },	{ NEW_CIDS, "\0\2\1a\2", 5 },
		{ NEW_CIDS, "\0\0\0", 3 },	{ REQUEST_CIDS, "", 0 },
		{ REQUEST_CIDS, "\1\1", 2 },
	};
	struct fragment huge;
	struct peer *peer;

	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++) {
		u8 alert;

		peer = peer_with_cids(0);
		alert = expect_fatal(peer, peer_next_body(peer, malformed[i].type,
							  malformed[i].body, malformed[i].len));
		assert_true(alert == DECODE_ERROR || alert == ILLEGAL_PARAMETER);
	}
	peer = peer_with_cids(0);
	huge = peer_next_message(peer, NEW_CIDS, 16 * 1024 + 1);
	expect_fatal(peer, fragment_of(huge, 0, 100));
}

static void expect_forbidden(struct peer *peer, u8 type)
{
	struct fragment message = type == NEW_CIDS ?
					  peer_next_cids(peer, peers_ids(CID_SPARE, 0, 1)) :
					  next_request(peer, 1);

	RETURNS(expect_fatal(peer, message), UNEXPECTED_MESSAGE);
}

TEST(a_message_about_an_absent_or_empty_id_is_fatal, ONCE)
{
	expect_forbidden(peer_established(), NEW_CIDS);
	expect_forbidden(peer_established(), REQUEST_CIDS);
	expect_forbidden(peer_with_lengths(KERNEL_CID_LEN, 0, 0), NEW_CIDS);
	expect_forbidden(peer_with_lengths(0, PEER_CID_LEN, 0), REQUEST_CIDS);
}

TEST(a_key_update_does_not_overtake_a_lost_id, ONCE)
{
	struct peer *peer = peer_with_cids(0);
	struct fragment lost = peer_next_cids(peer, peers_ids(CID_SPARE, 0, 1));
	struct fragment update = peer_next_key_update(peer, false);

	peer_send_fragment(peer, update);
	expect_nothing_received(peer);
	expect_silence(peer, 50);

	peer_expect_ack(peer, peer_send_fragment(peer, lost));
	RETURNS(info_of(peer->dtls).spare_cids, 1);
	peer_expect_ack(peer, peer_send_fragment(peer, update));
	peer->tx = next_epoch(&peer->tx);
	expect_quiet_and_working(peer);
}

TEST(two_sockets_keep_each_other_supplied, ONCE)
{
	struct pair pair = pair_with_cids(loopback_listener(1), DTLS_CID_PATH_CHECKS);

	/* More rounds than a connection can hold IDs. */
	for (int round = 1; round <= MAX_IDS + 2; round++) {
		struct cid before = cid_of(pair.client, DTLS_TX_CID);

		set_int(pair.client, SOL_DTLS, DTLS_REQUEST_CIDS, 1);
		set_int(pair.server, SOL_DTLS, DTLS_REKEY, DTLS_REKEY_PEER);
		WAIT_UNTIL(info_of(pair.client).spare_cids == 1);
		move_local(pair.client, address_of(family->loopback, 0));
		expect_counter(pair.server, DTLS_STAT_MOVES, round);
		assert_false(same_cid(cid_of(pair.server, DTLS_RX_CID), before));
		send_text(pair.server, "followed");
		expect_text(pair.client, "followed");
	}
}
