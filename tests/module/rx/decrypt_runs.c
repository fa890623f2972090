// SPDX-License-Identifier: MIT
/* A packet's records are decrypted many at a time, with the result of taking each alone. */
#include <linux/sockios.h>
#include <sys/mman.h>

#include "support/batches.h"
#include "support/cids.h"

#define COUNT 40
#define LEN 100

/* Runs start once a key has been used. */
static struct peer *ready(struct peer *peer, bool gro)
{
	peer_send_text(peer, "first");
	expect_text(peer->dtls, "first");
	set_int(peer->dtls, SOL_DTLS, DTLS_GRO, gro);
	return peer;
}

/* Receives, with or without DTLS_GRO, until it has had this part of the pattern. */
static void expect_records(int fd, size_t offset, size_t count, size_t len)
{
	while (count) {
		struct message *message = receive_message(fd, count * len, 0);

		assert_true(message->len && message->len % len == 0);
		assert_int_equal(control_value(message, SOL_DTLS, DTLS_GRO),
				 message->len > len ? (int)len : -1);
		assert_memory_equal(message->data, pattern + offset, message->len);
		offset += message->len;
		count -= message->len / len;
	}
}

static void check_lengths(struct peer *peer)
{
	static const size_t lens[] = { 1, 15, 16, 17, 64, 255, 1200 };
	u64 records = 1;

	for (size_t i = 0; i < ARRAY_SIZE(lens); i++) {
		for (int gro = 0; gro < 2; gro++, records += COUNT) {
			set_int(peer->dtls, SOL_DTLS, DTLS_GRO, gro);
			queue_segments(peer, i, COUNT, lens[i]);
			flush_as_batch(peer, peer->out.len / COUNT);
			expect_records(peer->dtls, i, COUNT, lens[i]);
		}
	}
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_RECORDS), records);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_FORGERIES), 0);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_LOST), 0);
}

TEST(any_length_arrives, EACH_SUITE)
{
	check_lengths(ready(peer_established(), false));
}

TEST(also_with_connection_ids, EACH_VERSION)
{
	check_lengths(ready(peer_with_cids(0), false));
	check_lengths(ready(peer_with_lengths(DTLS_MAX_RX_CID, 1, 0), false));
}

TEST(also_with_short_headers, ON_1_3)
{
	struct peer *peer = ready(peer_established(), true);

	for (int form = 1; form < 4; form++) {
		for (size_t i = 0; i < COUNT; i++) {
			struct record record = pattern_record(i * LEN, LEN);

			record.short_seq = form & 1;
			record.no_length = form & 2;
			peer_queue(peer, record);
		}
		flush_as_batch(peer, peer->out.len / COUNT);
		expect_joined(peer->dtls, 65536, 0, COUNT * LEN, LEN);
	}
}

TEST(one_receive_decrypts_those_that_follow, EACH_VERSION)
{
	struct peer *peer = ready(peer_with_cids(0), false);

	queue_segments(peer, 0, 8, LEN);
	flush_as_batch(peer, peer->out.len / 8);
	expect_pattern(peer->dtls, 0, LEN);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_RECORDS), 1 + 8);
	RETURNS(queued_bytes(peer->dtls, SIOCINQ), LEN);
	expect_bytes(peer->dtls, MSG_PEEK, pattern + LEN, LEN);
	expect_records(peer->dtls, LEN, 7, LEN);
	expect_nothing_received(peer);
}

TEST(each_forgery_counts_once_and_spares_its_neighbours, EACH_SUITE)
{
	for (int gro = 0; gro < 2; gro++) {
		struct peer *peer = ready(peer_established(), gro);
		size_t size = LEN + record_overhead();

		/* With so low a limit there is no resynchronisation, whose attempts count too. */
		set_limits(peer->dtls, 0, 15);
		queue_segments(peer, 0, COUNT, LEN);
		peer->out.bytes[size - 1] ^= 1;
		peer->out.bytes[6 * size - 1] ^= 1;
		peer->out.bytes[7 * size - 1] ^= 1;
		peer->out.bytes[COUNT * size - 1] ^= 1;
		flush_as_batch(peer, size);
		expect_records(peer->dtls, LEN, 4, LEN);
		expect_records(peer->dtls, 7 * LEN, COUNT - 8, LEN);
		expect_nothing_received(peer);
		RETURNS(counter(peer->dtls, DTLS_STAT_RX_FORGERIES), 4);
		RETURNS(counter(peer->dtls, DTLS_STAT_RX_LOST), 4);
	}
}

TEST(a_forged_copy_does_not_bar_the_real_record, EACH_VERSION)
{
	struct peer *peer = ready(peer_established(), true);
	size_t size = LEN + record_overhead();

	set_limits(peer->dtls, 0, 15);
	queue_segments(peer, 0, 4, LEN);
	append_bytes(&peer->out, peer->out.bytes + 3 * size, size);
	peer->out.bytes[4 * size - 1] ^= 1;
	flush_as_batch(peer, size);
	expect_records(peer->dtls, 0, 4, LEN);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_FORGERIES), 1);
}

