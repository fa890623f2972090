// SPDX-License-Identifier: MIT
/* A bare descriptor is enough, for as long as the connection lasts. */
#include "support/peer.h"

#define REKEYS 1000
/* Each burst brings a key to its limit, and the KeyUpdate is sent between the last two records. */
#define BURST 3
#define BURST_BLOCKS 200

static void echo_from_passed_descriptor(int channel)
{
	int fd = control_value(receive_message(channel, 1, 0), SOL_SOCKET, SCM_RIGHTS);
	u8 record[2000];
	ssize_t len;

	while ((len = OK(read(fd, record, sizeof(record)))))
		RETURNS(write(fd, record, len), len);
}

TEST(a_passed_descriptor_loses_nothing_through_1000_rekeys, ONCE)
{
	struct pair pair;
	int channel[2];
	pid_t echo;

	/* The child starts before the sockets exist, so it inherits nothing of them. */
	OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, channel));
	echo = start_child();
	if (!echo) {
		echo_from_passed_descriptor(channel[1]);
		_exit(0);
	}
	pair = loopback_pair();
	set_limits(pair.client, BURST_BLOCKS, 0);
	set_limits(pair.server, 5 * BURST_BLOCKS, 0);
	OK(send_with(channel[0], "", 1, INT_CONTROL(SOL_SOCKET, SCM_RIGHTS, pair.server)));
	OK(close(pair.server));

	for (size_t sent = 0; counter(pair.client, DTLS_STAT_TX_REKEYS) < REKEYS; sent += BURST) {
		assert_true(sent < 2 * BURST * REKEYS);
		restart_watchdog();
		for (size_t i = 0; i < BURST; i++)
			send_pattern(pair.client, sent + i, 1200);
		for (size_t i = 0; i < BURST; i++)
			expect_pattern(pair.client, sent + i, 1200);
	}
	assert_true(counter(pair.client, DTLS_STAT_RX_REKEYS) > REKEYS / 6);
	RETURNS(counter(pair.client, DTLS_STAT_RX_FORGERIES), 0);
	OK(shutdown(pair.client, SHUT_WR));
	expect_child_success(echo);
}

TEST(automatic_rekeys_survive_heavy_loss, ONCE)
{
	const size_t records = 150;
	struct peer *peer = peer_established();
	size_t arrived = 0, updates = 0;
	pid_t sender;

	set_limits(peer->dtls, 1024, 0);
	set_int(peer->dtls, SOL_DTLS, DTLS_RETRANSMIT_MS, 10);
	sender = start_child();
	if (!sender) {
		for (size_t i = 0; i < records; i++)
			send_pattern(peer->dtls, i, 1200);
		_exit(0);
	}
	while (arrived < records) {
		struct record record = peer_receive(peer);

		if (record.type == DATA) {
			assert_memory_equal(record.content, pattern + arrived++, 1200);
		} else if (record.epoch < peer->rx_epoch) {
			peer_send_ack(peer, record);
		} else if (updates++ % 2) {
			/* Each KeyUpdate is lost once, and then its ACK is. */
			peer_check_key_update(peer, record, false);
			peer_allow_next_key(peer);
		}
	}
	expect_child_success(sender);
	/* The fourteenth record of 77 blocks uses a key up. */
	assert_true(counter(peer->dtls, DTLS_STAT_TX_REKEYS) >= records / 14);
	assert_true(counter(peer->dtls, DTLS_STAT_TX_RETRANSMITS) >= 2 * (records / 14));
}

TEST(a_descriptor_survives_exec, EACH_VERSION)
{
	struct peer *peer = peer_established();
	pid_t child = start_child();

	if (!child) {
		OK(dup2(peer->dtls, STDIN_FILENO));
		OK(dup2(peer->dtls, STDOUT_FILENO));
		OK(execlp("cat", "cat", NULL));
	}
	OK(close(peer->dtls));
	peer_send_text(peer, "through cat");
	peer_expect_text(peer, "through cat");
	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	peer_expect_alert(peer, WARNING, CLOSE_NOTIFY);
	expect_child_success(child);
}
