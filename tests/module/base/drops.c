// SPDX-License-Identifier: MIT
/* Each reason for a drop moves its own counter, and no other. */
#include "support/drops.h"
#include "support/migration.h"

static struct peer *counted_peer(void)
{
	start_counting_drops();
	return peer_established();
}

static void expect_dropped(struct peer *peer, enum dtls_stat reason, u64 count)
{
	expect_nothing_received(peer);
	expect_drops(peer->dtls, reason, count);
}

/* A drop that is counted for the namespace, but for no socket. */
static void expect_stray(struct peer *peer, enum dtls_stat reason, u64 count)
{
	expect_nothing_received(peer);
	expect_drops(NO_SOCKET, reason, count);
	RETURNS(counter(peer->dtls, reason), 0);
}

TEST(tx_errors, ONCE)
{
	struct peer *peer;

	enter_new_namespace();
	peer = counted_peer();
	run("tc qdisc add dev lo root pfifo limit 0");
	OK(try_send(peer->dtls, 0));
	expect_drops(peer->dtls, DTLS_STAT_TX_ERRORS, 1);
}

TEST(tx_unproved, ONCE)
{
	struct peer *peer = peer_accepted(loopback_listener(1));

	start_counting_drops();
	FAILS(send_handshake_record(peer->dtls, DTLS_HANDSHAKE_DATAGRAM,
				    record_of(HANDSHAKE, 0, pattern, 3 * HELLO_LEN)),
	      EDQUOT);
	expect_drops(peer->dtls, DTLS_STAT_TX_UNPROVED, 1);
}

/* Sends a record over IPv4 behind a UDP header of the test's making. */
static void send_raw(struct peer *peer, u16 source_port, u16 checksum)
{
	int raw = OK(socket(AF_INET, SOCK_RAW, IPPROTO_UDP));
	union address to = local_address(peer->dtls);

	append_number(&peer->out, source_port, 2);
	append_number(&peer->out, port_of(to), 2);
	/* UDP itself verifies the checksum of a short packet. */
	append_number(&peer->out, sizeof(struct udphdr) + 500 + record_overhead(), 2);
	append_number(&peer->out, checksum, 2);
	peer_queue(peer, pattern_record(0, 500));
	OK(sendto(raw, peer->out.bytes, peer->out.len, 0, &to.any, sizeof(to)));
	peer->out.len = 0;
	OK(close(raw));
}

TEST(rx_checksum, ONCE)
{
	struct peer *peer = counted_peer();
	u16 port = port_of(local_address(peer->udp));

	/* 0 means that there is no checksum. */
	send_raw(peer, port, 0);
	expect_pattern(peer->dtls, 0, 500);
	send_raw(peer, port, 0xbad);
	expect_stray(peer, DTLS_STAT_RX_CHECKSUM, 1);
}

TEST(rx_bad_address, ONCE)
{
	int listener = listener_at(wildcard_address(0), 1), udp = loopback_udp_socket();
	struct peer *peer = peer_established_through(listener);

	start_counting_drops();
	send_raw(peer, 0, 0);
	set_int(udp, SOL_SOCKET, SO_BROADCAST, 1);
	peer_calling_from(udp, address_of("255.255.255.255", port_of(local_address(listener))));
	expect_stray(peer, DTLS_STAT_RX_BAD_ADDRESS, 2);
	RETURNS(events_of(listener), 0);
}

/* A peer whose port has a listener, and so also takes packets from unknown senders. */
static struct peer *counted_peer_of_a_server(void)
{
	int listener = loopback_listener(1);
	struct peer *peer = peer_established_through(listener);

	OK(shutdown(listener, SHUT_RD));
	start_counting_drops();
	return peer;
}

TEST(rx_junk, ONCE)
{
	struct peer *peer = counted_peer_of_a_server();

	send_text(peer->udp, "junk");
	send_text(peer->udp, "");
	expect_dropped(peer, DTLS_STAT_RX_JUNK, 2);

	start_counting_drops();
	send_text(peer_other_socket(peer, address_of(family->loopback, 0)), "junk");
	expect_drops(NO_SOCKET, DTLS_STAT_RX_JUNK, 1);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_JUNK), 2);
}

TEST(a_client_refuses_strangers_as_udp_does, ONCE | EACH_FAMILY)
{
	struct peer *peer = counted_peer();
	int home = peer_rebind(peer);

	peer_send_text(peer, "from a stranger");
	FAILS(try_receive(peer->udp, 0), ECONNREFUSED);
	peer->udp = home;
	expect_stray(peer, DTLS_STAT_RX_NO_CONNECTION, 0);
}

TEST(rx_no_connection, EACH_VERSION)
{
	struct peer *peer = counted_peer_of_a_server();
	int home = peer_rebind(peer);

	peer_send_text(peer, "from a stranger");
	peer_send_hello(peer);
	peer->udp = home;
	expect_stray(peer, DTLS_STAT_RX_NO_CONNECTION, 2);
}

TEST(rx_unknown_cid, EACH_VERSION)
{
	struct peer *peer = peer_with_cids(0);
	struct cid own = peer->tx.cid;
	int home = peer_rebind(peer);

	start_counting_drops();
	peer->tx.cid.bytes[0] ^= 1;
	peer_send_text(peer, "for nobody");
	peer->tx.cid = own;
	peer->udp = home;
	expect_stray(peer, DTLS_STAT_RX_UNKNOWN_CID, 1);

	start_counting_drops();
	peer->tx.cid = (struct cid){};
	peer_send_text(peer, "without the ID");
	peer->tx.cid = own;
	expect_dropped(peer, DTLS_STAT_RX_UNKNOWN_CID, 1);
}

