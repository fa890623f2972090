// SPDX-License-Identifier: MIT
/* Applications that do not read, and peers that send too much. */
#include "support/peer.h"

#define SMALL_BUFFER 16384

static struct peer *peer_with_small_buffer(void)
{
	struct peer *peer = peer_established();

	set_int(peer->dtls, SOL_SOCKET, SO_RCVBUF, SMALL_BUFFER);
	return peer;
}

/* Sends one record and waits until it has been decrypted, although nobody reads. */
static void send_and_settle(struct peer *peer, struct record record)
{
	u64 opened = counter(peer->dtls, DTLS_STAT_RX_RECORDS);

	peer_send(peer, record);
	expect_counter(peer->dtls, DTLS_STAT_RX_RECORDS, opened + 1);
	/*
	 * A drop is counted later, so use SIOCINQ to wait until the record has been fully
	 * processed.
	 */
	queued_bytes(peer->dtls, SIOCINQ);
}

/* Returns how many records are kept. */
static size_t fill_queue(struct peer *peer)
{
	size_t sent = 0;

	while (!counter(peer->dtls, DTLS_STAT_RX_DATA_DROPS)) {
		assert_true(sent * 3000 < 4 * SMALL_BUFFER);
		send_and_settle(peer, pattern_record(sent++, 3000));
	}
	return sent - 1;
}

static void expect_kept(struct peer *peer, size_t count)
{
	assert_true(count > 1);
	for (size_t i = 0; i < count; i++)
		expect_pattern(peer->dtls, i, 3000);
}

TEST(a_process_that_never_reads_acknowledges_and_rekeys, ONCE)
{
	struct peer *peer = peer_established();

	/* The kernel must make progress without any system call, even getsockopt(). */
	peer_send_text(peer, "unread");
	peer_expect_ack(peer, peer_send_fragment(peer, peer_next_message(peer, TICKET, 50)));
	for (int update = 0; update < 5; update++) {
		peer_update_key(peer, true);
		peer_send_ack(peer, peer_expect_key_update(peer, false));
		peer_allow_next_key(peer);
	}
	expect_text(peer->dtls, "unread");
}

TEST(a_full_queue_hides_no_key_update, ONCE)
{
	struct peer *peer = peer_with_small_buffer();
	size_t kept = fill_queue(peer);

	peer_update_key(peer, true);
	peer_accept_key_update(peer, peer_expect_key_update(peer, false));
	expect_kept(peer, kept);
	expect_quiet_and_working(peer);
}

TEST(a_full_queue_hides_no_alert, EACH_VERSION)
{
	struct peer *peer = peer_with_small_buffer();
	size_t kept = fill_queue(peer);

	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	wait_for_event(peer->dtls, POLLRDHUP);
	expect_kept(peer, kept);
	RETURNS(try_receive(peer->dtls, 0), 0);
}

TEST(a_full_queue_keeps_the_place_and_moves_the_window, ONCE)
{
	struct peer *peer = peer_with_small_buffer();
	size_t kept = fill_queue(peer);

	for (int leap = 0; leap < 50; leap++) {
		peer->tx.next_seq += 30000;
		send_and_settle(peer, pattern_record(0, 3000));
	}
	expect_kept(peer, kept);
	peer->tx.next_seq--;
	peer_send(peer, pattern_record(0, 3000));
	expect_nothing_received(peer);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_REPLAYS), 1);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_FORGERIES), 0);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_RESYNCS), 0);
}

static u64 records_accounted_for(int fd)
{
	return counter(fd, DTLS_STAT_RX_RECORDS) + counter(fd, DTLS_STAT_RX_QUEUE_DROPS);
}

TEST(a_flood_is_held_within_twice_the_buffer_and_counted, ONCE)
{
	const u64 flood = 400;
	struct peer *peer = peer_with_small_buffer();
	u32 budget = get_int(peer->dtls, SOL_SOCKET, SO_RCVBUF);
	u64 read = 0;

	for (u64 i = 0; i < flood; i++) {
		peer_send(peer, pattern_record(0, 1000));
		/* As in UDP, the packet that crosses a limit is still taken. */
		assert_true(socket_memory(peer->dtls, SK_MEMINFO_RMEM_ALLOC) < 2 * (budget + 4096));
	}
	WAIT_UNTIL(records_accounted_for(peer->dtls) == flood);
	while (try_receive(peer->dtls, MSG_DONTWAIT) > 0)
		read++;
	assert_in_range(read * 1000, budget / 4, budget + 1000);
	RETURNS(read + counter(peer->dtls, DTLS_STAT_RX_DATA_DROPS),
		counter(peer->dtls, DTLS_STAT_RX_RECORDS));
	RETURNS(socket_memory(peer->dtls, SK_MEMINFO_RMEM_ALLOC), 0);
}

TEST(dropped_data_is_reported_as_in_udp, ONCE)
{
	struct peer *peer = peer_with_small_buffer();

	set_int(peer->dtls, SOL_SOCKET, SO_RXQ_OVFL, 1);
	expect_kept(peer, fill_queue(peer));
	peer_send_text(peer, "after the drop");
	RETURNS(control_value(receive_message(peer->dtls, 100, 0), SOL_SOCKET, SO_RXQ_OVFL), 1);
	RETURNS(socket_memory(peer->dtls, SK_MEMINFO_DROPS), 1);
}

TEST(the_smallest_buffer_still_takes_the_largest_record, ONCE)
{
	struct peer *peer = peer_established();

	set_int(peer->dtls, SOL_SOCKET, SO_RCVBUF, 1);
	send_and_settle(peer, pattern_record(0, DTLS_MAX_RECORD));
	expect_pattern(peer->dtls, 0, DTLS_MAX_RECORD);
}

TEST(one_flooding_peer_starves_no_other, ONCE)
{
	int listener = loopback_listener(2);
	struct peer *loud = peer_established_through(listener);
	struct peer *quiet = peer_established_through(listener);

	set_int(loud->dtls, SOL_SOCKET, SO_RCVBUF, SMALL_BUFFER);
	for (int round = 0; round < 10; round++) {
		for (int i = 0; i < 40; i++)
			peer_send(loud, pattern_record(0, 4000));
		expect_quiet_and_working(quiet);
	}
	WAIT_UNTIL(counter(loud->dtls, DTLS_STAT_RX_DATA_DROPS));
	RETURNS(records_accounted_for(quiet->dtls), 10);
	expect_quiet_and_working(peer_established_through(listener));
}

TEST(control_records_for_a_stalled_link_are_capped, ONCE)
{
	struct peer *peer = peer_across(build_path());
	int queued = 0, before = 0;
	struct fragment ticket;

	set_int(peer->dtls, SOL_SOCKET, SO_SNDBUF, SMALL_BUFFER);
	run("tc qdisc add dev near0 root tbf rate 80bit burst 2k limit 4m");
	ticket = peer_next_message(peer, TICKET, 50);
	/* Each of these asks for an ACK that cannot leave. */
	for (int sent = 0; queued != before || sent < 100; sent++) {
		assert_true(queued < 512 * 1024);
		before = queued;
		peer_send_fragment(peer, ticket);
		expect_nothing_received(peer);
		queued = queued_bytes(peer->dtls, SIOCOUTQ);
	}
	assert_true(queued > SMALL_BUFFER);
}