TEST(the_limit_on_forgeries_ends_the_connection_after_the_good_records, EACH_VERSION)
{
	struct peer *peer = ready(peer_established(), true);
	size_t size = LEN + record_overhead();

	set_limits(peer->dtls, 0, 3);
	queue_segments(peer, 0, 10, LEN);
	for (int i = 3; i <= 10; i++)
		peer->out.bytes[i * size - 1] ^= 1;
	flush_as_batch(peer, size);
	expect_records(peer->dtls, 0, 2, LEN);
	expect_failed(peer->dtls, EBADMSG);
}

TEST(gaps_late_records_and_replays_are_told_apart, EACH_VERSION)
{
	static const int order[] = { 0, 1, 2, 5, 6, 7, 3, 6, 7, 8, 9 };
	struct peer *peer = ready(peer_established(), true);
	size_t size = LEN + record_overhead();
	struct buffer *all;

	queue_segments(peer, 0, 10, LEN);
	all = peer_hold(peer);
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		append_bytes(&peer->out, all->bytes + order[i] * size, size);
	flush_as_batch(peer, size);
	expect_records(peer->dtls, 0, 3, LEN);
	expect_records(peer->dtls, 5 * LEN, 3, LEN);
	expect_records(peer->dtls, 3 * LEN, 1, LEN);
	expect_records(peer->dtls, 8 * LEN, 2, LEN);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_REPLAYS), 2);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_LATE), 1);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_LOST), 1);

	send_batch(peer->udp, all->bytes, all->len, size);
	expect_records(peer->dtls, 4 * LEN, 1, LEN);
	expect_nothing_received(peer);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_REPLAYS), 2 + 9);
}

/* Their types are hidden, so on the wire they look like the others. */
TEST(padding_and_control_records_within_a_run_are_seen, EACH_VERSION)
{
	struct peer *peer = ready(peer_with_cids(0), false);
	struct record padded = pattern_record(4, 1);

	padded.padding = 1;
	queue_segments(peer, 0, 2, 2);
	peer_queue(peer, padded);
	queue_segments(peer, 10, 3, 2);
	peer_queue(peer, record_of(ALERT, 0, (u8[]){ WARNING, CLOSE_NOTIFY }, 2));
	queue_segments(peer, 20, 3, 2);
	flush_as_batch(peer, peer->out.len / 10);
	expect_records(peer->dtls, 0, 2, 2);
	expect_pattern(peer->dtls, 4, 1);
	expect_records(peer->dtls, 10, 3, 2);
	RETURNS(try_receive(peer->dtls, 0), 0);
}

TEST(a_record_that_crosses_a_datagrams_end_is_invalid, EACH_VERSION)
{
	struct peer *peer = ready(peer_established(), true);
	size_t size = LEN + record_overhead();

	queue_segments(peer, 0, 7, LEN);
	flush_as_batch(peer, 3 * size + size / 2);
	expect_joined(peer->dtls, 7 * LEN, 0, 3 * LEN, LEN);
	expect_nothing_received(peer);
}

TEST(a_fault_in_the_copy_loses_no_record, EACH_VERSION)
{
	struct peer *peer = ready(peer_established(), true);
	size_t page = getpagesize();
	u8 *pages = mmap(NULL, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			 0);
	max_align_t controls[4];
	struct iovec vector = { pages + page - 10 * LEN - LEN / 2, 2 * page };
	struct msghdr header = {
		.msg_iov = &vector,
		.msg_iovlen = 1,
		.msg_control = controls,
		.msg_controllen = sizeof(controls),
	};

	OK(mprotect(pages + page, 3 * page, PROT_NONE));
	queue_segments(peer, 0, COUNT, LEN);
	flush_as_batch(peer, LEN + record_overhead());
	RETURNS(recvmsg(peer->dtls, &header, 0), 10 * LEN);
	assert_memory_equal(vector.iov_base, pattern, 10 * LEN);
	expect_records(peer->dtls, 10 * LEN, COUNT - 10, LEN);
	munmap(pages, 4 * page);
}

TEST(packets_of_another_tos_are_not_joined, ONCE | EACH_FAMILY)
{
	struct peer *peer = ready(peer_established(), true);

	for (int tos = 0; tos <= 0x20; tos += 0x20) {
		set_int(peer->udp, family->ip->level, family->ip->tos, tos);
		queue_segments(peer, tos, 8, LEN);
		flush_as_batch(peer, LEN + record_overhead());
	}
	expect_joined(peer->dtls, 65536, 0, 8 * LEN, LEN);
	expect_joined(peer->dtls, 65536, 0x20, 8 * LEN, LEN);
}

TEST(a_run_from_a_new_address_is_followed, EACH_VERSION)
{
	struct peer *peer = ready(peer_with_cids(0), true);

	peer_rebind(peer);
	queue_segments(peer, 0, 8, LEN);
	flush_as_batch(peer, peer->out.len / 8);
	expect_records(peer->dtls, 0, 8, LEN);
	expect_address(peer_address(peer->dtls), local_address(peer->udp));
}
