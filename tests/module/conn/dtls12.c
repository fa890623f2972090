// SPDX-License-Identifier: MIT
/* What only DTLS 1.2 has: a last flight that nobody acknowledges, and renegotiation. */
#include "support/peer.h"

#define LAST_FLIGHT DTLS_HANDSHAKE_LAST_FLIGHT

static const u8 finished[24] = { FINISHED, 0, 0, 12, 0, 3, [11] = 12, 0xaa };

static struct record send_finished(struct peer *peer)
{
	return peer_send(peer, record_of(HANDSHAKE, 0, finished, sizeof(finished)));
}

/* A ticket in one datagram, then ChangeCipherSpec and Finished in another. */
static void send_last_flight(struct peer *peer)
{
	struct record ticket = record_of(HANDSHAKE, 0, pattern, 300);
	struct record change = record_of(CHANGE_CIPHER_SPEC, 0, "\1", 1);
	struct buffer *second = scratch(sizeof(*second));

	ticket.seq = 5;
	change.seq = 6;
	append_plain(second, change);
	append_plain(second, record_of(HANDSHAKE, 1, finished, sizeof(finished)));
	OK(send_handshake_record(peer->dtls, LAST_FLIGHT, ticket));
	OK(send_handshake(peer->dtls, LAST_FLIGHT, second->bytes, second->len));
}

/* Epoch 0 needs fresh numbers too, or the peer's replay window drops the records. */
static void expect_last_flight(struct peer *peer, u64 *next_plain_seq)
{
	struct record ticket = peer_expect(peer, HANDSHAKE, pattern, 300), change;

	RETURNS(peer->in_at, peer->in.len);
	change = peer_expect(peer, CHANGE_CIPHER_SPEC, "\1", 1);
	assert_true(peer->in_at < peer->in.len);
	RETURNS(peer_expect(peer, HANDSHAKE, finished, sizeof(finished)).epoch, 1);
	assert_true(*next_plain_seq <= ticket.seq && ticket.seq < change.seq);
	*next_plain_seq = change.seq + 1;
}

static struct peer *finish_handshake(enum dtls_role role, u64 *next_plain_seq)
{
	struct peer *peer = peer_keyed(role);

	expect_handshake_record(peer->dtls, send_finished(peer));
	send_last_flight(peer);
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	expect_last_flight(peer, next_plain_seq);
	return peer;
}

TEST(a_lost_last_flight_is_resent_while_the_server_waits_in_recv, ON_1_2 | EACH_CIPHER)
{
	u64 next_plain_seq = 0;
	struct peer *peer = finish_handshake(DTLS_ROLE_SERVER, &next_plain_seq);
	pid_t server = start_child();

	if (!server) {
		expect_text(peer->dtls, "complete");
		_exit(0);
	}
	for (int lost = 0; lost < 2; lost++) {
		wait_until_asleep(server);
		send_finished(peer);
		expect_last_flight(peer, &next_plain_seq);
	}
	peer_send_text(peer, "complete");
	expect_child_success(server);
	assert_true(counter(peer->dtls, DTLS_STAT_TX_RETRANSMITS) >= 2);
}

TEST(a_resuming_client_resends_but_only_for_a_fresh_finished, ON_1_2 | EACH_FAMILY)
{
	u64 next_plain_seq = 0;
	struct peer *peer = finish_handshake(DTLS_ROLE_CLIENT, &next_plain_seq);

	send_finished(peer);
	expect_last_flight(peer, &next_plain_seq);

	peer->tx.next_seq--;
	send_finished(peer);
	append_plain(&peer->out, record_of(HANDSHAKE, 0, finished, sizeof(finished)));
	peer_flush(peer);
	expect_quiet_and_working(peer);
}

TEST(the_last_flight_is_resent_for_four_minutes, ON_1_2)
{
	u64 next_plain_seq = 0;
	struct peer *peer = finish_handshake(DTLS_ROLE_SERVER, &next_plain_seq);

	sleep_seconds(235);
	send_finished(peer);
	expect_last_flight(peer, &next_plain_seq);
	sleep_seconds(10);
	send_finished(peer);
	expect_quiet_and_working(peer);
}

TEST(other_handshake_messages_are_dropped, ON_1_2)
{
	struct peer *peer = peer_established();

	peer_send_fragment(peer, peer_next_key_update(peer, true));
	expect_quiet_and_working(peer);
	expect_counter(peer->dtls, DTLS_STAT_RX_UNEXPECTED, 1);
}

TEST(the_end_that_spoke_first_does_not_answer_finished, ON_1_2)
{
	struct peer *peer = peer_established();

	send_finished(peer);
	expect_quiet_and_working(peer);
}

TEST(the_last_flight_has_limits, ON_1_2)
{
	struct record record = record_of(HANDSHAKE, 0, pattern, 100);
	int fd = peer_keyed(DTLS_ROLE_SERVER)->dtls;

	for (int i = 0; i < 128; i++)
		OK(send_handshake_record(fd, LAST_FLIGHT, record));
	FAILS(send_handshake_record(fd, LAST_FLIGHT, record), ENOBUFS);

	fd = peer_keyed(DTLS_ROLE_SERVER)->dtls;
	record.len = 8192 - CLASSIC_HEADER_LEN;
	for (int i = 0; i < 4; i++)
		OK(send_handshake_record(fd, LAST_FLIGHT, record));
	FAILS(send_handshake_record(fd, LAST_FLIGHT, record), ENOBUFS);
}

TEST(renegotiation_is_refused_with_a_warning, ON_1_2)
{
	for (int role = DTLS_ROLE_CLIENT; role <= DTLS_ROLE_SERVER; role++) {
		struct peer *peer = peer_connected(role);

		peer_establish(peer);
		if (role == DTLS_ROLE_CLIENT)
			peer_send_fragment(peer, peer_next_message(peer, HELLO_REQUEST, 0));
		else
			peer_send_fragment(peer, peer_next_message(peer, CLIENT_HELLO, 100));
		peer_expect_alert(peer, WARNING, NO_RENEGOTIATION);
		expect_quiet_and_working(peer);
		RETURNS(info_of(peer->dtls).flags, 0);
		FAILS(try_set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0), EOPNOTSUPP);
	}
}

TEST(all_48_sequence_bits_count, ON_1_2 | EACH_CIPHER)
{
	struct peer *peer = peer_established();

	peer->tx.next_seq = (1ULL << 48) - 2;
	expect_nothing_received(peer);
	peer->tx.next_seq = (1ULL << 32) - 1;
	peer_send_text(peer, "far behind");
	peer->tx.next_seq = (1ULL << 48) - 1;
	expect_nothing_received(peer);
}

/* RFC 6347 4.1 */
TEST(epoch_0_still_arrives_after_the_keys_are_set, ON_1_2)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_CLIENT);
	struct record late = record_of(HANDSHAKE, 0, pattern, 40);

	append_plain(&peer->out, late);
	peer_flush(peer);
	expect_handshake_record(peer->dtls, late);
}
