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
	/* A later send must not be merged into the same record. */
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
		RETURNS((offset - start) % max_payload(peer->dtls), 0);
		if (stalled)
			release_loopback("8mbit");
		stalled = false;
		wait_for_event(peer->dtls, POLLOUT);
	}
	peer_expect_segments(peer, start, end - start, max_payload(peer->dtls));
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
	/* If the host stalled for that long, the first half was rightly sent as its own record. */
	len = now_ms() - start < 100 ? 1000 : 500;
	assert_in_range(peer_receive(peer).len, len, 1000);
}

/* Longer than a partial record waits for the rest of its data */
#define STALL_US 300000
#define FRAME 1316
#define STALLED (30 * FRAME)

static struct peer *peer_with_frames(void)
{
	struct peer *peer = peer_established();

	set_int(peer->dtls, SOL_DTLS, DTLS_SEGMENT, FRAME);
	set_int(peer->udp, SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20);
	return peer;
}

static pid_t child_sending_file(int fd, int file, size_t len, unsigned int cpu)
{
	pid_t child = start_child();

	if (!child) {
		use_cpu(cpu);
		RETURNS(sendfile(fd, file, &(off_t){ 0 }, len), len);
		_exit(0);
	}
	return child;
}

TEST(sendfile_keeps_the_size_while_the_link_stalls, ONCE)
{
	const size_t frames = PATTERN_LEN / FRAME;
	struct peer *peer;
	pid_t child;

	enter_new_namespace();
	set_mtu("lo", 1500);
	peer = peer_with_frames();
	set_int(peer->dtls, SOL_SOCKET, SO_SNDBUF, 1);
	stall_loopback();
	child = child_sending_file(peer->dtls, file_of(pattern, PATTERN_LEN), frames * FRAME, 0);
	WAIT_UNTIL(queued_bytes(peer->dtls, SIOCOUTQ));
	wait_until_asleep(child);
	usleep(STALL_US);

	/* A running splice does not absorb another thread's partial message either. */
	set_int(peer->dtls, SOL_SOCKET, SO_SNDBUFFORCE, 1 << 20);
	RETURNS(send(peer->dtls, "be", 2, MSG_MORE), 2);
	release_loopback("80mbit");
	peer_expect_segments(peer, 0, frames * FRAME, FRAME);
	expect_child_success(child);
	send_text(peer->dtls, "at");
	peer_expect_text(peer, "beat");
}

/*
 * The socket has room for a little more, but gives no POLLOUT. It holds a partial record of
 * 500 bytes.
 */
static struct peer *peer_with_stalled_tail(void)
{
	struct peer *peer;

	enter_new_namespace();
	set_mtu("lo", 1500);
	peer = peer_with_frames();
	stall_loopback();
	splice_pattern(peer->dtls, 0, STALLED, 0);
	/* The kernel doubles this. */
	set_int(peer->dtls, SOL_SOCKET, SO_SNDBUF, queued_bytes(peer->dtls, SIOCOUTQ) * 3 / 4);
	splice_pattern(peer->dtls, STALLED, 500, SPLICE_F_MORE);
	assert_false(events_of(peer->dtls) & POLLOUT);
	return peer;
}

TEST(a_tail_waits_while_its_writer_waits_for_room, ONCE)
{
	struct peer *peer = peer_with_stalled_tail();

	usleep(STALL_US);
	splice_pattern(peer->dtls, STALLED + 500, FRAME - 500, 0);
	release_loopback("80mbit");
	peer_expect_segments(peer, 0, STALLED + FRAME, FRAME);
}

/* A task of higher priority stands in for a slow disk: both delay the call between chunks. */
TEST(sendfile_keeps_the_size_while_its_task_is_held_up, ONCE)
{
	struct peer *peer = peer_with_frames();
	pid_t hog = start_child();

	if (!hog) {
		OK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
		for (int i = 0; i < 3; i++) {
			u64 sent = counter(peer->dtls, DTLS_STAT_TX_RECORDS);

			WAIT_UNTIL(counter(peer->dtls, DTLS_STAT_TX_RECORDS) > sent || i);
			for (long end = now_ms() + STALL_US / 1000; now_ms() < end;)
				;
			usleep(2000);
		}
		_exit(0);
	}
	wait_until_asleep(hog);
	RETURNS(sendfile(peer->dtls, file_of(pattern, PATTERN_LEN), NULL, PATTERN_LEN),
		PATTERN_LEN);
	peer_expect_segments(peer, 0, PATTERN_LEN, FRAME);
	expect_child_success(hog);
}

