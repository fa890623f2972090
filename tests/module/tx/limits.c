// SPDX-License-Identifier: MIT
/* The usage limits of a key, and what happens when they are reached. */
#include <math.h>

#include "support/peer.h"

/* In either version such a record counts 100 blocks. */
#define RECORD_LEN 1583
#define RECORDS_ALLOWED 15
/* A key reaches its soft limit at 3/4 of its hard limit. */
#define RECORDS_WHILE_FRESH 11

static void send_records(struct peer *peer, int count)
{
	while (count--) {
		send_pattern(peer->dtls, 0, RECORD_LEN);
		peer_expect_pattern(peer, 0, RECORD_LEN);
	}
}

static struct peer *peer_with_worn_key(bool replaceable)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);

	if (is_1_3() && !replaceable)
		peer->dtls_tx.message_seq = UINT16_MAX;
	set_limits(peer->dtls, 100 * RECORDS_ALLOWED, 0);
	peer_establish(peer);
	if (is_1_3() && !replaceable) {
		set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
		peer_accept_key_update(peer, peer_expect_key_update(peer, false));
	}
	send_records(peer, RECORDS_WHILE_FRESH);
	RETURNS(events_of(peer->dtls), POLLOUT);
	RETURNS(info_of(peer->dtls).flags, 0);
	return peer;
}

/* Uses up the key, and returns the KeyUpdate that must come on the way. */
static struct record use_up_key(struct peer *peer)
{
	const int left = RECORDS_ALLOWED - RECORDS_WHILE_FRESH;
	struct record update = {};

	for (int i = 0; i < left; i++)
		send_pattern(peer->dtls, 0, RECORD_LEN);
	for (int i = 0; i < left + 1; i++) {
		struct record record = peer_receive(peer);

		if (record.type == DATA)
			continue;
		peer_check_key_update(peer, record, false);
		update = record;
	}
	RETURNS(update.type, HANDSHAKE);
	return update;
}

TEST(each_cipher_has_its_limits_which_can_only_be_lowered, EACH_SUITE)
{
	bool ccm = strstr(suite->aead, "ccm"), gcm = strstr(suite->aead, "gcm");
	u64 blocks = exp2(ccm ? 33 : gcm ? 34.5 : 48), forgeries = exp2(ccm ? 23.5 : 36);
	int fd = peer_established()->dtls;

	/* The rest is kept for control records. */
	blocks -= blocks / 16;
	assert_true(limits_of(fd).blocks == blocks && limits_of(fd).forgeries == forgeries);
	set_limits(fd, blocks - 1, forgeries + 1);
	assert_true(limits_of(fd).blocks == blocks - 1 && limits_of(fd).forgeries == forgeries);
	set_limits(fd, UINT64_MAX, 1000);
	assert_true(limits_of(fd).blocks == blocks && limits_of(fd).forgeries == 1000);
}

TEST(a_key_at_its_soft_limit_is_replaced_and_sends_wait_for_that, ON_1_3 | EACH_CIPHER)
{
	struct peer *peer = peer_with_worn_key(true);
	struct record update = use_up_key(peer);
	pid_t sender;

	FAILS(try_send(peer->dtls, MSG_DONTWAIT), EAGAIN);
	RETURNS(events_of(peer->dtls), 0);
	/* Control records have a reserve. */
	peer_update_key(peer, false);

	sender = start_child();
	if (!sender) {
		set_timeout(peer->dtls, SO_SNDTIMEO, 0);
		send_text(peer->dtls, "waited");
		_exit(0);
	}
	wait_until_asleep(sender);
	peer_accept_key_update(peer, update);
	RETURNS(peer_expect_text(peer, "waited").epoch, 4);
	expect_child_success(sender);
	RETURNS(info_of(peer->dtls).tx_blocks, 2);
}

TEST(the_new_key_wakes_poll, ONCE)
{
	struct peer *peer = peer_with_worn_key(true);
	struct record update = use_up_key(peer);
	pid_t waiter = child_waiting_for(peer->dtls, POLLOUT);

	peer_accept_key_update(peer, update);
	expect_child_success(waiter);
}

TEST(an_alert_ends_the_wait_for_a_key, ONCE)
{
	struct peer *peer = peer_with_worn_key(true);
	pid_t sender;

	use_up_key(peer);
	set_timeout(peer->dtls, SO_SNDTIMEO, 20);
	FAILS(try_send(peer->dtls, 0), EAGAIN);
	set_timeout(peer->dtls, SO_SNDTIMEO, 0);
	sender = start_child();
	if (!sender) {
		FAILS(try_send(peer->dtls, 0), ECONNRESET);
		_exit(0);
	}
	wait_until_asleep(sender);
	peer_send_alert(peer, FATAL, HANDSHAKE_FAILURE);
	expect_child_success(sender);
}

