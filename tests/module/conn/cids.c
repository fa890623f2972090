// SPDX-License-Identifier: MIT
/* Connection IDs: how a handshake sets them, and the records that carry them. */
#include "support/cids.h"
#include "support/drops.h"

#define FLAGS_OF_IDS (DTLS_INFO_CIDS | DTLS_INFO_PATH_CHECKS)

static void expect_info(int fd, u32 flags, size_t rx_len, size_t tx_len)
{
	struct dtls_info info = info_of(fd);

	RETURNS(info.flags & FLAGS_OF_IDS, flags);
	RETURNS(info.rx_cid_len, rx_len);
	RETURNS(info.tx_cid_len, tx_len);
	RETURNS(info.spare_cids, 0);
}

static void exchange_records(struct peer *peer)
{
	const size_t sizes[] = { 1, 15, 1200, DTLS_MAX_RECORD - 1 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		send_pattern(peer->dtls, i, sizes[i]);
		RETURNS(peer_expect_pattern(peer, i, sizes[i]).wire_len,
			sizes[i] + record_overhead() + cid_overhead(peer->rx_cid.len));
		peer_queue(peer, text_record("first in its datagram"));
		peer_send(peer, pattern_record(i, sizes[i]));
		expect_text(peer->dtls, "first in its datagram");
		expect_pattern(peer->dtls, i, sizes[i]);
	}
	RETURNS(send_segments(peer->dtls, 0, 1007, 200), 1007);
	peer_expect_segments(peer, 0, 1007, 200);
	if (is_1_3()) {
		peer_update_key(peer, true);
		peer_accept_key_update(peer, peer_expect_key_update(peer, false));
		expect_quiet_and_working(peer);
	}
	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	RETURNS(try_receive(peer->dtls, 0), 0);
	OK(close(peer->dtls));
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
}

TEST(every_record_carries_its_receivers_id, EACH_SUITE)
{
	struct peer *peer = peer_with_cids(0);

	expect_info(peer->dtls, DTLS_INFO_CIDS, KERNEL_CID_LEN, PEER_CID_LEN);
	assert_true(same_cid(cid_of(peer->dtls, DTLS_RX_CID), peer->tx.cid));
	assert_true(same_cid(cid_of(peer->dtls, DTLS_TX_CID), peer->rx_cid));
	exchange_records(peer);
}

TEST(each_direction_has_a_length_of_its_own, EACH_VERSION)
{
	const size_t lengths[][2] = { { 0, 0 }, { 0, 255 }, { 32, 0 }, { 1, 1 }, { 32, 255 } };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct peer *peer = peer_with_lengths(lengths[i][0], lengths[i][1],
						      DTLS_CID_PATH_CHECKS);

		expect_info(peer->dtls, FLAGS_OF_IDS, lengths[i][0], lengths[i][1]);
		exchange_records(peer);
	}
}

TEST(the_longest_id_fits_every_cipher, EACH_SUITE)
{
	expect_quiet_and_working(peer_with_lengths(DTLS_MAX_RX_CID, 255, 0));
}

TEST(the_kernel_chooses_only_the_bytes_left_to_it, ONCE)
{
	int fd = peer_connected(DTLS_ROLE_CLIENT)->dtls;
	struct dtls_cid first, second;

	RETURNS(cid_of(fd, DTLS_RX_CID).len, 0);
	OK(try_cid(fd, DTLS_RX_CID, random_cid(20, 8)));
	first = cid_option(fd, DTLS_RX_CID);
	assert_true(first.len == 20 && first.random_len == 8);
	assert_memory_equal(first.id, pattern, 12);

	OK(try_cid(fd, DTLS_RX_CID, random_cid(20, 8)));
	second = cid_option(fd, DTLS_RX_CID);
	assert_memory_equal(second.id, pattern, 12);
	assert_memory_not_equal(first.id + 12, second.id + 12, 4);
	assert_memory_not_equal(first.id + 16, second.id + 16, 4);

	OK(try_cid(fd, DTLS_RX_CID, fixed_cid(pattern_cid(7, 5), 0)));
	assert_true(same_cid(cid_of(fd, DTLS_RX_CID), pattern_cid(7, 5)));
	RETURNS(cid_option(fd, DTLS_RX_CID).random_len, 0);
}

