// SPDX-License-Identifier: MIT
/* Alerts, shutdown(), close() and SO_LINGER. */
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "support/peer.h"

static void linger_for(int fd, int seconds)
{
	struct linger linger = { true, seconds };

	OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
}

TEST(close_notify_gives_zero_after_the_data, EACH_SUITE)
{
	struct peer *peer = peer_established();

	peer_send_text(peer, "last words");
	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	wait_for_event(peer->dtls, POLLRDHUP);
	expect_text(peer->dtls, "last words");
	RETURNS(try_receive(peer->dtls, 0), 0);
	RETURNS(try_receive(peer->dtls, MSG_DONTWAIT), 0);
	assert_true(has_flag(peer->dtls, DTLS_INFO_ALERT_RECEIVED));
	RETURNS(info_of(peer->dtls).alert_received, CLOSE_NOTIFY);
}

TEST(close_notify_leaves_the_other_direction_open, ON_1_3)
{
	struct peer *peer = peer_established();

	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	RETURNS(try_receive(peer->dtls, 0), 0);
	RETURNS(events_of(peer->dtls), POLLIN | POLLOUT | POLLRDHUP);
	RETURNS(info_of(peer->dtls).flags, DTLS_INFO_ALERT_RECEIVED);

	expect_nothing_sent(peer);
	OK(shutdown(peer->dtls, SHUT_WR));
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
	assert_true(events_of(peer->dtls) & POLLHUP);
}

/* RFC 5246 7.2.1 */
TEST(close_notify_is_answered_and_ends_sending, ON_1_2)
{
	struct mmsghdr message = { .msg_hdr.msg_iov = &(struct iovec){ pattern, 10 },
				   .msg_hdr.msg_iovlen = 1 };
	struct peer *peer = peer_established();
	int file = OK(memfd_create("payload", 0));

	OK(ftruncate(file, 100));
	peer_send_text(peer, "unread");
	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
	RETURNS(events_of(peer->dtls), POLLIN | POLLOUT | POLLRDHUP | POLLHUP);
	FAILS(try_send(peer->dtls, 0), EPIPE);
	FAILS(try_send(peer->dtls, MSG_MORE), EPIPE);
	FAILS(sendmmsg(peer->dtls, &message, 1, 0), EPIPE);
	FAILS(sendfile(peer->dtls, file, NULL, 100), EPIPE);
	expect_text(peer->dtls, "unread");
	RETURNS(try_receive(peer->dtls, 0), 0);
	RETURNS(info_of(peer->dtls).flags, DTLS_INFO_ALERT_RECEIVED | DTLS_INFO_ALERT_SENT);
	OK(close(peer->dtls));
	expect_silence(peer, 20);
}

TEST(close_notify_during_the_handshake_is_answered_after_it, ON_1_2)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_CLIENT);

	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	wait_for_event(peer->dtls, POLLRDHUP);
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	FAILS(try_send(peer->dtls, 0), EPIPE);
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
}

TEST(close_notify_fails_a_send_that_waits, ON_1_2)
{
	struct peer *peer;
	pid_t child;

	enter_new_namespace();
	peer = peer_across(build_path());
	run("tc qdisc add dev near0 root tbf rate 8bit burst 2k limit 1m");
	set_int(peer->dtls, SOL_SOCKET, SO_SNDBUF, 1);
	WAIT_UNTIL(send(peer->dtls, pattern, 1000, MSG_DONTWAIT) < 0);
	child = start_child();
	if (!child) {
		set_timeout(peer->dtls, SO_SNDTIMEO, 0);
		FAILS(try_send(peer->dtls, 0), EPIPE);
		_exit(0);
	}
	wait_until_asleep(child);
	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	expect_child_success(child);
	run("tc qdisc del dev near0 root");
}

TEST(an_answer_to_a_closed_port_hides_no_data, ON_1_2 | EACH_FAMILY)
{
	struct peer *peer = peer_established();
	union address to = local_address(peer->dtls);

	/* From here on the peer's socket accepts nothing from the socket under test. */
	connect_to(peer->udp, local_address(loopback_udp_socket()));
	peer_queue(peer, text_record("last words"));
	peer_queue(peer, record_of(ALERT, 0, "\1\0", 2));
	OK(sendto(peer->udp, peer->out.bytes, peer->out.len, 0, &to.any, sizeof(to)));
	expect_counter(peer->dtls, DTLS_STAT_ICMP_ERRORS, 1);
	FAILS(try_send(peer->dtls, 0), EPIPE);
	expect_text(peer->dtls, "last words");
	RETURNS(try_receive(peer->dtls, 0), 0);
}

