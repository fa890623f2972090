// SPDX-License-Identifier: MIT
/* The channel through which a library runs the handshake. */
#include "support/peer.h"

#define DATAGRAM DTLS_HANDSHAKE_DATAGRAM
#define MAX_GROWTH 24

static void expect_no_handshake_record(int fd)
{
	FAILS(try_receive(fd, MSG_DTLS_HANDSHAKE | MSG_DONTWAIT), EAGAIN);
}

TEST(the_librarys_epochs_pass_unchanged, ON_1_3 | EACH_FAMILY)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	struct dtls_key key = handshake_key();
	struct epoch epoch = first_epoch(&key);
	struct buffer *flight = &peer->out;
	size_t first_len;

	peer_queue_hello(peer);
	first_len = flight->len;
	append_encrypted(flight, &epoch, record_of(HANDSHAKE, 0, pattern, 900));
	RETURNS(send_handshake(peer->dtls, DATAGRAM, flight->bytes, flight->len), flight->len);
	expect_bytes(peer->udp, 0, flight->bytes, flight->len);

	peer_send_datagram(peer, flight);
	wait_for_event(peer->dtls, POLLIN);
	expect_bytes(peer->dtls, MSG_DTLS_HANDSHAKE | MSG_PEEK, flight->bytes, first_len);
	expect_bytes(peer->dtls, MSG_DTLS_HANDSHAKE, flight->bytes, first_len);
	expect_bytes(peer->dtls, MSG_DTLS_HANDSHAKE, flight->bytes + first_len,
		     flight->len - first_len);
	expect_no_handshake_record(peer->dtls);
	assert_false(events_of(peer->dtls) & POLLIN);
}

/* A control record of the kernel's epoch, which the library may both send and receive. */
static struct record control_record(void)
{
	static const u8 finished[24] = { FINISHED, 0, 0, 12, [11] = 12 };
	static const u8 ack[18] = { 0, 16, [9] = 2 };

	if (is_1_3())
		return record_of(ACK, 3, ack, sizeof(ack));
	return record_of(HANDSHAKE, 1, finished, sizeof(finished));
}

TEST(the_kernel_numbers_and_encrypts_its_epoch, EACH_SUITE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_SERVER);
	struct record control = control_record();
	struct buffer *flight;

	control.seq = 77;
	append_plain(&peer->out, record_of(HANDSHAKE, 0, pattern, 40));
	append_plain(&peer->out, control);
	flight = peer_hold(peer);
	FAILS(send_handshake(peer->dtls, DATAGRAM, flight->bytes, flight->len), ENOKEY);

	peer_install_keys(peer);
	for (u64 seq = 0; seq < 2; seq++) {
		RETURNS(send_handshake(peer->dtls, DATAGRAM, flight->bytes, flight->len),
			flight->len);
		RETURNS(peer_expect(peer, HANDSHAKE, pattern, 40).epoch, 0);
		assert_in_range(peer->in.len, peer->in_at + 1, flight->len + MAX_GROWTH);
		RETURNS(peer_expect(peer, control.type, control.content, control.len).seq, seq);
	}
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	send_text(peer->dtls, "data");
	RETURNS(peer_expect_text(peer, "data").seq, 2);
}

TEST(control_records_are_handed_up_once_and_only_if_authentic, EACH_SUITE)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_CLIENT);
	struct record first, second;

	/*
	 * A plaintext record with the kernel's epoch would look as if the kernel had decrypted
	 * it.
	 */
	append_plain(&peer->out, control_record());
	peer_flush(peer);
	peer_send_forgery(peer);
	first = peer_send(peer, control_record());
	peer->tx.next_seq--;
	peer_send(peer, control_record());
	peer_send_text(peer, "data");
	second = peer_send(peer, control_record());

	expect_handshake_record(peer->dtls, first);
	expect_handshake_record(peer->dtls, second);
	expect_no_handshake_record(peer->dtls);
}