TEST(malformed_ids_are_refused, ONCE)
{
	const struct {
		int option;
		struct dtls_cid value;
	} refused[] = {
		{ DTLS_RX_CID, { .len = DTLS_MAX_RX_CID + 1 } },
		{ DTLS_RX_CID, { .len = 4, .random_len = 5 } },
		{ DTLS_RX_CID, { .len = 4, .random_len = 1, .id[3] = 1 } },
		{ DTLS_RX_CID, { .len = 4, .id[4] = 1 } },
		{ DTLS_RX_CID, { .len = 4, .id[255] = 1 } },
		{ DTLS_RX_CID, { .len = 4, .flags = DTLS_CID_PATH_CHECKS } },
		{ DTLS_RX_CID, { .len = 4, .flags = DTLS_CID_IMMEDIATE } },
		{ DTLS_RX_CID, { .len = 4, .flags = 0x8000 } },
		{ DTLS_TX_CID, { .len = 4, .random_len = 1 } },
		{ DTLS_TX_CID, { .len = 255, .id[255] = 1 } },
		{ DTLS_TX_CID, { .len = 4, .flags = DTLS_CID_IMMEDIATE } },
		{ DTLS_TX_CID, { .len = 4, .flags = 0x8000 } },
	};
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);

	peer_negotiate_cids(peer, random_cid(4, 4), 3, 0);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		FAILS(try_cid(peer->dtls, refused[i].option, refused[i].value), EINVAL);
	peer_establish(peer);
	expect_quiet_and_working(peer);
}

static void expect_too_early_or_late(int fd, int error)
{
	FAILS(try_cid(fd, DTLS_RX_CID, random_cid(KERNEL_CID_LEN, 4)), error);
	FAILS(try_cid(fd, DTLS_TX_CID, random_cid(PEER_CID_LEN, 0)), error);
}

TEST(the_first_key_settles_them, EACH_VERSION)
{
	expect_too_early_or_late(dtls_socket(), ENOTCONN);
	expect_too_early_or_late(loopback_listener(1), ENOTCONN);
	for (int tx_first = 0; tx_first < 2; tx_first++) {
		struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
		const struct dtls_key keys[] = { peer->dtls_rx, peer->dtls_tx };
		const int options[] = { DTLS_RX_KEY, DTLS_TX_KEY };

		peer_negotiate_cids(peer, random_cid(8, 8), 30, DTLS_CID_PATH_CHECKS);
		peer_negotiate_cids(peer, random_cid(8, 8), 2, 0);
		OK(try_key(peer->dtls, options[tx_first], keys[tx_first]));
		expect_too_early_or_late(peer->dtls, EEXIST);
		OK(try_key(peer->dtls, options[!tx_first], keys[!tx_first]));
		set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
		expect_too_early_or_late(peer->dtls, EISCONN);
		expect_info(peer->dtls, DTLS_INFO_CIDS, 8, 2);
		expect_quiet_and_working(peer);
	}
}

static int try_reserve(int fd, size_t offset, size_t len)
{
	return try_cid(fd, DTLS_RX_CID, fixed_cid(pattern_cid(offset, len), 0));
}