/* Splices, in one call, more pipe buffers than the kernel hands to a socket at once. */
static pid_t child_splicing(int fd, const u8 *bytes, size_t len)
{
	pid_t child = start_child();
	int ends[2];

	if (!child) {
		OK(pipe(ends));
		OK(fcntl(ends[1], F_SETPIPE_SZ, 2 * PATTERN_LEN));
		RETURNS(write(ends[1], bytes, len), len);
		RETURNS(splice(ends[0], NULL, fd, NULL, len, 0), len);
		_exit(0);
	}
	return child;
}

TEST(other_writers_go_between_whole_records, ONCE)
{
	const size_t frames = PATTERN_LEN / FRAME;
	size_t from_file = 0, from_zeros = 0, beats = 0;
	u8 *zeros = scratch(PATTERN_LEN);
	struct peer *peer = peer_with_frames();
	pid_t children[] = {
		child_sending_file(peer->dtls, file_of(pattern, PATTERN_LEN), frames * FRAME, 1),
		child_splicing(peer->dtls, zeros, frames * FRAME),
	};

	while (counter(peer->dtls, DTLS_STAT_TX_RECORDS) < 2 * frames + beats && beats < 2000) {
		send_text(peer->dtls, "beat");
		beats++;
		usleep(500);
	}
	while (from_file < frames || from_zeros < frames || beats) {
		struct record record = peer_receive(peer);

		if (record.len == 4 && !memcmp(record.content, "beat", 4)) {
			beats--;
			continue;
		}
		RETURNS(record.len, FRAME);
		if (!memcmp(record.content, zeros, FRAME))
			from_zeros++;
		else
			assert_false(memcmp(record.content, pattern + FRAME * from_file++, FRAME));
	}
	expect_child_success(children[0]);
	expect_child_success(children[1]);
}

TEST(no_thread_overtakes_the_tail_of_a_call_that_has_returned, ONCE)
{
	struct peer *peer = peer_with_stalled_tail();
	pid_t child = start_child();

	if (!child) {
		RETURNS(sendfile(peer->dtls, file_of(pattern + STALLED + 500, FRAME - 500), NULL,
				 FRAME - 500),
			FRAME - 500);
		_exit(0);
	}
	expect_child_success(child);
	splice_pattern(peer->dtls, STALLED + FRAME, 500, SPLICE_F_MORE);
	child = start_child();
	if (!child) {
		send_text(peer->dtls, "follows");
		_exit(0);
	}
	expect_child_success(child);
	release_loopback("80mbit");
	peer_expect_segments(peer, 0, STALLED + FRAME + 500, FRAME);
	peer_expect_text(peer, "follows");
}

TEST(sendfile_finishes_a_message_that_another_thread_began, ONCE)
{
	struct peer *peer = peer_with_frames();

	RETURNS(send(peer->dtls, pattern, 10, MSG_MORE), 10);
	expect_child_success(child_sending_file(peer->dtls, file_of(pattern + 10, 9000), 9000, 0));
	peer_expect_segments(peer, 0, 10 + 9000, FRAME);
}

TEST(a_tail_that_has_no_route_is_counted_and_reported, ONCE)
{
	struct peer *peer = peer_with_stalled_tail();

	run("ip address flush dev lo");
	OK(shutdown(peer->dtls, SHUT_WR));
	RETURNS(get_int(peer->dtls, SOL_SOCKET, SO_ERROR), ENETUNREACH);
	/* The other is close_notify. */
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_ERRORS), 2);
	run("tc qdisc del dev lo root");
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
TEST(decrypting_never_writes_to_a_senders_file, EACH_SUITE)
{
	struct peer *peer = peer_established();
	struct buffer *encrypted;
	int file;

	peer_queue(peer, pattern_record(0, 9000));
	encrypted = peer_hold(peer);
	file = file_of(encrypted->bytes, encrypted->len);
	RETURNS(sendfile(peer->udp, file, NULL, encrypted->len), encrypted->len);
	expect_pattern(peer->dtls, 0, 9000);
	expect_file(file, encrypted->bytes, encrypted->len);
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
		struct buffer *encrypted;
		pthread_t thread;
		ssize_t got;

		peer_queue(peer, pattern_record(0, len));
		encrypted = peer_hold(peer);
		memcpy(page, encrypted->bytes, encrypted->len);
		RETURNS(sendfile(peer->udp, file, &(off_t){ 0 }, encrypted->len), encrypted->len);
		RETURNS(pthread_create(&thread, NULL, flip, &flipper), 0);
		/* Let the writer start, but before the worker would take the record. */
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