TEST(plaintext_never_poses_as_a_decrypted_record, EACH_VERSION)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	struct record marker = record_of(HANDSHAKE, 0, pattern, 40);

	for (u64 epoch = 1; epoch <= 4; epoch++)
		append_plain(&peer->out, record_of(HANDSHAKE, epoch, pattern, 40));
	append_plain(&peer->out, marker);
	peer_flush(peer);
	expect_handshake_record(peer->dtls, marker);
	peer_install_keys(peer);
	expect_handshake_record(peer->dtls, peer_send(peer, control_record()));
}

TEST(data_and_malformed_flights_are_refused, EACH_VERSION)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_SERVER);
	const struct record refused[] = {
		record_of(DATA, 0, "clear", 5),
		record_of(DATA, kernel_epoch(), "early", 5),
		record_of(is_1_3() ? HANDSHAKE : ACK, kernel_epoch(), pattern, 18),
		record_of(CHANGE_CIPHER_SPEC, kernel_epoch(), "\1", 1),
		record_of(ALERT, kernel_epoch() + 1, "\1\0", 2),
	};
	int fd = peer->dtls;

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		FAILS(send_handshake_record(fd, DATAGRAM, refused[i]), EINVAL);
	FAILS(send_handshake_record(fd, 3, control_record()), EINVAL);
	FAILS(send_handshake_record(fd,
				    is_1_3() ? DTLS_HANDSHAKE_LAST_FLIGHT : DTLS_HANDSHAKE_TICKET,
				    control_record()),
	      EINVAL);
	FAILS(send_handshake(fd, DATAGRAM, "not a record", 12), EINVAL);
	FAILS(send_handshake(fd, DATAGRAM, "", 0), EINVAL);
	FAILS(send_handshake(fd, DATAGRAM, NULL, 20), EFAULT);
	FAILS(send_handshake(fd, DATAGRAM, pattern, 70000), EMSGSIZE);
	FAILS(send_with(fd, "x", 1, (struct control){ SOL_DTLS, DTLS_HANDSHAKE, "", 1 }), EINVAL);

	peer_queue_hello(peer);
	FAILS(send_handshake(fd, DATAGRAM, peer->out.bytes, peer->out.len - 1), EINVAL);
	/* A record that the library encrypted under the kernel's key would repeat a nonce. */
	peer_queue(peer, text_record("sealed"));
	FAILS(send_handshake(fd, DATAGRAM, peer->out.bytes, peer->out.len), EINVAL);

	set_int(fd, SOL_DTLS, DTLS_ESTABLISH, 1);
	expect_nothing_sent(peer);
}

TEST(the_channel_closes_for_good, EACH_VERSION)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_SERVER);

	peer_send_hello(peer);
	wait_for_event(peer->dtls, POLLIN);
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	RETURNS(events_of(peer->dtls), POLLOUT);
	for (u32 kind = DATAGRAM; kind <= DTLS_HANDSHAKE_TICKET; kind++)
		FAILS(send_handshake_record(peer->dtls, kind, control_record()), EISCONN);
	FAILS(try_receive(peer->dtls, MSG_DTLS_HANDSHAKE), EISCONN);
	FAILS(try_set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1), EISCONN);
	FAILS(try_set_int(peer->dtls, SOL_DTLS, DTLS_PEER_VALIDATED, 1), EISCONN);
	expect_quiet_and_working(peer);
}

TEST(an_alert_is_handed_up_and_then_acted_on, EACH_VERSION)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_CLIENT);

	expect_handshake_record(peer->dtls, peer_send(peer, record_of(ALERT, 0, "\2\52", 2)));
	FAILS(try_receive(peer->dtls, MSG_DTLS_HANDSHAKE), ECONNRESET);
	FAILS(try_set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1), ECONNRESET);

	peer = peer_keyed(DTLS_ROLE_CLIENT);
	expect_handshake_record(peer->dtls, peer_send(peer, record_of(ALERT, 0, "\1\0", 2)));
	RETURNS(try_receive(peer->dtls, MSG_DTLS_HANDSHAKE), 0);
}