TEST(a_key_that_cannot_be_replaced_warns_and_expires, EACH_VERSION)
{
	struct peer *peer = peer_with_worn_key(false);
	pid_t waiter = child_waiting_for(peer->dtls, POLLPRI);

	send_records(peer, 1);
	expect_child_success(waiter);
	RETURNS(info_of(peer->dtls).flags, DTLS_INFO_KEY_EXPIRING);
	send_records(peer, RECORDS_ALLOWED - RECORDS_WHILE_FRESH - 1);
	FAILS(try_send(peer->dtls, 0), EKEYEXPIRED);
	FAILS(try_send(peer->dtls, MSG_DONTWAIT), EKEYEXPIRED);

	expect_nothing_received(peer);
	OK(close(peer->dtls));
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
}

TEST(a_send_that_starts_below_the_limit_completes, ON_1_2)
{
	struct peer *peer = peer_with_worn_key(false);

	send_records(peer, RECORDS_ALLOWED - RECORDS_WHILE_FRESH - 1);
	RETURNS(send_segments(peer->dtls, 0, 3000, 1000), 3000);
	peer_expect_segments(peer, 0, 3000, 1000);
	FAILS(try_send(peer->dtls, 0), EKEYEXPIRED);
}

TEST(sent_message_numbers_never_wrap, ONCE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);

	peer->dtls_tx.message_seq = UINT16_MAX - 1;
	peer_establish(peer);
	for (int left = 0; left < 2; left++) {
		set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
		peer_accept_key_update(peer, peer_expect_key_update(peer, false));
	}
	FAILS(try_set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0), EKEYEXPIRED);
	peer_update_key(peer, true);
	expect_quiet_and_working(peer);
}

TEST(received_message_numbers_never_wrap, ONCE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);

	peer->dtls_rx.message_seq = UINT16_MAX;
	peer_establish(peer);
	peer_expect_ack(peer, peer_send_fragment(peer, peer_next_message(peer, TICKET, 50)));
	peer_send_fragment(peer, peer_next_message(peer, TICKET, 50));
	expect_nothing_received(peer);
	RETURNS(info_of(peer->dtls).tickets, 1);
}

/*
 * The count includes the trial decryptions that each forgery causes, so it may rise by more
 * than one.
 */
static void forge_until(struct peer *peer, u64 count)
{
	for (u64 seen; (seen = counter(peer->dtls, DTLS_STAT_RX_FORGERIES)) < count;) {
		peer_send_forgery(peer);
		/* poll() decrypts the record sooner than the worker would. */
		events_of(peer->dtls);
		WAIT_UNTIL(counter(peer->dtls, DTLS_STAT_RX_FORGERIES) > seen);
	}
}

TEST(too_many_forgeries_end_the_connection, EACH_VERSION)
{
	struct peer *peer = peer_established();

	set_limits(peer->dtls, 0, 64);
	forge_until(peer, 63);
	expect_nothing_received(peer);
	forge_until(peer, 64);
	expect_failed(peer->dtls, EBADMSG);
	/* In DTLS 1.3 it has asked for a new key on the way. */
	if (is_1_3())
		peer_expect_key_update(peer, true);
	peer_expect_alert(peer, FATAL, BAD_RECORD_MAC);
}

TEST(half_as_many_forgeries_ask_for_a_key_with_a_fresh_count, ONCE)
{
	struct peer *peer = peer_established();

	/* A sixteenth of this limit rounds to zero, so no sequence number search uses any of it. */
	set_limits(peer->dtls, 0, 14);
	forge_until(peer, 6);
	expect_quiet_and_working(peer);
	forge_until(peer, 7);
	peer_accept_key_update(peer, peer_expect_key_update(peer, true));
	forge_until(peer, 13);
	expect_quiet_and_working(peer);

	peer_update_key(peer, false);
	expect_nothing_received(peer);
	forge_until(peer, 13 + 6);
	expect_quiet_and_working(peer);
}

TEST(half_as_many_forgeries_warn_where_there_is_no_new_key, ON_1_2)
{
	struct peer *peer = peer_established();

	set_limits(peer->dtls, 0, 10);
	for (int i = 0; i < 5; i++) {
		assert_false(events_of(peer->dtls) & POLLPRI);
		peer_send_forgery(peer);
		expect_nothing_received(peer);
	}
	assert_true(events_of(peer->dtls) & POLLPRI);
}

TEST(forgeries_cost_an_old_key_its_life_but_not_the_connection, ONCE)
{
	struct peer *peer = peer_established();
	struct epoch old, current;

	set_limits(peer->dtls, 0, 14);
	peer_expect_ack(peer, peer_send_fragment(peer, peer_next_key_update(peer, false)));
	old = peer->tx;
	peer->tx = next_epoch(&old);
	expect_nothing_received(peer);
	current = peer->tx;

	peer->tx = old;
	forge_until(peer, 14);
	peer_send_text(peer, "under a key that is spent");
	peer->tx = current;
	expect_quiet_and_working(peer);
}

TEST(forgeries_under_the_next_key_count_too, ONCE)
{
	struct peer *peer = peer_established();

	set_limits(peer->dtls, 0, 64);
	peer->tx = next_epoch(&peer->tx);
	forge_until(peer, 64);
	peer_send_text(peer, "under a key that is spent");
	expect_failed(peer->dtls, EBADMSG);
}