TEST(rx_wrong_device, ONCE)
{
	struct peer *peers[] = { peer_established(), peer_with_cids(0) };

	for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
		start_counting_drops();
		set_int(peers[i]->dtls, SOL_SOCKET, SO_BINDTOIFINDEX, 99);
		peer_send_text(peers[i], "over loopback");
		expect_drops(peers[i]->dtls, DTLS_STAT_RX_WRONG_DEVICE, 1);
	}
}

TEST(rx_ended, EACH_VERSION)
{
	struct peer *peer = counted_peer();

	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	peer_send_text(peer, "after close_notify");
	expect_drops(peer->dtls, DTLS_STAT_RX_ENDED, 1);

	peer = counted_peer();
	peer_send_alert(peer, FATAL, HANDSHAKE_FAILURE);
	expect_failed(peer->dtls, ECONNRESET);
	peer_send_text(peer, "after a fatal alert");
	expect_drops(peer->dtls, DTLS_STAT_RX_ENDED, 1);
}

/*
 * Empty records are never queued as data, so only the first of the two budgets can run out.
 * With many in each packet, the worker cannot keep up with the sender.
 */
TEST(rx_queue_drops, ONCE)
{
	struct peer *peer = counted_peer();
	struct record empty = { .type = DATA };
	const size_t records = 50;
	struct mmsghdr burst[50] = {};
	struct iovec vectors[ARRAY_SIZE(burst)];
	u64 sent = 0;

	set_int(peer->dtls, SOL_SOCKET, SO_RCVBUF, 0);
	while (!counter(peer->dtls, DTLS_STAT_RX_QUEUE_DROPS)) {
		assert_true(sent < 10000);
		for (size_t i = 0; i < ARRAY_SIZE(burst); i++) {
			vectors[i].iov_base = peer->out.bytes + peer->out.len;
			vectors[i].iov_len = records * record_overhead();
			burst[i].msg_hdr = (struct msghdr){ .msg_iov = &vectors[i],
							    .msg_iovlen = 1 };
			for (size_t j = 0; j < records; j++)
				peer_queue(peer, empty);
		}
		sent += OK(sendmmsg(peer->udp, burst, ARRAY_SIZE(burst), 0));
		peer->out.len = 0;
	}
	WAIT_UNTIL(counter(peer->dtls, DTLS_STAT_RX_BATCHES) +
			   counter(peer->dtls, DTLS_STAT_RX_QUEUE_DROPS) ==
		   sent);
	expect_drops(peer->dtls, DTLS_STAT_RX_QUEUE_DROPS,
		     sent - counter(peer->dtls, DTLS_STAT_RX_BATCHES));
}

TEST(rx_invalid, EACH_VERSION)
{
	struct peer *peer = counted_peer();

	peer_queue(peer, text_record("cut short"));
	peer->out.len--;
	peer_flush(peer);
	expect_dropped(peer, DTLS_STAT_RX_INVALID, 1);
}

TEST(rx_no_key, EACH_VERSION)
{
	struct peer *peer = counted_peer();

	peer->tx.number += 2;
	peer_send_text(peer, "of an epoch to come");
	peer->tx.number -= 2;
	expect_dropped(peer, DTLS_STAT_RX_NO_KEY, 1);
}

/*
 * In DTLS 1.3 the search for a lost sequence number would add its trial decryptions to the
 * count.
 */
TEST(rx_forgeries, ON_1_2)
{
	struct peer *peer = counted_peer();

	peer_send_forgery(peer);
	expect_dropped(peer, DTLS_STAT_RX_FORGERIES, 1);
}

TEST(rx_replays, EACH_VERSION)
{
	struct peer *peer = counted_peer();

	expect_nothing_received(peer);
	peer->tx.next_seq--;
	peer_send_text(peer, "under the same number");
	expect_dropped(peer, DTLS_STAT_RX_REPLAYS, 1);
}

TEST(rx_unexpected, EACH_VERSION)
{
	struct peer *peer = counted_peer();

	peer_send(peer, record_of(CHANGE_CIPHER_SPEC, 0, "\1", 1));
	expect_dropped(peer, DTLS_STAT_RX_UNEXPECTED, 1);
}

TEST(rx_data_drops, ONCE)
{
	struct peer *peer = counted_peer();

	set_int(peer->dtls, SOL_SOCKET, SO_RCVBUF, 8192);
	for (u64 sent = 1; !counter(peer->dtls, DTLS_STAT_RX_DATA_DROPS); sent++) {
		assert_true(sent < 20);
		peer_send(peer, pattern_record(0, 3000));
		expect_counter(peer->dtls, DTLS_STAT_RX_RECORDS, sent);
		/* SIOCINQ waits until the record has been fully processed. */
		queued_bytes(peer->dtls, SIOCINQ);
	}
	expect_drops(peer->dtls, DTLS_STAT_RX_DATA_DROPS, 1);
}

TEST(hello_drops, ONCE)
{
	int listener = loopback_listener(1);

	start_counting_drops();
	peer_calling(local_address(listener));
	peer_calling(local_address(listener));
	expect_drops(listener, DTLS_STAT_HELLO_DROPS, 1);
}
