// SPDX-License-Identifier: MIT
/* Reconstructing sequence numbers, of which only the low 16 or 8 bits are sent, after long gaps. */
#include "support/peer.h"

#define TRIALS_A_SECOND 250

TEST(a_gap_of_up_to_a_million_is_bridged, ON_1_3 | EACH_CIPHER)
{
	static const u64 gaps[] = { 32769, 65535, 65536, 1000000, 1 << 20 };
	struct peer *peer = peer_established();

	for (size_t i = 0; i < ARRAY_SIZE(gaps); i++) {
		expect_nothing_received(peer);
		peer->tx.next_seq += gaps[i];
		expect_nothing_received(peer);
	}
	assert_in_range(counter(peer->dtls, DTLS_STAT_RX_RESYNCS), ARRAY_SIZE(gaps) - 1,
			ARRAY_SIZE(gaps));
	expect_nothing_sent(peer);
}

TEST(a_gap_at_the_start_of_an_epoch_is_bridged, ONCE)
{
	struct peer *peer = peer_established();

	peer_update_key(peer, false);
	peer->tx.next_seq = 1000000;
	expect_nothing_received(peer);
}

TEST(a_gap_that_took_the_ack_of_an_update_is_bridged, ONCE)
{
	struct peer *peer = peer_established();
	struct fragment update = peer_next_key_update(peer, false);

	/* The peer never sees this ACK, so it stays under its old key. */
	peer_expect_ack(peer, peer_send_fragment(peer, update));
	peer->tx.next_seq += 1000000;
	peer_expect_ack(peer, peer_send_fragment(peer, update));
	expect_nothing_received(peer);
}

TEST(a_longer_gap_only_takes_longer, ONCE)
{
	struct peer *peer = peer_established();

	peer->tx.next_seq += 5000000;
	WAIT_UNTIL((peer_send_text(peer, "found"), try_receive(peer->dtls, MSG_DONTWAIT) > 0));
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_RESYNCS), 1);
}

TEST(a_gap_of_a_million_is_bridged_with_8_bit_numbers, ONCE)
{
	struct record record = text_record("short");
	struct peer *peer = peer_established();
	long start = now_ms();
	u64 trials;

	/* Such a long search is made only for a peer that is known to send 8-bit numbers. */
	record.short_seq = true;
	peer->tx.next_seq = 1000000;
	peer_send(peer, record);
	peer->tx.next_seq = 0;
	peer_send(peer, record);
	expect_text(peer->dtls, "short");
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_FORGERIES), 1);

	peer->tx.next_seq = 1000000;
	peer_send(peer, record);
	expect_text(peer->dtls, "short");
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_RESYNCS), 1);

	/* The search has used up the budget of trial decryptions for the next 15 seconds. */
	trials = counter(peer->dtls, DTLS_STAT_RX_FORGERIES);
	peer_send_forgery(peer);
	expect_nothing_received(peer);
	assert_true(counter(peer->dtls, DTLS_STAT_RX_FORGERIES) == trials + 1 ||
		    now_ms() - start > 14000);
}

static u64 trials_for(struct peer *peer, u64 forgeries)
{
	for (u64 i = 0; i < forgeries; i++) {
		peer_send_forgery(peer);
		expect_nothing_received(peer);
	}
	return counter(peer->dtls, DTLS_STAT_RX_FORGERIES) - forgeries;
}

TEST(the_search_is_rate_limited_and_recovers, ONCE)
{
	long start = now_ms();
	struct peer *peer = peer_established();
	u64 trials = trials_for(peer, 200);

	/* A search that has begun is finished. */
	assert_in_range(trials, 16, 16 + TRIALS_A_SECOND * (1001 + now_ms() - start) / 1000);
	peer->tx.next_seq += 1000000;
	WAIT_UNTIL((peer_send_text(peer, "found"), try_receive(peer->dtls, MSG_DONTWAIT) > 0));
}

TEST(the_search_spends_a_sixteenth_of_the_forgery_limit, ONCE)
{
	struct peer *peer = peer_established();

	set_limits(peer->dtls, 0, 1600);
	RETURNS(trials_for(peer, 50), 1600 / 16);
	/* A new key will allow searches again. */
	peer_expect_key_update(peer, true);
}

#define BATCH 64
#define BATCHES (200000 / BATCH)
#define BATCHES_A_WRAP (65536 / BATCH)

/* The batch's records hold their own sequence numbers. */
static void number_batch(u32 numbers[BATCH], u32 batch)
{
	for (u32 i = 0; i < BATCH; i++)
		numbers[i] = batch * BATCH + i;
}

/* Captures a batch that @from's socket sent, and decrypts its first record independently. */
static void capture_batch(struct peer *from, u32 batch, struct buffer *datagram)
{
	u32 numbers[BATCH];

	number_batch(numbers, batch);
	RETURNS(write(from->dtls, numbers, sizeof(numbers)), sizeof(numbers));
	peer_read_datagram(from);
	datagram->len = 0;
	append_bytes(datagram, from->in.bytes, from->in.len);
	RETURNS(peer_expect(from, DATA, numbers, sizeof(*numbers)).seq, numbers[0]);
	from->in_at = from->in.len;
}

static void deliver_batch(struct peer *to, u32 batch, const struct buffer *datagram)
{
	u32 numbers[BATCH];

	number_batch(numbers, batch);
	peer_send_datagram(to, datagram);
	for (size_t at = 0; at < sizeof(numbers);) {
		struct message *message = receive_message(to->dtls, sizeof(numbers) - at, 0);

		assert_true(message->len &&
			    !memcmp(message->data, (u8 *)numbers + at, message->len));
		at += message->len;
	}
}

TEST(records_survive_loss_and_reordering_at_each_wrap, ONCE)
{
	struct peer *from = peer_established(), *to = peer_connected(DTLS_ROLE_CLIENT);
	struct buffer *current = scratch(sizeof(*current)), *late = scratch(sizeof(*late));

	to->dtls_rx = from->dtls_tx;
	peer_establish(to);
	set_int(from->dtls, SOL_DTLS, DTLS_SEGMENT, sizeof(u32));
	set_int(from->udp, SOL_UDP, UDP_GRO, 1);
	set_int(to->dtls, SOL_DTLS, DTLS_GRO, 1);
	for (u32 batch = 0; batch < BATCHES; batch++) {
		/* Of the four batches around a wrap, the outer two are lost and the others swap. */
		u32 phase = batch < 2 ? 4 : (batch + 2) % BATCHES_A_WRAP;

		restart_watchdog();
		capture_batch(from, batch, phase == 1 ? late : current);
		if (phase == 2 || phase > 3)
			deliver_batch(to, batch, current);
		if (phase == 2)
			deliver_batch(to, batch - 1, late);
	}
	RETURNS(counter(to->dtls, DTLS_STAT_RX_FORGERIES), 0);
}