TEST(a_port_gives_an_id_once_and_has_one_length, ONCE)
{
	int listener = loopback_listener(1);
	int one = peer_accepted(listener)->dtls, other = peer_accepted(listener)->dtls;

	OK(try_reserve(one, 0, 4));
	FAILS(try_reserve(other, 0, 4), EADDRINUSE);
	FAILS(try_reserve(other, 1, 5), EINVAL);
	OK(try_reserve(other, 0, 0));
	OK(try_reserve(peer_connected(DTLS_ROLE_CLIENT)->dtls, 0, 4));

	OK(try_reserve(one, 1, 4));
	OK(try_reserve(other, 0, 4));
	/* A replacement that fails leaves the old ID reserved. */
	FAILS(try_reserve(other, 1, 4), EADDRINUSE);
	FAILS(try_reserve(one, 0, 4), EADDRINUSE);

	OK(close(one));
	OK(try_reserve(other, 1, 4));
	OK(try_reserve(other, 1, 5));
	OK(close(other));
	OK(try_reserve(peer_accepted(listener)->dtls, 0, 6));
}

TEST(random_ids_never_collide_and_can_run_out, ON_1_2)
{
	int listener = loopback_listener(1);
	bool taken[256] = {};
	size_t count = 0;
	int fd;

	while (fd = peer_accepted(listener)->dtls, !try_cid(fd, DTLS_RX_CID, random_cid(3, 1))) {
		u8 chosen = cid_of(fd, DTLS_RX_CID).bytes[2];

		assert_false(taken[chosen]);
		taken[chosen] = true;
		count++;
	}
	assert_int_equal(errno, EADDRINUSE);
	assert_true(count >= 64);
}

TEST(an_id_that_the_peer_declined_is_released, EACH_VERSION)
{
	int listener = loopback_listener(1);
	struct peer *peer = peer_accepted(listener);

	OK(try_reserve(peer->dtls, 0, 4));
	peer_establish(peer);
	expect_info(peer->dtls, 0, 0, 0);
	RETURNS(cid_of(peer->dtls, DTLS_RX_CID).len, 0);
	OK(try_reserve(peer_accepted(listener)->dtls, 0, 4));
	expect_quiet_and_working(peer);
}

static struct epoch handshake_epoch(struct dtls_key *key, struct cid cid)
{
	struct epoch epoch;

	*key = handshake_key();
	epoch = first_epoch(key);
	epoch.cid = cid;
	return epoch;
}

static void expect_handed_up(struct peer *peer, struct cid cid)
{
	struct dtls_key key;
	struct epoch epoch = handshake_epoch(&key, cid);
	struct buffer *flight;

	append_encrypted(&peer->out, &epoch, record_of(HANDSHAKE, 0, pattern, 300));
	append_encrypted(&peer->out, &epoch, record_of(HANDSHAKE, 0, pattern + 1, 300));
	flight = peer_hold(peer);
	peer_send_datagram(peer, flight);
	for (size_t at = 0; at < flight->len; at += flight->len / 2)
		expect_bytes(peer->dtls, MSG_DTLS_HANDSHAKE, flight->bytes + at, flight->len / 2);
}

TEST(the_librarys_epoch_passes_with_an_id_or_without, ONCE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	struct dtls_key key;
	struct epoch epoch;

	/* A client does not yet know whether the server has taken up its offer. */
	OK(try_reserve(peer->dtls, 0, KERNEL_CID_LEN));
	expect_handed_up(peer, pattern_cid(0, KERNEL_CID_LEN));
	expect_handed_up(peer, pattern_cid(0, 0));

	peer_negotiate_cids(peer, random_cid(KERNEL_CID_LEN, 4), PEER_CID_LEN, 0);
	epoch = handshake_epoch(&key, peer->rx_cid);
	append_encrypted(&peer->out, &epoch, record_of(HANDSHAKE, 0, pattern, 100));
	append_encrypted(&peer->out, &epoch, record_of(HANDSHAKE, 0, pattern, 200));
	OK(send_handshake(peer->dtls, DTLS_HANDSHAKE_DATAGRAM, peer->out.bytes, peer->out.len));
	expect_bytes(peer->udp, 0, peer->out.bytes, peer->out.len);
	peer->out.len = 0;

	OK(try_key(peer->dtls, DTLS_TX_KEY, peer->dtls_tx));
	expect_handed_up(peer, peer->tx.cid);
}

