// SPDX-License-Identifier: MIT
/* The receive calls, one record at a time. */
#include <signal.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "support/peer.h"

TEST(a_short_buffer_truncates_and_peeking_consumes_nothing, EACH_CELL)
{
	struct peer *peer = peer_established();
	struct message *message;

	peer_send(peer, pattern_record(0, 100));
	peer_send(peer, pattern_record(1, 100));
	peer_send(peer, pattern_record(2, 100));
	peer_send(peer, pattern_record(3, 100));

	RETURNS(receive_message(peer->dtls, 0, MSG_PEEK | MSG_TRUNC)->len, 100);
	expect_bytes(peer->dtls, MSG_PEEK, pattern, 100);
	message = receive_message(peer->dtls, 10, 0);
	RETURNS(message->len, 10);
	RETURNS(message->header.msg_flags, MSG_TRUNC);
	assert_memory_equal(message->data, pattern, 10);

	message = receive_message(peer->dtls, 100, 0);
	RETURNS(message->header.msg_flags, 0);
	assert_memory_equal(message->data, pattern + 1, 100);
	expect_address(message->from, local_address(peer->udp));

	message = receive_message(peer->dtls, 10, MSG_TRUNC);
	RETURNS(message->len, 100);
	assert_memory_equal(message->data + 10, pattern + 11, 90);
	expect_bytes(peer->dtls, MSG_WAITALL, pattern + 3, 100);
}

TEST(a_record_is_scattered_over_iovecs, EACH_VERSION)
{
	u8 head[3], tail[6000];
	struct iovec parts[] = { { head, sizeof(head) }, { NULL, 0 }, { tail, sizeof(tail) } };
	struct peer *peer = peer_established();

	peer_send(peer, pattern_record(0, 5000));
	RETURNS(readv(peer->dtls, parts, ARRAY_SIZE(parts)), 5000);
	assert_memory_equal(head, pattern, 3);
	assert_memory_equal(tail, pattern + 3, 4997);
}

TEST(no_plaintext_shows_before_its_tag_is_checked, EACH_SUITE)
{
	struct peer *peer = peer_established();
	u8 buffer[200];

	memcpy(buffer, pattern, sizeof(buffer));
	peer_send_forgery(peer);
	peer_send_text(peer, "ok");
	RETURNS(read(peer->dtls, buffer, sizeof(buffer)), 2);
	assert_memory_equal(buffer + 2, pattern + 2, sizeof(buffer) - 2);
}

TEST(a_record_that_was_peeked_at_is_not_decrypted_again, EACH_VERSION)
{
	struct peer *peer = peer_established();

	peer_send_text(peer, "once");
	wait_for_event(peer->dtls, POLLIN);
	RETURNS(queued_bytes(peer->dtls, SIOCINQ), 4);
	expect_bytes(peer->dtls, MSG_PEEK, "once", 4);
	expect_text(peer->dtls, "once");
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_RECORDS), 1);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_REPLAYS), 0);
}

TEST(siocinq_gives_the_next_authentic_record, EACH_VERSION)
{
	struct peer *peer = peer_established();

	peer_send_forgery(peer);
	expect_counter(peer->dtls, DTLS_STAT_RX_BATCHES, 1);
	RETURNS(queued_bytes(peer->dtls, SIOCINQ), 0);

	peer_send_text(peer, "");
	peer_send(peer, pattern_record(0, 300));
	peer_send(peer, pattern_record(0, 20));
	expect_counter(peer->dtls, DTLS_STAT_RX_BATCHES, 4);
	RETURNS(queued_bytes(peer->dtls, SIOCINQ), 300);
	expect_pattern(peer->dtls, 0, 300);
	RETURNS(queued_bytes(peer->dtls, SIOCINQ), 20);
}

TEST(nonblocking_receives_give_eagain_for_junk, ONCE)
{
	struct peer *peer = peer_established();

	FAILS(try_receive(peer->dtls, MSG_DONTWAIT), EAGAIN);
	set_nonblocking(peer->dtls);
	peer_send_forgery(peer);
	expect_counter(peer->dtls, DTLS_STAT_RX_BATCHES, 1);
	FAILS(try_receive(peer->dtls, 0), EAGAIN);
}

