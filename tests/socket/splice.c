// SPDX-License-Identifier: MIT
/* sendfile() and splice(), both ways. */
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "support/peer.h"

static int file_of(const void *bytes, size_t len)
{
	int file = OK(memfd_create("payload", 0));

	RETURNS(pwrite(file, bytes, len, 0), len);
	return file;
}

static void expect_file(int file, const void *bytes, size_t len)
{
	u8 *content = scratch(len + 1);

	RETURNS(pread(file, content, len + 1, 0), len);
	assert_false(memcmp(content, bytes, len));
}

TEST(sendfile_cuts_records_of_the_segment_size, EACH_CELL)
{
	struct peer *peer = peer_established();
	int file = file_of(pattern, 12000);
	off_t offset = 4093;

	set_int(peer->dtls, SOL_DTLS, DTLS_SEGMENT, 1001);
	RETURNS(sendfile(peer->dtls, file, &offset, 7001), 7001);
	RETURNS(offset, 4093 + 7001);
	peer_expect_segments(peer, 4093, 7001, 1001);
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_BATCHES), 1);
	expect_file(file, pattern, 12000);
}

TEST(sendfile_keeps_the_size_across_the_pipes_refills, EACH_VERSION)
{
	struct peer *peer = peer_established();
	int file = file_of(pattern, PATTERN_LEN);

	RETURNS(max_payload(peer->dtls), 16383);
	RETURNS(sendfile(peer->dtls, file, &(off_t){ 1 }, PATTERN_LEN - 1), PATTERN_LEN - 1);
	peer_expect_segments(peer, 1, PATTERN_LEN - 1, 16383);

	set_int(peer->dtls, SOL_DTLS, DTLS_SEGMENT, 333);
	RETURNS(sendfile(peer->dtls, file, &(off_t){ 7 }, 150000), 150000);
	peer_expect_segments(peer, 7, 150000, 333);
	expect_nothing_sent(peer);
}

TEST(sendfile_past_the_end_sends_the_tail, ONCE)
{
	struct peer *peer = peer_established();

	set_int(peer->dtls, SOL_DTLS, DTLS_SEGMENT, 1000);
	RETURNS(sendfile(peer->dtls, file_of(pattern, 2500), NULL, 1 << 20), 2500);
	/* A later send must not be glued to it. */
	send_text(peer->dtls, "apart");
	peer_expect_segments(peer, 0, 2500, 1000);
	peer_expect_text(peer, "apart");

	RETURNS(sendfile(peer->dtls, file_of(pattern, 2500), NULL, 1 << 20), 2500);
	peer_expect_segments(peer, 0, 2500, 1000);
}

TEST(sendfile_is_exact_through_eagain_with_a_tiny_buffer, EACH_VERSION)
{
	const off_t start = 4097, end = 150001;
	int file = file_of(pattern, PATTERN_LEN);
	off_t offset = start;
	struct peer *peer;
	ssize_t sent;

	enter_new_namespace();
	set_mtu("lo", 1500);
	peer = peer_established();
	set_int(peer->dtls, SOL_SOCKET, SO_SNDBUF, 1);
	set_nonblocking(peer->dtls);
	stall_loopback();
	for (bool stalled = true; offset < end;) {
		off_t before = offset;

		sent = sendfile(peer->dtls, file, &offset, end - offset);
		RETURNS(offset, before + (sent < 0 ? 0 : sent));
		assert_true(offset < end || !stalled);
		if (sent > 0)
			continue;
		FAILS(sent, EAGAIN);
		if (stalled)
			release_loopback("8mbit");
		stalled = false;
		wait_for_event(peer->dtls, POLLOUT);
	}
	for (offset = start; offset < end;) {
		struct record record = peer_receive(peer);

		assert_in_range(record.len, 1, max_payload(peer->dtls));
		assert_false(memcmp(record.content, pattern + offset, record.len));
		offset += record.len;
	}
	RETURNS(offset, end);
	expect_file(file, pattern, PATTERN_LEN);
}

static void splice_pattern(int fd, size_t offset, size_t len, int flags)
{
	int ends[2];

	OK(pipe(ends));
	RETURNS(write(ends[1], pattern + offset, len), len);
	RETURNS(splice(ends[0], NULL, fd, NULL, len, flags), len);
}

TEST(a_spliced_tail_waits_for_more_but_not_for_ever, ONCE)
{
	struct peer *peer = peer_established();
	size_t len;
	long start;

	set_int(peer->dtls, SOL_DTLS, DTLS_SEGMENT, 1000);
	start = now_ms();
	splice_pattern(peer->dtls, 0, 1500, SPLICE_F_MORE);
	peer_expect_segments(peer, 0, 1500, 1000);
	assert_true(now_ms() - start >= 100);

	start = now_ms();
	splice_pattern(peer->dtls, 0, 500, SPLICE_F_MORE);
	splice_pattern(peer->dtls, 500, 500, 0);
	/* On a host that stalled for that long, the first half has rightly left alone. */
	len = now_ms() - start < 100 ? 1000 : 500;
	assert_in_range(peer_receive(peer).len, len, 1000);
}