TEST(a_repeated_final_flight_with_an_id_is_acknowledged, ON_1_3)
{
	struct peer *peer = peer_connected(DTLS_ROLE_SERVER);
	struct fragment finished = { FINISHED, peer->dtls_rx.message_seq - 1, 32, 0, 32, pattern };
	struct record record = fragment_record(finished);
	struct dtls_key key;
	struct epoch epoch;

	peer_negotiate_cids(peer, random_cid(KERNEL_CID_LEN, 4), PEER_CID_LEN, 0);
	epoch = handshake_epoch(&key, peer->tx.cid);
	peer_install_keys(peer);
	OK(try_key(peer->dtls, DTLS_RX_KEY, key));
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	record.epoch = 2;
	append_encrypted(&peer->out, &epoch, record);
	peer_flush(peer);
	peer_expect_ack(peer, record);
}

TEST(finished_and_the_last_flight_carry_ids, ON_1_2 | EACH_CIPHER)
{
	static const u8 body[24] = { FINISHED, 0, 0, 12, 0, 3, [11] = 12, 0xaa };
	struct record finished = record_of(HANDSHAKE, 1, body, sizeof(body));
	struct record change = record_of(CHANGE_CIPHER_SPEC, 0, "\1", 1), early;
	struct peer *peer = peer_connected(DTLS_ROLE_SERVER);

	peer_negotiate_cids(peer, random_cid(KERNEL_CID_LEN, 4), 255, 0);
	/* As in a real flight, Finished arrives before its key is installed. */
	append_plain(&peer->out, change);
	early = peer_send(peer, finished);
	expect_handshake_record(peer->dtls, change);
	peer_install_keys(peer);
	expect_handshake_record(peer->dtls, early);

	append_plain(&peer->out, change);
	append_plain(&peer->out, finished);
	OK(send_handshake(peer->dtls, DTLS_HANDSHAKE_LAST_FLIGHT, peer->out.bytes, peer->out.len));
	peer->out.len = 0;
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	for (int lost = 0; lost < 2; lost++) {
		if (lost)
			peer_send(peer, finished);
		RETURNS(peer_expect(peer, CHANGE_CIPHER_SPEC, "\1", 1).epoch, 0);
		RETURNS(peer_expect(peer, HANDSHAKE, body, sizeof(body)).epoch, 1);
	}
}

static void queue_with_id(struct peer *peer, struct cid cid)
{
	struct cid own = peer->tx.cid;

	peer->tx.cid = cid;
	peer_queue(peer, text_record("authentic but for its ID"));
	peer->tx.cid = own;
}

/* RFC 9147 4. The epochs are the handshake's or unknown, the current one, and unknown. */
static void expect_foreign_id_to_void_the_rest(struct peer *peer)
{
	for (int ahead = -1; ahead <= 2; ahead += 1 + !ahead) {
		struct epoch foreign = peer->tx;

		foreign.number += ahead;
		foreign.cid = pattern_cid(9, KERNEL_CID_LEN);
		if (!foreign.number)
			continue;
		peer_queue(peer, text_record("before"));
		append_encrypted(&peer->out, &foreign, text_record(""));
		peer_send_text(peer, "behind it");
	}
}

TEST(a_foreign_id_voids_the_rest_of_its_datagram, EACH_VERSION)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	int each = is_1_3() ? 3 : 2;

	peer_negotiate_cids(peer, random_cid(KERNEL_CID_LEN, KERNEL_CID_LEN), PEER_CID_LEN, 0);
	peer_install_keys(peer);
	expect_foreign_id_to_void_the_rest(peer);
	expect_counter(peer->dtls, DTLS_STAT_RX_UNKNOWN_CID, each);
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	expect_foreign_id_to_void_the_rest(peer);
	for (int i = 0; i < 2 * each; i++)
		expect_text(peer->dtls, "before");
	expect_nothing_received(peer);
}