TEST(a_trickle_of_junk_does_not_extend_the_timeout, ONCE)
{
	struct peer *peer = peer_established();
	long start = now_ms();

	if (!start_child()) {
		while (now_ms() < start + WAIT_LIMIT_MS) {
			peer_send_forgery(peer);
			usleep(10000);
		}
		_exit(0);
	}
	set_timeout(peer->dtls, SO_RCVTIMEO, 200);
	FAILS(try_receive(peer->dtls, 0), EAGAIN);
	assert_in_range(now_ms() - start, 190, WAIT_LIMIT_MS - 1);
}

static int signal_pipe[2];

static void report_signal(int signal_number)
{
	if (write(signal_pipe[1], &signal_number, 1) != 1)
		abort();
}

static void catch_signal(int signal_number, int flags)
{
	struct sigaction action = { .sa_handler = report_signal, .sa_flags = flags };

	OK(sigaction(signal_number, &action, NULL));
}

static void interrupt(pid_t child)
{
	char byte;

	wait_until_asleep(child);
	OK(kill(child, SIGUSR1));
	RETURNS(read(signal_pipe[0], &byte, 1), 1);
}

TEST(signals_interrupt_or_restart_as_in_udp, ONCE)
{
	struct peer *peer = peer_established();
	pid_t child;

	OK(pipe(signal_pipe));
	child = start_child();
	if (!child) {
		/* A call with a timeout is never restarted. */
		catch_signal(SIGUSR1, SA_RESTART);
		FAILS(try_receive(peer->dtls, 0), EINTR);
		set_timeout(peer->dtls, SO_RCVTIMEO, 0);
		expect_text(peer->dtls, "restarted");
		catch_signal(SIGUSR1, 0);
		send_text(peer->dtls, "ready");
		FAILS(try_receive(peer->dtls, 0), EINTR);
		_exit(0);
	}
	interrupt(child);
	interrupt(child);
	peer_send_text(peer, "restarted");
	peer_expect_text(peer, "ready");
	interrupt(child);
	expect_child_success(child);
}

TEST(data_raises_sigio, ONCE)
{
	struct peer *peer = peer_established();

	OK(pipe(signal_pipe));
	catch_signal(SIGIO, SA_RESTART);
	OK(fcntl(peer->dtls, F_SETOWN, getpid()));
	OK(fcntl(peer->dtls, F_SETFL, O_ASYNC));
	peer_send_text(peer, "signalled");
	WAIT_UNTIL(queued_bytes(signal_pipe[0], FIONREAD));
	OK(fcntl(peer->dtls, F_SETFL, 0));
	signal(SIGIO, SIG_IGN);
}

TEST(a_bad_pointer_costs_one_record_unless_peeking, ONCE)
{
	struct peer *peer = peer_established();
	void *read_only = (void *)suites;

	peer_send_text(peer, "first");
	peer_send_text(peer, "second");
	FAILS(recv(peer->dtls, read_only, 10, MSG_PEEK), EFAULT);
	expect_bytes(peer->dtls, MSG_PEEK, "first", 5);
	FAILS(recv(peer->dtls, read_only, 10, 0), EFAULT);
	expect_text(peer->dtls, "second");
	FAILS(ioctl(peer->dtls, SIOCINQ, read_only), EFAULT);
}

TEST(timestamps_tell_when_the_packet_came, ONCE)
{
	struct peer *peer = peer_established();
	struct timeval before, stamp, after;

	set_int(peer->dtls, SOL_SOCKET, SO_TIMESTAMP, 1);
	gettimeofday(&before, NULL);
	peer_send_text(peer, "stamped");
	memcpy(&stamp, find_control(receive_message(peer->dtls, 100, 0), SOL_SOCKET, SCM_TIMESTAMP),
	       sizeof(stamp));
	gettimeofday(&after, NULL);
	assert_false(timercmp(&stamp, &before, <) || timercmp(&stamp, &after, >));
}
