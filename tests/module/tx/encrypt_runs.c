// SPDX-License-Identifier: MIT
/* A batch's records are encrypted many at a time, and may share datagrams. */
#include <sys/mman.h>

#include "support/batches.h"
#include "support/cids.h"

#define COUNT 40

static void check_lengths(struct peer *peer)
{
	static const size_t lens[] = { 1, 15, 16, 17, 64, 255, 1200 };

	set_int(peer->udp, SOL_UDP, UDP_GRO, 1);
	for (size_t i = 0; i < ARRAY_SIZE(lens); i++) {
		RETURNS(send_segments(peer->dtls, i, COUNT * lens[i], lens[i]), COUNT * lens[i]);
		peer_expect_segments(peer, i, COUNT * lens[i], lens[i]);
		RETURNS(sendmmsg(peer->dtls, batch_of(lens[i])->headers, COUNT, 0), COUNT);
		peer_expect_segments(peer, 0, COUNT * lens[i], lens[i]);
	}
}

TEST(any_length_leaves, EACH_SUITE)
{
	check_lengths(peer_established());
}

/* ChaCha20's key stream comes in pieces whose sizes depend on the length, up to five blocks. */
TEST(each_short_length_passes_both_ways, EACH_SUITE)
{
	struct peer *peer = peer_established();

	for (size_t len = 1; len <= 330; len++) {
		RETURNS(send(peer->dtls, pattern, len, 0), len);
		peer_expect_segments(peer, 0, len, len);
		queue_segments(peer, 0, 1, len);
		peer_flush(peer);
		expect_joined(peer->dtls, len, 0, len, -1);
	}
}

TEST(also_with_connection_ids_and_padding, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(0);

	check_lengths(peer_with_lengths(1, 255, 0));
	check_lengths(peer);
	set_int(peer->dtls, SOL_DTLS, DTLS_PADDING, 16);
	check_lengths(peer);
}

TEST(a_fault_sends_the_records_before_it, EACH_VERSION)
{
	struct peer *peer = peer_established();
	size_t page = getpagesize();
	u8 *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			 0);

	OK(mprotect(pages + page, page, PROT_NONE));
	memcpy(pages + page - 550, pattern, 550);
	set_int(peer->dtls, SOL_DTLS, DTLS_SEGMENT, 100);
	RETURNS(send(peer->dtls, pages + page - 550, 2000, 0), 500);
	peer_expect_segments(peer, 0, 500, 100);
	expect_nothing_sent(peer);
	munmap(pages, 2 * page);
}

/* MSG_BATCH leaves them in the socket, numbered but not yet encrypted. */
TEST(records_that_wait_for_a_batch_outlast_a_key_update, ON_1_3)
{
	struct peer *peer = peer_established();
	struct record update;

	set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
	update = peer_expect_key_update(peer, false);
	peer_allow_next_key(peer);
	for (int i = 0; i < 3; i++)
		RETURNS(send(peer->dtls, pattern + 100 * i, 100, MSG_BATCH), 100);
	peer_send_ack(peer, update);
	FAILS(try_receive(peer->dtls, MSG_DONTWAIT), EAGAIN);
	send_pattern(peer->dtls, 300, 100);
	for (int i = 0; i < 3; i++)
		RETURNS(peer_expect_pattern(peer, 100 * i, 100).epoch, 3);
	RETURNS(peer_expect_pattern(peer, 300, 100).epoch, 4);
}

static struct peer *packing_peer(void)
{
	struct peer *peer = peer_across(build_path());

	set_mtu("near0", 1400);
	set_int(peer->dtls, SOL_DTLS, DTLS_PACK, 1);
	return peer;
}

/* The records must fill datagrams of @most of them. */
static void expect_packed(struct peer *peer, size_t count, size_t len, size_t most)
{
	for (size_t at = 0; at < count; at += most) {
		size_t records = count - at < most ? count - at : most;

		peer_read_datagram(peer);
		RETURNS(peer->in.len, records * (len + record_overhead()));
		peer_expect_segments(peer, at * len, records * len, len);
	}
}

TEST(packed_records_fill_the_path_mtu, EACH_VERSION | EACH_FAMILY)
{
	static const size_t lens[] = { 10, 64, 300, 700 };
	struct peer *peer = packing_peer();

	for (size_t i = 0; i < ARRAY_SIZE(lens); i++) {
		size_t most = udp_payload(1400) / (lens[i] + record_overhead());

		RETURNS(send_segments(peer->dtls, 0, COUNT * lens[i], lens[i]), COUNT * lens[i]);
		expect_packed(peer, COUNT, lens[i], most);
		RETURNS(sendmmsg(peer->dtls, batch_of(lens[i])->headers, COUNT, 0), COUNT);
		expect_packed(peer, COUNT, lens[i], most);
	}
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_BATCHES), 2 * ARRAY_SIZE(lens));
}

/* The peer fails on a datagram that ends within a record. */
TEST(packed_records_of_mixed_sizes_stay_whole_and_in_order, EACH_VERSION)
{
	struct peer *peer = packing_peer();
	struct batch *batch = batch_of(1);
	size_t datagrams = 0;

	for (size_t i = 0; i < 200; i++)
		batch->vectors[i].iov_len = i % 50 == 49 ? 1300 : 1 + i * 37 % (i < 100 ? 40 : 300);
	RETURNS(sendmmsg(peer->dtls, batch->headers, 200, 0), 200);
	for (size_t i = 0; i < 200; i++) {
		datagrams += peer->in_at == peer->in.len;
		peer_expect_pattern(peer, i, batch->vectors[i].iov_len);
		assert_true(peer->in.len <= udp_payload(1400));
	}
	assert_true(datagrams < 50);
}

TEST(packed_datagrams_keep_to_a_peers_record_limit, EACH_VERSION)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	const size_t len = 103 - record_overhead();

	peer->dtls_tx.record_limit = 512;
	peer_establish(peer);
	set_int(peer->dtls, SOL_DTLS, DTLS_PACK, 1);
	/* Five of these records would exceed the limit by less than one's overhead. */
	RETURNS(send_segments(peer->dtls, 0, COUNT * len, len), COUNT * len);
	expect_packed(peer, COUNT, len, 4);
}

TEST(packed_records_arrive_joined, EACH_VERSION)
{
	struct pair pair = loopback_pair();

	set_int(pair.client, SOL_DTLS, DTLS_PACK, 1);
	set_int(pair.server, SOL_DTLS, DTLS_GRO, 1);
	RETURNS(send_segments(pair.client, 0, 60 * 500 + 7, 500), 60 * 500 + 7);
	expect_joined(pair.server, 65536, 0, 60 * 500 + 7, 500);
}