TEST(a_record_with_a_missing_or_foreign_id_is_dropped, EACH_VERSION)
{
	int listener = loopback_listener(1);
	struct peer *peer = peer_with_cids_through(listener, 0);
	struct peer *neighbour = peer_with_cids_through(listener, 0);
	const struct cid wrong[] = { {}, pattern_cid(9, KERNEL_CID_LEN) };

	start_counting_drops();
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		queue_with_id(peer, wrong[i]);
		peer_flush(peer);
		peer_queue(peer, text_record("before"));
		queue_with_id(peer, wrong[i]);
		peer_flush(peer);
		expect_text(peer->dtls, "before");
	}
	/* RFC 9147 4: one datagram never feeds two connections. */
	peer_queue(peer, text_record("before"));
	queue_with_id(peer, neighbour->tx.cid);
	peer_flush(peer);
	expect_text(peer->dtls, "before");
	expect_quiet_and_working(peer);
	expect_quiet_and_working(neighbour);
	expect_drops(NO_SOCKET, DTLS_STAT_RX_UNKNOWN_CID, 5);
}

TEST(a_connection_without_an_id_takes_no_record_with_one, EACH_VERSION)
{
	int listener = loopback_listener(1);
	struct peer *peer = peer_established_through(listener);

	peer_with_cids_through(listener, 0);
	start_counting_drops();
	queue_with_id(peer, pattern_cid(9, KERNEL_CID_LEN));
	peer_flush(peer);
	expect_quiet_and_working(peer);
	expect_drops(NO_SOCKET, DTLS_STAT_RX_UNKNOWN_CID, 1);
}

TEST(no_changed_byte_and_no_cut_goes_unnoticed, EACH_VERSION)
{
	expect_no_damage_to_pass(peer_with_cids(0));
}

TEST(every_header_form_and_any_padding_decrypts, EACH_SUITE)
{
	struct peer *peer = peer_with_cids(0);
	static const u8 zeros[20];

	for (unsigned int form = 0; form < 8; form++) {
		struct record record = record_of(DATA, 0, zeros, 1 + form);

		record.short_seq = form & 1;
		record.no_length = form & 2;
		record.padding = form & 4 ? 300 : 0;
		peer_send(peer, record);
		expect_bytes(peer->dtls, 0, zeros, record.len);
	}
	/* All padding, with no type. */
	peer_send(peer, record_of(0, 0, zeros, sizeof(zeros)));
	expect_quiet_and_working(peer);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_INVALID), 1);
}

TEST(the_largest_payload_leaves_room_for_the_id, EACH_VERSION | EACH_FAMILY)
{
	const size_t room = udp_payload(1400);
	struct peer *peer;
	size_t most;

	enter_new_namespace();
	set_mtu("lo", 1400);
	peer = peer_with_lengths(KERNEL_CID_LEN, 200, 0);
	set_int(peer->dtls, family->ip->level, family->ip->mtu_discover, IP_PMTUDISC_DO);
	most = max_payload(peer->dtls);
	FAILS(send(peer->dtls, pattern, most + 1, 0), EMSGSIZE);
	send_pattern(peer->dtls, 0, most);
	RETURNS(peer_expect_pattern(peer, 0, most).wire_len, room);

	set_int(peer->dtls, SOL_DTLS, DTLS_PADDING, 1000);
	send_pattern(peer->dtls, 0, 10);
	RETURNS(peer_expect_pattern(peer, 0, 10).padding, 1000 - 10 - 1);
	send_pattern(peer->dtls, 0, 1000);
	RETURNS(peer_expect_pattern(peer, 0, 1000).wire_len, room);
}

