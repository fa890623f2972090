// SPDX-License-Identifier: MIT
/* Many records a call, and one packet a batch. */
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "support/batches.h"

#define GSO_RECORDS 64

#ifdef __aarch64__
static bool cpu_has_aes(void)
{
	return getauxval(AT_HWCAP) & HWCAP_AES;
}

static bool uses_the_cpu(const char *driver)
{
	return strstr(driver, "aes-ce");
}
#else
static bool cpu_has_aes(void)
{
	return __builtin_cpu_supports("aes");
}

static bool uses_the_cpu(const char *driver)
{
	return strstr(driver, "aesni") || strstr(driver, "vaes");
}
#endif

TEST(aes_runs_on_the_cpus_instructions, EACH_SUITE)
{
	struct dtls_info info = info_of(peer_established()->dtls);
	bool aes = suite->cipher != DTLS_CIPHER_CHACHA20_POLY1305;

	if (aes && !cpu_has_aes())
		SKIP("this CPU has no AES instructions");
	assert_non_null(strstr(info.driver, aes ? "aes" : "chacha20"));
	if (!aes)
		return;
	assert_true(uses_the_cpu(info.driver));
	/* The generic GCM template would combine the CPU's counter mode with a slow GHASH. */
	assert_null(strstr(info.driver, "gcm_base"));
	assert_null(strstr(info.driver, "aes-generic"));
}

TEST(segments_leave_as_one_packet, EACH_CELL)
{
	struct peer *peer = gro_peer();

	RETURNS(send_segments(peer->dtls, 0, 10 * 500 + 7, 500), 10 * 500 + 7);
	peer_read_datagram(peer);
	RETURNS(peer->in.len, 10 * 500 + 7 + 11 * record_overhead());
	peer_expect_segments(peer, 0, 10 * 500 + 7, 500);
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_BATCHES), 1);
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_RECORDS), 11);
}

TEST(sendmmsg_leaves_as_one_packet, EACH_CELL)
{
	struct batch *batch = batch_of(300);
	struct peer *peer = gro_peer();

	RETURNS(sendmmsg(peer->dtls, batch->headers, 12, 0), 12);
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_BATCHES), 1);
	RETURNS(batch->headers[11].msg_len, 300);
	peer_read_datagram(peer);
	RETURNS(peer->in.len, 12 * (300 + record_overhead()));
	peer_expect_segments(peer, 0, 12 * 300, 300);
}

TEST(a_batch_arrives_as_one_packet_and_is_joined, EACH_CELL)
{
	struct peer *peer = peer_established();

	set_int(peer->dtls, SOL_DTLS, DTLS_GRO, 1);
	queue_segments(peer, 0, 10, 500);
	peer_queue(peer, pattern_record(5000, 7));
	flush_as_batch(peer, 500 + record_overhead());
	expect_joined(peer->dtls, 65536, 0, 5007, 500);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_BATCHES), 1);
}

TEST(each_segment_is_a_datagram_of_its_own, EACH_VERSION | EACH_FAMILY)
{
	struct peer *peer = peer_established();

	set_int(peer->dtls, SOL_DTLS, DTLS_SEGMENT, 1000);
	send_pattern(peer->dtls, 0, 3500);
	for (size_t at = 0; at < 3500; at += 1000)
		RETURNS(peer_expect_pattern(peer, at, at < 3000 ? 1000 : 500).wire_len,
			peer->in.len);

	/* The control message overrides the option, also to turn it off. */
	RETURNS(send_segments(peer->dtls, 0, 3500, 0), 3500);
	peer_expect_pattern(peer, 0, 3500);
	send_pattern(peer->dtls, 0, 999);
	peer_expect_pattern(peer, 0, 999);
}

TEST(a_segmented_send_has_limits, EACH_VERSION | EACH_FAMILY)
{
	struct peer *peer = peer_established();

	FAILS(send_segments(peer->dtls, 0, 129, 1), EINVAL);
	FAILS(send_segments(peer->dtls, 0, 65537, 1000), EMSGSIZE);
	RETURNS(send_segments(peer->dtls, 0, 128, 1), 128);
	peer_expect_segments(peer, 0, 128, 1);
	RETURNS(counter(peer->dtls, DTLS_STAT_TX_BATCHES), 128 / GSO_RECORDS);

	/* With their headers, these are more than one IP packet can hold. */
	RETURNS(send_segments(peer->dtls, 0, 65536, 1024), 65536);
	peer_expect_segments(peer, 0, 65536, 1024);
	RETURNS(send_segments(peer->dtls, 0, 65536, 16383), 65536);
	peer_expect_segments(peer, 0, 65536, 16383);
	expect_nothing_sent(peer);
}

TEST(a_packet_that_the_firewall_refuses_is_an_error, ONCE)
{
	int file = OK(memfd_create("file", 0));
	struct peer *peer;

	enter_new_namespace();
	peer = peer_established();
	run("nft 'add table inet t; add chain inet t c { type filter hook output priority 0; %s }'",
	    "policy drop;");
	FAILS(try_send(peer->dtls, 0), EPERM);
	FAILS(send_segments(peer->dtls, 0, 10000, 100), EPERM);

	/* What sendfile() has encrypted counts as sent, so the error is left in SO_ERROR. */
	RETURNS(write(file, pattern, 100), 100);
	RETURNS(sendfile(peer->dtls, file, &(off_t){ 0 }, 100), 100);
	RETURNS(get_int(peer->dtls, SOL_SOCKET, SO_ERROR), EPERM);
}

