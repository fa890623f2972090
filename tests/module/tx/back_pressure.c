// SPDX-License-Identifier: MIT
/* Slow links: the send buffer and pacing. */
#include "support/peer.h"

#define SEND_BUFFER 16384

static struct peer *peer_on_own_loopback(void)
{
	enter_new_namespace();
	set_mtu("lo", 1500);
	return peer_established();
}

/* Returns how many records were taken. */
static size_t fill_send_buffer(struct peer *peer)
{
	size_t sent = 0;

	set_int(peer->dtls, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER);
	stall_loopback();
	while (send(peer->dtls, pattern + sent, 1000, MSG_DONTWAIT) > 0)
		assert_true(++sent * 1000 < 3 * SEND_BUFFER);
	assert_int_equal(errno, EAGAIN);
	return sent;
}

TEST(a_full_buffer_blocks_and_nothing_is_lost, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_on_own_loopback();
	size_t sent = fill_send_buffer(peer);
	pid_t sender;

	RETURNS(events_of(peer->dtls), 0);
	assert_true(queued_bytes(peer->dtls, SIOCOUTQ) >= SEND_BUFFER);
	set_timeout(peer->dtls, SO_SNDTIMEO, 20);
	FAILS(send(peer->dtls, pattern, 1000, 0), EAGAIN);

	set_timeout(peer->dtls, SO_SNDTIMEO, 0);
	sender = start_child();
	if (!sender) {
		send_pattern(peer->dtls, sent, 1000);
		_exit(0);
	}
	wait_until_asleep(sender);
	release_loopback("8mbit");
	/* The refused sends have used no numbers. */
	for (size_t i = 0; i <= sent; i++)
		RETURNS(peer_expect_pattern(peer, i, 1000).seq, i);
	expect_child_success(sender);
	RETURNS(queued_bytes(peer->dtls, SIOCOUTQ), 0);
	RETURNS(events_of(peer->dtls), POLLOUT);
}

TEST(sendmmsg_takes_only_what_it_will_deliver, ONCE)
{
	struct peer *peer = peer_on_own_loopback();
	struct iovec vector = { pattern, 1000 };
	struct mmsghdr batch[300] = {};
	size_t taken;

	for (size_t i = 0; i < ARRAY_SIZE(batch); i++)
		batch[i].msg_hdr = (struct msghdr){ .msg_iov = &vector, .msg_iovlen = 1 };
	set_int(peer->dtls, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER);
	stall_loopback();
	taken = OK(sendmmsg(peer->dtls, batch, ARRAY_SIZE(batch), MSG_DONTWAIT));
	assert_in_range(taken, 1, ARRAY_SIZE(batch) / 2);
	release_loopback("8mbit");
	while (taken--)
		peer_expect_pattern(peer, 0, 1000);
	expect_nothing_sent(peer);
}

TEST(a_full_buffer_holds_up_neither_rekeying_nor_close, ONCE)
{
	struct peer *peer = peer_on_own_loopback();
	size_t sent = fill_send_buffer(peer);

	set_timeout(peer->dtls, SO_SNDTIMEO, 0);
	set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
	WAIT_UNTIL(has_flag(peer->dtls, DTLS_INFO_UNACKNOWLEDGED));
	OK(close(peer->dtls));
	release_loopback("8mbit");
	for (size_t i = 0; i < sent; i++)
		peer_expect_pattern(peer, i, 1000);
	peer_expect_key_update(peer, false);
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
}

TEST(the_pacing_rate_is_kept, ONCE | EACH_FAMILY)
{
	const size_t rate = 100000, len = 60000;
	struct peer *peer = peer_on_own_loopback();
	long start;

	run("tc qdisc add dev lo root fq");
	set_int(peer->dtls, SOL_SOCKET, SO_MAX_PACING_RATE, rate);
	start = now_ms();
	for (size_t at = 0; at < len; at += 2000)
		RETURNS(send_segments(peer->dtls, at, 2000, 1000), 2000);
	peer_expect_segments(peer, 0, len, 1000);
	/* fq lets a new flow's first ten packets or so go at once. */
	assert_true((size_t)(now_ms() - start) >= len / 2 * 1000 / rate);
}
