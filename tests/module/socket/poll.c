// SPDX-License-Identifier: MIT
/* Readiness: never a false one on a blocking socket, and never a lost one. */
#include <sys/epoll.h>

#include "support/peer.h"

static int edge_triggered(int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLRDHUP | EPOLLET };
	int epoll = OK(epoll_create1(0));

	set_nonblocking(fd);
	OK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	return epoll;
}

static u32 next_edge(int epoll)
{
	struct epoll_event event;

	RETURNS(epoll_wait(epoll, &event, 1, WAIT_LIMIT_MS), 1);
	return event.events;
}

/* Reads as an event loop does: after EAGAIN it waits for an edge. */
static ssize_t receive_by_edges(int epoll, int fd)
{
	for (;;) {
		ssize_t len = try_receive(fd, 0);

		if (len >= 0 || errno != EAGAIN)
			return len;
		next_edge(epoll);
	}
}

TEST(only_data_makes_a_blocking_socket_readable, EACH_VERSION)
{
	struct peer *peer = peer_established();

	RETURNS(events_of(peer->dtls), POLLOUT);
	peer_send_text(peer, "real");
	wait_for_event(peer->dtls, POLLIN);
	expect_text(peer->dtls, "real");

	peer->tx.next_seq--;
	peer_send_text(peer, "real");
	peer_send_forgery(peer);
	peer_send_text(peer, "");
	peer_send_alert(peer, WARNING, USER_CANCELED);
	expect_counter(peer->dtls, DTLS_STAT_RX_BATCHES, 5);
	RETURNS(events_of(peer->dtls), POLLOUT);
}

static void send_behind_junk(struct peer *peer, int junk, size_t len)
{
	while (junk--)
		peer_queue(peer, text_record(""));
	peer_send(peer, pattern_record(0, len));
}

/* More than one call will decrypt, if the work in a call is bounded. */
#define MUCH_JUNK 1500

TEST(data_behind_much_junk_wakes_every_kind_of_waiter, ONCE)
{
	struct peer *peer = peer_established();
	int epoll;

	send_behind_junk(peer, MUCH_JUNK, 1);
	expect_pattern(peer->dtls, 0, 1);

	send_behind_junk(peer, MUCH_JUNK, 2);
	wait_for_event(peer->dtls, POLLIN);
	expect_bytes(peer->dtls, MSG_DONTWAIT, pattern, 2);

	epoll = edge_triggered(peer->dtls);
	send_behind_junk(peer, MUCH_JUNK, 3);
	next_edge(epoll);
	RETURNS(receive_by_edges(epoll, peer->dtls), 3);
}

TEST(edge_triggered_epoll_misses_nothing_amid_junk, EACH_VERSION)
{
	const size_t rounds = 200;
	struct peer *peer = peer_established();
	int epoll = edge_triggered(peer->dtls);
	pid_t child = start_child();

	if (!child) {
		use_cpu(1);
		for (size_t len = 1; len <= rounds; len++) {
			if (lrand48() % 2)
				peer_send_forgery(peer);
			send_behind_junk(peer, lrand48() % 3, len);
			peer_expect_text(peer, "next");
		}
		_exit(0);
	}
	for (size_t len = 1; len <= rounds; len++) {
		RETURNS(receive_by_edges(epoll, peer->dtls), len);
		send_text(peer->dtls, "next");
	}
	expect_child_success(child);
}

TEST(data_and_then_the_end_each_give_an_edge, EACH_VERSION)
{
	struct peer *peer = peer_established();
	int epoll = edge_triggered(peer->dtls);

	peer_send_text(peer, "last words");
	RETURNS(next_edge(epoll), EPOLLIN);
	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	WAIT_UNTIL(next_edge(epoll) == (EPOLLIN | EPOLLRDHUP | (is_1_3() ? 0 : EPOLLHUP)));
	expect_text(peer->dtls, "last words");
	RETURNS(try_receive(peer->dtls, 0), 0);
}

TEST(the_end_gives_an_edge_behind_much_junk, ONCE)
{
	struct peer *peer = peer_established();
	int epoll = edge_triggered(peer->dtls);

	peer_queue(peer, record_of(ALERT, 0, (u8[]){ WARNING, CLOSE_NOTIFY }, 2));
	for (int i = 0; i < 4000; i++)
		append_plain(&peer->out, record_of(HANDSHAKE, 0, "", 0));
	peer_flush(peer);
	RETURNS(receive_by_edges(epoll, peer->dtls), 0);
}

TEST(a_fatal_alert_gives_an_edge_with_an_error, EACH_VERSION)
{
	struct peer *peer = peer_established();
	int epoll = edge_triggered(peer->dtls);

	peer_send_alert(peer, FATAL, HANDSHAKE_FAILURE);
	WAIT_UNTIL(next_edge(epoll) & EPOLLERR);
	expect_failed(peer->dtls, ECONNRESET);
}

TEST(establishing_wakes_a_waiter_for_data_that_came_early, EACH_VERSION)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_CLIENT);
	pid_t child;

	peer_send_text(peer, "early");
	expect_counter(peer->dtls, DTLS_STAT_RX_BATCHES, 1);
	assert_false(events_of(peer->dtls) & POLLIN);
	child = start_child();
	if (!child) {
		wait_for_event(peer->dtls, POLLIN);
		expect_text(peer->dtls, "early");
		_exit(0);
	}
	wait_until_asleep(child);
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	expect_child_success(child);
}