TEST(the_send_key_alone_encrypts_an_alert, EACH_VERSION)
{
	struct peer *peer = peer_connected(DTLS_ROLE_SERVER);

	OK(try_key(peer->dtls, DTLS_TX_KEY, peer->dtls_tx));
	OK(send_handshake_record(peer->dtls, DATAGRAM,
				 record_of(ALERT, kernel_epoch(), "\2\52", 2)));
	peer_expect_alert(peer, FATAL, BAD_CERTIFICATE);
	OK(close(peer->dtls));
	expect_silence(peer, 20);
}

TEST(data_that_overtakes_finished_arrives_once_and_not_early, EACH_VERSION)
{
	struct peer *peer = peer_connected(DTLS_ROLE_SERVER);
	struct record finished = record_of(HANDSHAKE, 0, pattern, 24);

	peer_send_text(peer, "before");
	append_plain(&peer->out, finished);
	peer_send_text(peer, "with");
	expect_handshake_record(peer->dtls, finished);
	peer_install_keys(peer);
	peer_send_text(peer, "after");
	expect_no_handshake_record(peer->dtls);
	FAILS(try_receive(peer->dtls, 0), ENOTCONN);

	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	expect_text(peer->dtls, "before");
	expect_text(peer->dtls, "with");
	expect_text(peer->dtls, "after");
	peer->tx.next_seq = 0;
	peer_send_text(peer, "before");
	peer_send_text(peer, "with");
	peer_send_text(peer, "after");
	expect_nothing_received(peer);
}

TEST(records_without_a_key_are_held_within_a_bound, EACH_VERSION)
{
	const size_t len = 8000, bound = 65536;
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	struct record marker = record_of(HANDSHAKE, 0, pattern, 24);
	size_t held = 0;

	for (size_t i = 0; i < 20; i++) {
		peer_queue(peer, pattern_record(i, len));
		append_plain(&peer->out, marker);
		peer_flush(peer);
		expect_handshake_record(peer->dtls, marker);
	}
	peer_establish(peer);
	peer_send_text(peer, "end");
	while (OK(try_receive(peer->dtls, MSG_PEEK)) == (ssize_t)len)
		expect_pattern(peer->dtls, held++, len);
	/* Buffers are charged with their overhead, which may double their size. */
	assert_in_range(held * len, bound / 3, bound);
}

TEST(an_unproved_address_gets_three_times_what_it_sent, ONCE | EACH_FAMILY)
{
	int listener = loopback_listener(1);
	struct peer *peer = peer_calling(local_address(listener));
	struct record reply = record_of(HANDSHAKE, 0, pattern, HELLO_LEN - CLASSIC_HEADER_LEN);
	struct record longer = record_of(HANDSHAKE, 0, pattern, reply.len + 1);

	peer_accept(peer, listener);
	for (int hellos = 0; hellos < 2; hellos++) {
		OK(send_handshake_record(peer->dtls, DATAGRAM, reply));
		OK(send_handshake_record(peer->dtls, DATAGRAM, reply));
		FAILS(send_handshake_record(peer->dtls, DATAGRAM, longer), EDQUOT);
		OK(send_handshake_record(peer->dtls, DATAGRAM, reply));
		FAILS(send_handshake_record(peer->dtls, DATAGRAM, reply), EDQUOT);
		for (int i = 0; i < 3; i++)
			peer_expect(peer, HANDSHAKE, pattern, reply.len);
		peer_send_hello(peer);
		RETURNS(try_receive(peer->dtls, MSG_DTLS_HANDSHAKE), HELLO_LEN);
	}
	set_int(peer->dtls, SOL_DTLS, DTLS_PEER_VALIDATED, 1);
	OK(send_handshake_record(peer->dtls, DATAGRAM, record_of(HANDSHAKE, 0, pattern, 9000)));
	peer_expect(peer, HANDSHAKE, pattern, 9000);
}