TEST(sendmmsg_keeps_mixed_sizes_apart_and_in_order, EACH_VERSION)
{
	struct batch *batch = batch_of(100);
	struct peer *peer = peer_established();

	for (size_t i = 100; i < 200; i++)
		batch->vectors[i].iov_len = i == 150 ? DTLS_MAX_RECORD : lrand48() % 3 * 600;
	RETURNS(sendmmsg(peer->dtls, batch->headers, 200, 0), 200);
	for (size_t i = 0; i < 200; i++)
		RETURNS(peer_expect_pattern(peer, i * 100, batch->vectors[i].iov_len).wire_len,
			peer->in.len);
}

static void expect_batch_to_stop_at_10(struct peer *peer, struct batch *batch)
{
	RETURNS(sendmmsg(peer->dtls, batch->headers, 20, 0), 10);
	peer_expect_segments(peer, 0, 10 * 100, 100);
	expect_nothing_sent(peer);
}

TEST(sendmmsg_delivers_what_came_before_a_fault, ONCE)
{
	struct peer *peer = peer_established();
	struct batch *batch = batch_of(100);

	batch->vectors[10].iov_len = DTLS_MAX_RECORD + 1;
	expect_batch_to_stop_at_10(peer, batch);
	batch->vectors[10] = (struct iovec){ NULL, 100 };
	expect_batch_to_stop_at_10(peer, batch);
}

/* The system call gives up without telling the socket that the batch is over. */
TEST(records_left_queued_by_a_bad_iovec_still_leave, ONCE)
{
	struct peer *peer = peer_established();
	struct batch *batch = batch_of(100);

	batch->headers[10].msg_hdr.msg_iov = NULL;
	expect_batch_to_stop_at_10(peer, batch);

	RETURNS(sendmmsg(peer->dtls, batch->headers, 20, 0), 10);
	OK(close(peer->dtls));
	peer_expect_segments(peer, 0, 10 * 100, 100);
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
}

TEST(recvmmsg_gives_one_record_a_message, ONCE)
{
	struct peer *peer = peer_established();
	struct batch *batch = batch_of(100);
	u8 *space = scratch(20 * 100);

	for (size_t i = 0; i < 20; i++)
		batch->vectors[i].iov_base = space + i * 100;
	queue_segments(peer, 0, 15, 100);
	flush_as_batch(peer, 100 + record_overhead());
	RETURNS(recvmmsg(peer->dtls, batch->headers, 20, MSG_WAITFORONE, NULL), 15);
	assert_memory_equal(space, pattern, 15 * 100);
}

TEST(joining_never_truncates_and_needs_the_control_message, EACH_VERSION)
{
	struct peer *peer = peer_established();

	queue_segments(peer, 0, 10, 100);
	peer_flush(peer);
	expect_joined(peer->dtls, 1000, 0, 100, -1);
	set_int(peer->dtls, SOL_DTLS, DTLS_GRO, 1);
	expect_pattern(peer->dtls, 100, 100);
	RETURNS(receive_message(peer->dtls, 1000, MSG_PEEK)->len, 100);
	expect_joined(peer->dtls, 299, 200, 200, 100);
	expect_joined(peer->dtls, 199, 400, 100, -1);
	expect_joined(peer->dtls, 1000, 500, 500, 100);
}

TEST(joining_stops_at_another_size, EACH_VERSION)
{
	struct peer *peer = peer_established();

	set_int(peer->dtls, SOL_DTLS, DTLS_GRO, 1);
	queue_segments(peer, 0, 2, 100);
	queue_segments(peer, 200, 2, 200);
	queue_segments(peer, 600, 2, 50);
	peer_flush(peer);
	expect_joined(peer->dtls, 9000, 0, 200, 100);
	expect_joined(peer->dtls, 9000, 200, 450, 200);
	expect_joined(peer->dtls, 9000, 650, 50, -1);
}

TEST(joining_has_limits, ONCE)
{
	struct peer *peer = peer_established();

	set_int(peer->dtls, SOL_SOCKET, SO_RCVBUFFORCE, 1 << 20);
	set_int(peer->dtls, SOL_DTLS, DTLS_GRO, 1);
	queue_segments(peer, 0, 70, 10);
	peer_flush(peer);
	expect_joined(peer->dtls, 100000, 0, 640, 10);
	expect_joined(peer->dtls, 100000, 640, 60, 10);

	for (size_t i = 0; i < 4; i++)
		peer_send(peer, pattern_record(i * 16384, 16384));
	expect_counter(peer->dtls, DTLS_STAT_RX_BATCHES, 5);
	expect_joined(peer->dtls, 100000, 0, 3 * 16384, 16384);
	expect_joined(peer->dtls, 100000, 3 * 16384, 16384, -1);
}

TEST(each_datagram_of_a_batch_stands_alone, ONCE)
{
	struct peer *peer = peer_established();
	struct record to_the_end = pattern_record(300, 102);
	size_t segment = 100 + record_overhead();

	/* The second is not DTLS, the third is forged, and the fourth has no length field. */
	queue_segments(peer, 0, 3, 100);
	peer->out.bytes[segment] = 0xff;
	peer->out.bytes[3 * segment - 1] ^= 1;
	to_the_end.no_length = true;
	peer_queue(peer, to_the_end);
	queue_segments(peer, 500, 1, 100);
	flush_as_batch(peer, segment);
	expect_pattern(peer->dtls, 0, 100);
	expect_pattern(peer->dtls, 300, 102);
	expect_pattern(peer->dtls, 500, 100);

	/* Junk at the front does not cause the other segments to be dropped. */
	queue_segments(peer, 0, 2, 100);
	peer->out.bytes[0] = 0xff;
	flush_as_batch(peer, segment);
	expect_pattern(peer->dtls, 100, 100);
}
