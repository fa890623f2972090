// SPDX-License-Identifier: MIT
/* Records on the wire, against the synthetic peer. */
#include "support/peer.h"

#define REPLAY_WINDOW 1984

/* Around a cipher block, a page and the limit. */
static const size_t sizes[] = { 1, 15, 16, 17, 1200, 4097, 16383, 16384 };

TEST(one_send_is_one_record, EACH_CELL)
{
	struct peer *peer = peer_established();
	size_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct record record;

		send_pattern(peer->dtls, i, sizes[i]);
		record = peer_expect_pattern(peer, i, sizes[i]);
		RETURNS(record.seq, i);
		RETURNS(peer->in.len, sizes[i] + record_overhead());
		total += sizes[i];
	}
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_RECORDS), ARRAY_SIZE(sizes));
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_BYTES), total);

	send_pattern(peer->dtls, 0, 0);
	peer_expect_pattern(peer, 0, 0);
	FAILS(send(peer->dtls, pattern, DTLS_MAX_RECORD + 1, 0), EMSGSIZE);
	expect_nothing_sent(peer);
}

TEST(one_receive_is_one_record_and_never_an_empty_one, EACH_CELL)
{
	struct peer *peer = peer_established();
	size_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		peer_send_text(peer, "");
		peer_send(peer, pattern_record(i, sizes[i]));
		expect_pattern(peer->dtls, i, sizes[i]);
		total += sizes[i];
	}
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_RECORDS), ARRAY_SIZE(sizes));
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_BYTES), total);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_FORGERIES), 0);
}

TEST(two_sockets_talk_and_close, EACH_CELL)
{
	struct pair pair = loopback_pair();

	send_pattern(pair.client, 1, 1200);
	expect_pattern(pair.server, 1, 1200);
	send_pattern(pair.server, 2, DTLS_MAX_RECORD);
	OK(close(pair.server));
	expect_pattern(pair.client, 2, DTLS_MAX_RECORD);
	RETURNS(try_receive(pair.client, 0), 0);
}

TEST(a_datagram_may_hold_several_records, EACH_CELL)
{
	struct peer *peer = peer_established();

	for (size_t i = 0; i < 5; i++)
		peer_queue(peer, pattern_record(i, 700 * i));
	peer_flush(peer);
	for (size_t i = 1; i < 5; i++)
		expect_pattern(peer->dtls, i, 700 * i);
	expect_nothing_received(peer);
}

TEST(no_changed_byte_and_no_cut_goes_unnoticed, EACH_SUITE)
{
	expect_no_damage_to_pass(peer_established());
}

TEST(a_bad_record_spares_its_neighbours, EACH_VERSION)
{
	struct peer *peer = peer_established();

	peer_queue(peer, text_record("before"));
	peer_queue(peer, text_record("damaged"));
	peer->out.bytes[peer->out.len - 1] ^= 1;
	append_plain(&peer->out, text_record("unprotected"));
	peer_queue(peer, text_record("after"));
	append_bytes(&peer->out, "\xff trailing junk", 15);
	peer_flush(peer);
	expect_text(peer->dtls, "before");
	expect_text(peer->dtls, "after");
	expect_quiet_and_working(peer);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_NO_KEY), 1);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_INVALID), 1);
}

TEST(every_unified_header_form_decrypts, ON_1_3 | EACH_CIPHER | EACH_FAMILY)
{
	struct peer *peer = peer_established();

	for (unsigned int form = 0; form < 8; form++) {
		struct record record = pattern_record(form, 1 + form);

		record.short_seq = form & 1;
		record.no_length = form & 2;
		record.padding = form & 4 ? 300 : 0;
		peer->tx.next_seq += 100;
		peer_send(peer, record);
		peer_queue(peer, text_record("first in its datagram"));
		peer_send(peer, record);

		expect_pattern(peer->dtls, form, record.len);
		expect_text(peer->dtls, "first in its datagram");
		expect_pattern(peer->dtls, form, record.len);
	}
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_FORGERIES), 0);
}

TEST(padding_is_removed_but_zeros_in_data_stay, ON_1_3 | EACH_CIPHER)
{
	struct peer *peer = peer_established();
	static const u8 zeros[40];
	struct record record = { .type = DATA, .content = zeros, .padding = DTLS_MAX_RECORD };

	peer_send(peer, record);
	record.len = sizeof(zeros);
	record.padding -= record.len;
	peer_send(peer, record);
	expect_bytes(peer->dtls, 0, zeros, sizeof(zeros));
}