static struct record send_in(struct peer *peer, struct epoch *epoch, struct record record)
{
	record.epoch = epoch->number;
	record.seq = epoch->next_seq++;
	append_encrypted(&peer->out, epoch, record);
	peer_flush(peer);
	return record;
}

static struct peer *server_with_handshake_key(struct epoch *epoch)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_SERVER);
	struct dtls_key key = handshake_key();

	*epoch = first_epoch(&key);
	OK(try_key(peer->dtls, DTLS_RX_KEY, key));
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	return peer;
}

static struct record repeated_finished(struct peer *peer)
{
	u16 message_seq = peer->dtls_rx.message_seq - 1;

	return fragment_record((struct fragment){ FINISHED, message_seq, 32, 0, 32, pattern });
}

TEST(a_repeated_final_flight_is_acknowledged_again, ON_1_3 | EACH_CIPHER)
{
	struct epoch epoch;
	struct peer *peer = server_with_handshake_key(&epoch);
	struct record finished = repeated_finished(peer);

	epoch.next_seq = 1;
	for (int lost = 0; lost < 3; lost++)
		RETURNS(peer_expect_ack(peer, send_in(peer, &epoch, finished)).epoch, 3);
	/* A replayed record must not make the server send anything. */
	epoch.next_seq--;
	send_in(peer, &epoch, finished);
	expect_quiet_and_working(peer);
}

TEST(the_final_flight_is_acknowledged_for_four_minutes, ON_1_3)
{
	struct epoch epoch;
	struct peer *peer = server_with_handshake_key(&epoch);
	struct record finished = repeated_finished(peer);

	epoch.next_seq = 1;
	sleep_seconds(235);
	peer_expect_ack(peer, send_in(peer, &epoch, finished));
	sleep_seconds(10);
	expect_quiet_and_working(peer);
	send_in(peer, &epoch, finished);
	expect_quiet_and_working(peer);
}

TEST(the_handshake_key_never_carries_data_or_updates, ON_1_3)
{
	struct epoch epoch;
	struct peer *peer = server_with_handshake_key(&epoch);
	struct buffer *update = scratch(sizeof(*update));

	send_in(peer, &epoch, text_record("under the handshake key"));
	append_fragment(update, peer_next_key_update(peer, true));
	send_in(peer, &epoch, record_of(HANDSHAKE, 0, update->bytes, update->len));
	expect_nothing_received(peer);
	RETURNS(info_of(peer->dtls).rx_epoch, 3);
	RETURNS(info_of(peer->dtls).flags, 0);
}

TEST(the_epoch_after_next_takes_over_the_handshake_keys_bits, ON_1_3)
{
	struct epoch epoch;
	struct peer *peer = server_with_handshake_key(&epoch);

	while (peer->tx.number < 7) {
		peer_update_key(peer, false);
		expect_nothing_received(peer);
	}
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_REKEYS), 4);
}

TEST(records_that_wait_for_the_library_are_limited, EACH_VERSION)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	struct record record = record_of(HANDSHAKE, 0, pattern, 16000);
	int sent = 0;

	while (!counter(peer->dtls, DTLS_STAT_RX_DATA_DROPS)) {
		assert_true(++sent < 20);
		append_plain(&peer->out, record);
		peer_flush(peer);
		WAIT_UNTIL(counter(peer->dtls, DTLS_STAT_RX_BATCHES) == (u64)sent &&
			   !socket_memory(peer->dtls, SK_MEMINFO_RMEM_ALLOC));
	}
	assert_in_range(sent * record.len, 256 * 1024, 256 * 1024 + 2 * record.len);
	while (--sent)
		expect_handshake_record(peer->dtls, record);
	expect_no_handshake_record(peer->dtls);
}