TEST(close_sends_a_spliced_tail_first, ONCE)
{
	struct peer *peer = peer_established();

	splice_pattern(peer->dtls, 0, 500, SPLICE_F_MORE);
	OK(close(peer->dtls));
	peer_expect_pattern(peer, 0, 500);
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
}

TEST(splicing_out_gives_one_record_a_call, EACH_VERSION | EACH_FAMILY)
{
	struct peer *peer = peer_established();
	u8 *content = scratch(20000);
	int ends[2];

	OK(pipe(ends));
	peer_send_forgery(peer);
	peer_send(peer, pattern_record(0, 16384));
	peer_send(peer, pattern_record(16384, 9));
	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	RETURNS(splice(peer->dtls, NULL, ends[1], NULL, 30000, 0), 16384);
	RETURNS(splice(peer->dtls, NULL, ends[1], NULL, 30000, 0), 9);
	RETURNS(splice(peer->dtls, NULL, ends[1], NULL, 30000, 0), 0);
	RETURNS(read(ends[0], content, 20000), 16384 + 9);
	assert_false(memcmp(content, pattern, 16384 + 9));
}

/* Over loopback the receiver gets the very pages of the sender's file. */
TEST(opening_never_writes_to_a_senders_file, EACH_SUITE)
{
	struct peer *peer = peer_established();
	struct buffer *sealed;
	int file;

	peer_queue(peer, pattern_record(0, 9000));
	sealed = peer_hold(peer);
	file = file_of(sealed->bytes, sealed->len);
	RETURNS(sendfile(peer->udp, file, NULL, sealed->len), sealed->len);
	expect_pattern(peer->dtls, 0, 9000);
	expect_file(file, sealed->bytes, sealed->len);
}

TEST(nothing_is_spliced_before_the_handshake_ends, EACH_VERSION)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_CLIENT);
	int ends[2];

	OK(pipe(ends));
	FAILS(sendfile(peer->dtls, file_of(pattern, 100), NULL, 100), ENOTCONN);
	FAILS(splice(peer->dtls, NULL, ends[1], NULL, 100, 0), ENOTCONN);
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	expect_nothing_sent(peer);
}

TEST(refused_records_count_as_sent_and_the_next_call_hears_of_it, ONCE)
{
	struct peer *peer;
	off_t offset = 0;

	enter_new_namespace();
	peer = peer_established();
	set_int(peer->dtls, SOL_IP, IP_RECVERR, 1);
	run("tc qdisc add dev lo root pfifo limit 0");
	RETURNS(sendfile(peer->dtls, file_of(pattern, 500), &offset, 500), 500);
	RETURNS(offset, 500);
	run("tc qdisc del dev lo root");
	FAILS(try_send(peer->dtls, 0), ENOBUFS);
	expect_nothing_sent(peer);
}

struct flipper {
	u8 *byte;
	bool stop;
};

static void *flip(void *arg)
{
	struct flipper *flipper = arg;

	use_cpu(1);
	while (!__atomic_load_n(&flipper->stop, __ATOMIC_RELAXED))
		__atomic_fetch_xor(flipper->byte, 1, __ATOMIC_RELAXED);
	return NULL;
}

/* A cipher may read a byte once for the tag, and again for the plaintext. */
TEST(a_sender_that_keeps_writing_to_its_page_alters_no_record, EACH_VERSION)
{
	const size_t len = 3000, page_len = 4096;
	int file = file_of(pattern, page_len), opened = 0, altered = 0;
	u8 *page = mmap(NULL, page_len, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	struct peer *peer = peer_established();
	u8 *content = scratch(len);

	assert_true(page != MAP_FAILED);
	for (int round = 0; round < 100; round++) {
		struct flipper flipper = { .byte = page + len / 2 };
		struct buffer *sealed;
		pthread_t thread;
		ssize_t got;

		peer_queue(peer, pattern_record(0, len));
		sealed = peer_hold(peer);
		memcpy(page, sealed->bytes, sealed->len);
		RETURNS(sendfile(peer->udp, file, &(off_t){ 0 }, sealed->len), sealed->len);
		RETURNS(pthread_create(&thread, NULL, flip, &flipper), 0);
		/* Until it is at work, but for less than a worker would leave the record alone. */
		for (long end = now_ms() + 4; now_ms() < end;)
			sched_yield();
		got = recv(peer->dtls, content, len, MSG_DONTWAIT);
		__atomic_store_n(&flipper.stop, true, __ATOMIC_RELAXED);
		RETURNS(pthread_join(thread, NULL), 0);
		opened += got > 0;
		altered += got > 0 && memcmp(content, pattern, len);
	}
	OK(munmap(page, page_len));
	assert_int_not_equal(opened, 0);
	assert_int_equal(altered, 0);
}