TEST(an_oversize_record_never_surfaces, EACH_VERSION)
{
	struct peer *peer = peer_established();

	peer_send(peer, pattern_record(0, DTLS_MAX_RECORD + 257));
	expect_nothing_received(peer);
	/*
	 * This one is small enough to be decrypted, so the receiver may treat it as the peer's
	 * error.
	 */
	peer_send(peer, pattern_record(0, DTLS_MAX_RECORD + 1));
	peer_send_text(peer, "next");
	if (try_receive(peer->dtls, MSG_PEEK) < 0)
		expect_failed(peer->dtls, EPROTO);
	else
		expect_text(peer->dtls, "next");
}

TEST(sent_data_is_padded_on_request, ON_1_3 | EACH_CIPHER)
{
	static const size_t lens[][2] = { { 0, 256 }, { 1, 256 }, { 255, 256 }, { 256, 512 } };
	struct peer *peer = peer_established();

	set_int(peer->dtls, SOL_DTLS, DTLS_PADDING, 256);
	for (size_t i = 0; i < ARRAY_SIZE(lens); i++) {
		send_pattern(peer->dtls, i, lens[i][0]);
		RETURNS(lens[i][0] + 1 + peer_expect_pattern(peer, i, lens[i][0]).padding,
			lens[i][1]);
	}
	RETURNS(send_segments(peer->dtls, 0, 1000, 300), 1000);
	peer_expect_segments(peer, 0, 900, 300);
	RETURNS(peer_expect_pattern(peer, 900, 100).padding, 155);
	send_pattern(peer->dtls, 0, DTLS_MAX_RECORD);
	RETURNS(peer_expect_pattern(peer, 0, DTLS_MAX_RECORD).padding, 0);
}

TEST(the_explicit_nonce_is_read_from_the_record, ON_1_2 | EACH_CIPHER)
{
	struct peer *peer = peer_established();
	struct record record = text_record("OpenSSL starts at a random nonce");

	record.explicit_nonce = 0xfedcba9876543210;
	peer_send(peer, record);
	expect_text(peer->dtls, record.content);
}

static void send_numbered(struct peer *peer, u64 seq)
{
	peer->tx.next_seq = seq;
	peer_send(peer, pattern_record(seq, 8));
}

TEST(late_records_arrive_and_replays_do_not, EACH_SUITE)
{
	const u64 top = 3000, oldest = top - REPLAY_WINDOW + 1;
	const u64 fresh[] = { top, top - 1, oldest, top - 1024, top - 64 };
	struct peer *peer = peer_established();

	for (size_t i = 0; i < ARRAY_SIZE(fresh); i++) {
		send_numbered(peer, fresh[i]);
		expect_pattern(peer->dtls, fresh[i], 8);
		send_numbered(peer, fresh[i]);
	}
	send_numbered(peer, oldest - 1);
	peer->tx.next_seq = top + 1;
	expect_quiet_and_working(peer);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_REPLAYS), ARRAY_SIZE(fresh) + 1);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_FORGERIES), 0);
}

TEST(the_window_follows_loss_but_not_forgeries, EACH_VERSION)
{
	struct peer *peer = peer_established();

	expect_nothing_received(peer);
	send_numbered(peer, 5001);
	expect_pattern(peer->dtls, 5001, 8);

	peer->tx.next_seq = 30000;
	peer_send_forgery(peer);
	send_numbered(peer, 5002);
	expect_pattern(peer->dtls, 5002, 8);
	send_numbered(peer, 30000);
	expect_pattern(peer->dtls, 30000, 8);
}

TEST(a_reflected_record_is_refused, EACH_VERSION)
{
	struct peer *peer = peer_established();

	send_text(peer->dtls, "mine");
	peer_read_datagram(peer);
	peer_send_datagram(peer, &peer->in);
	expect_nothing_received(peer);
}

TEST(a_record_from_another_port_is_refused, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_established();
	int stranger = loopback_udp_socket();

	connect_to(stranger, local_address(peer->dtls));
	peer_queue(peer, text_record("from elsewhere"));
	OK(send(stranger, peer->out.bytes, peer->out.len, 0));
	peer->out.len = 0;
	expect_quiet_and_working(peer);
}

TEST(random_datagrams_never_surface, EACH_VERSION)
{
	struct peer *peer = peer_established();

	for (int round = 0; round < 400; round++) {
		size_t len = lrand48() % 80;
		u8 junk[80];

		memcpy(junk, pattern + lrand48() % 100000, sizeof(junk));
		/* Plausible enough to pass the first checks, at least now and then. */
		if (round % 2)
			junk[0] = 0x20 + round / 2 % 32;
		else
			memcpy(junk, (u8[]){ 20 + round / 2 % 7, 0xfe, 0xfd, 0, round / 2 % 2 }, 5);
		junk[11] = 0;
		junk[12] %= 48;
		RETURNS(send(peer->udp, junk, len, 0), len);
		if (round % 40 == 39)
			expect_nothing_received(peer);
	}
	expect_nothing_sent(peer);
}