/* RFC 9147 5.10 */
TEST(only_records_numbered_before_close_notify_count, ONCE)
{
	struct peer *peer = peer_established();

	peer->tx.next_seq = 1;
	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	peer_send_text(peer, "too late");
	peer_send_alert(peer, FATAL, HANDSHAKE_FAILURE);
	peer->tx.next_seq = 0;
	expect_counter(peer->dtls, DTLS_STAT_RX_BATCHES, 3);
	RETURNS(try_receive(peer->dtls, 0), 0);
	peer_send_text(peer, "overtaken");
	expect_counter(peer->dtls, DTLS_STAT_RX_BATCHES, 4);
	expect_text(peer->dtls, "overtaken");
	RETURNS(try_receive(peer->dtls, 0), 0);
}

TEST(a_fatal_alert_is_final_after_the_data, EACH_VERSION)
{
	struct peer *peer = peer_established();

	peer_send_text(peer, "before");
	peer_send_alert(peer, FATAL, BAD_CERTIFICATE);
	peer_send_text(peer, "after");
	wait_for_event(peer->dtls, POLLERR);
	expect_text(peer->dtls, "before");
	expect_failed(peer->dtls, ECONNRESET);
	RETURNS(info_of(peer->dtls).flags, DTLS_INFO_ALERT_RECEIVED);
	RETURNS(info_of(peer->dtls).alert_received, BAD_CERTIFICATE);
	OK(close(peer->dtls));
	expect_silence(peer, 20);
}

/* RFC 8446 6 */
TEST(an_error_alert_is_fatal_at_any_level, ON_1_3)
{
	struct peer *peer = peer_established();

	peer_send_alert(peer, WARNING, USER_CANCELED);
	expect_quiet_and_working(peer);
	peer_send_alert(peer, WARNING, HANDSHAKE_FAILURE);
	expect_failed(peer->dtls, ECONNRESET);
}

TEST(a_warning_is_ignored, ON_1_2)
{
	struct peer *peer = peer_established();

	peer_send_alert(peer, WARNING, NO_RENEGOTIATION);
	expect_quiet_and_working(peer);
}

TEST(unprotected_alerts_are_ignored, EACH_VERSION)
{
	static const u8 alerts[][2] = { { FATAL, HANDSHAKE_FAILURE }, { WARNING, CLOSE_NOTIFY } };
	struct peer *peer = peer_established();

	for (u64 i = 0; i < 8; i++) {
		append_plain(&peer->out, record_of(ALERT, i / 2, alerts[i % 2], 2));
		peer_flush(peer);
	}
	expect_quiet_and_working(peer);
}

/* RFC 9147 4.5.2 */
TEST(malformed_control_records_are_dropped_and_counted, EACH_VERSION)
{
	const struct record malformed[] = {
		record_of(ALERT, 0, "\2", 1),	record_of(ALERT, 0, "\1\0\0", 3),
		record_of(ACK, 0, "\0\1\0", 3), record_of(HANDSHAKE, 0, "\30\0\0\1", 4),
		record_of(HANDSHAKE, 0, "", 0), record_of(CHANGE_CIPHER_SPEC, 0, "\1", 1),
	};
	/* ChangeCipherSpec is never encrypted, and DTLS 1.2 has no ACK. */
	const size_t misplaced = is_1_3() ? 1 : 2;
	struct peer *peer = peer_established();

	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
		peer_send(peer, malformed[i]);
	expect_quiet_and_working(peer);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_INVALID), ARRAY_SIZE(malformed) - misplaced);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_UNEXPECTED), misplaced);
}

TEST(close_drops_a_half_written_record, ONCE)
{
	struct peer *peer = peer_established();

	RETURNS(send(peer->dtls, pattern, 100, MSG_MORE), 100);
	OK(close(peer->dtls));
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
}

TEST(the_open_direction_of_a_half_closed_connection_still_rekeys, ONCE)
{
	struct pair pair = loopback_pair();

	OK(shutdown(pair.client, SHUT_WR));
	RETURNS(try_receive(pair.server, 0), 0);
	set_int(pair.server, SOL_DTLS, DTLS_REKEY, DTLS_REKEY_PEER);
	WAIT_UNTIL(info_of(pair.server).tx_epoch == 4);
	send_text(pair.server, "reply");
	expect_text(pair.client, "reply");
}