/* RFC 9146 5: the limit includes the type byte. */
TEST(the_type_byte_takes_one_from_the_largest_record, ON_1_2)
{
	struct peer *with_id = peer_with_lengths(0, 1, 0), *without = peer_with_lengths(1, 0, 0);

	FAILS(send(with_id->dtls, pattern, DTLS_MAX_RECORD, 0), EMSGSIZE);
	set_int(with_id->dtls, SOL_DTLS, DTLS_PADDING, 10000);
	send_pattern(with_id->dtls, 0, 12000);
	RETURNS(peer_expect_pattern(with_id, 0, 12000).padding, DTLS_MAX_RECORD - 12000 - 1);

	set_int(without->dtls, SOL_DTLS, DTLS_PADDING, 10000);
	send_pattern(without->dtls, 0, DTLS_MAX_RECORD);
	peer_expect_pattern(without, 0, DTLS_MAX_RECORD);
}

TEST(an_id_finds_only_an_established_socket, EACH_VERSION)
{
	struct peer *peer = peer_accepted(loopback_listener(1));
	int first;

	peer_negotiate_cids(peer, random_cid(KERNEL_CID_LEN, 4), PEER_CID_LEN, 0);
	peer_install_keys(peer);
	peer_send_text(peer, "by address");
	first = peer_rebind(peer);
	start_counting_drops();
	peer_send_text(peer, "too early");
	expect_drops(NO_SOCKET, DTLS_STAT_RX_UNKNOWN_CID, 1);

	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	expect_text(peer->dtls, "by address");
	expect_address(peer_address(peer->dtls), local_address(first));
	expect_nothing_received(peer);
}

#define BATCH_DATAGRAM 200

static size_t batch_content_len(const struct peer *peer)
{
	return BATCH_DATAGRAM - record_overhead() - cid_overhead(peer->tx.cid.len);
}

TEST(a_batch_that_mixes_ids_is_split, EACH_VERSION | EACH_FAMILY)
{
	/* Each digit is a datagram's sender. 2 has an unknown ID; 3 has none, but the addresses. */
	const char *const batches[] = { "0001", "1000", "020", "200", "300", "003", "0123110" };
	int listener = loopback_listener(1);
	struct buffer *batch = scratch(sizeof(*batch));
	struct peer *peers[4], *peer;

	set_int(listener, SOL_DTLS, DTLS_FOLLOW, DTLS_FOLLOW_NEVER);
	for (size_t i = 0; i < 3; i++)
		peers[i] = peer_with_cids_through(listener, 0);
	peers[3] = peer_established_through(listener);
	peers[2]->tx.cid.bytes[0] ^= 1;
	start_counting_drops();

	for (size_t round = 0; round < ARRAY_SIZE(batches); round++) {
		const char *senders = batches[round];

		batch->len = 0;
		for (size_t i = 0; senders[i]; i++) {
			peer = peers[senders[i] - '0'];
			peer_queue(peer, pattern_record(i, batch_content_len(peer)));
			append_bytes(batch, peer->out.bytes, peer->out.len);
			peer->out.len = 0;
		}
		send_batch(peers[3]->udp, batch->bytes, batch->len, BATCH_DATAGRAM);
		for (size_t i = 0; senders[i]; i++) {
			peer = peers[senders[i] - '0'];
			if (peer != peers[2])
				expect_pattern(peer->dtls, i, batch_content_len(peer));
		}
	}
	expect_drops(NO_SOCKET, DTLS_STAT_RX_UNKNOWN_CID, 3);
}

TEST(a_batch_with_one_id_stays_one_packet, EACH_VERSION)
{
	struct pair pair = pair_with_cids(loopback_listener(1), 0);
	u64 batches = counter(pair.server, DTLS_STAT_RX_BATCHES);

	set_int(pair.server, SOL_DTLS, DTLS_GRO, 1);
	RETURNS(send_segments(pair.client, 0, 20007, 500), 20007);
	RETURNS(receive_message(pair.server, 65536, 0)->len, 20007);
	RETURNS(counter(pair.server, DTLS_STAT_RX_BATCHES), batches + 1);
}