TEST(shutdown_sends_close_notify_once_and_still_receives, EACH_VERSION)
{
	struct peer *peer = peer_established();

	OK(shutdown(peer->dtls, SHUT_WR));
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
	RETURNS(info_of(peer->dtls).flags, DTLS_INFO_ALERT_SENT);
	/* SIGPIPE would end this program. */
	FAILS(try_send(peer->dtls, 0), EPIPE);
	expect_nothing_received(peer);
	assert_false(events_of(peer->dtls) & (POLLHUP | POLLRDHUP));

	OK(shutdown(peer->dtls, SHUT_RDWR));
	assert_true(events_of(peer->dtls) & POLLHUP);
	OK(close(peer->dtls));
	expect_silence(peer, 20);
}

TEST(shutting_down_reading_wakes_a_reader_and_sends_nothing, ONCE)
{
	struct peer *peer = peer_established();
	pid_t child = start_child();

	if (!child) {
		set_timeout(peer->dtls, SO_RCVTIMEO, 0);
		RETURNS(try_receive(peer->dtls, 0), 0);
		_exit(0);
	}
	wait_until_asleep(child);
	OK(shutdown(peer->dtls, SHUT_RD));
	expect_child_success(child);
	expect_nothing_sent(peer);
	FAILS(shutdown(peer->dtls, 3), EINVAL);
	FAILS(shutdown(dtls_socket(), SHUT_WR), ENOTCONN);
}

TEST(only_the_last_close_sends_close_notify, EACH_VERSION | EACH_FAMILY)
{
	struct peer *peer = peer_established();

	OK(close(OK(dup(peer->dtls))));
	expect_nothing_sent(peer);
	OK(close(peer->dtls));
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
}

static struct peer *server_with_a_ticket(int retransmit_ms)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_SERVER);

	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, retransmit_ms);
	RETURNS(send_handshake(peer->dtls, DTLS_HANDSHAKE_TICKET, pattern, 50), 50);
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	return peer;
}

TEST(close_leaves_no_orphan_that_retransmits, ONCE)
{
	struct peer *peer = server_with_a_ticket(10);
	union address address = local_address(peer->dtls);

	RETURNS(peer_receive(peer).type, HANDSHAKE);
	OK(close(peer->dtls));
	WAIT_UNTIL(peer_receive(peer).type == ALERT);
	expect_silence(peer, 100);
	/* The port is free at once, too. */
	udp_socket_at(address);
}

TEST(linger_waits_for_the_acknowledgement, ONCE)
{
	struct peer *peer = server_with_a_ticket(60000);
	struct record ticket = peer_receive(peer);
	long start = now_ms();
	int closed[2];
	pid_t child;

	linger_for(peer->dtls, WAIT_LIMIT_MS / 1000);
	OK(pipe(closed));
	child = start_child();
	if (!child) {
		OK(close(peer->dtls));
		send_text(closed[1], "!");
		wait_until_asleep(getppid());
		expect_silence(peer, 20);
		peer_send_ack(peer, ticket);
		peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
		_exit(0);
	}
	wait_for_event(closed[0], POLLIN);
	OK(close(peer->dtls));
	assert_true(now_ms() - start < WAIT_LIMIT_MS);
	expect_child_success(child);
}

TEST(linger_is_bounded_and_needless_once_the_peer_has_spoken, EACH_VERSION)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_SERVER);
	struct buffer *flight = scratch(sizeof(*flight));
	long start;

	append_plain(flight, record_of(CHANGE_CIPHER_SPEC, 0, "\1", 1));
	OK(send_handshake(peer->dtls, is_1_3() ? DTLS_HANDSHAKE_TICKET : DTLS_HANDSHAKE_LAST_FLIGHT,
			  flight->bytes, flight->len));
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	linger_for(peer->dtls, 1);
	start = now_ms();
	OK(close(peer->dtls));
	assert_in_range(now_ms() - start, 950, WAIT_LIMIT_MS);

	peer = peer_connected(DTLS_ROLE_SERVER);
	peer_establish(peer);
	linger_for(peer->dtls, 2 * WAIT_LIMIT_MS / 1000);
	expect_nothing_received(peer);
	start = now_ms();
	OK(close(peer->dtls));
	assert_true(now_ms() - start < WAIT_LIMIT_MS);
}
