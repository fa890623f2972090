// SPDX-License-Identifier: MIT
/* The states of a socket, and the rules for installing keys. */
#include "support/peer.h"

/* Each change to a good key must be refused, and must leave the socket as it was. */
#define EXPECT_INVALID(fd, direction, key, field, value)        \
	({                                                      \
		struct dtls_key changed = (key);                \
		changed.field = (value);                        \
		FAILS(try_key(fd, direction, changed), EINVAL); \
	})

TEST(no_data_moves_before_the_handshake_ends, EACH_VERSION)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_CLIENT);
	const int fds[] = { dtls_socket(), loopback_listener(1),
			    peer_connected(DTLS_ROLE_CLIENT)->dtls, peer->dtls };
	union address to = local_address(peer->udp);

	peer_send_text(peer, "early");
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		FAILS(try_send(fds[i], 0), ENOTCONN);
		FAILS(try_send(fds[i], MSG_MORE), ENOTCONN);
		FAILS(try_receive(fds[i], 0), ENOTCONN);
	}
	FAILS(sendto(fds[0], "x", 1, 0, &to.any, sizeof(to)), ENOTCONN);
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	expect_nothing_sent(peer);
}

TEST(info_follows_the_state, EACH_SUITE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_SERVER);
	struct dtls_info info = info_of(peer->dtls);

	RETURNS(info_of(dtls_socket()).state, DTLS_STATE_UNCONNECTED);
	RETURNS(info.state, DTLS_STATE_HANDSHAKE);
	assert_false(info.role || info.cipher || info.version || info.suite || info.tx_epoch ||
		     info.rx_epoch || info.driver[0]);

	peer_establish(peer);
	send_pattern(peer->dtls, 0, 1200);
	info = info_of(peer->dtls);
	RETURNS(info.state, DTLS_STATE_ESTABLISHED);
	RETURNS(info.role, DTLS_ROLE_SERVER);
	RETURNS(info.cipher, suite->cipher);
	RETURNS(info.version, suite->version);
	RETURNS(info.suite, suite->number);
	RETURNS(info.tx_epoch, peer->dtls_tx.epoch);
	RETURNS(info.rx_epoch, peer->dtls_rx.epoch);
	/* The type byte of DTLS 1.3 begins another block. */
	RETURNS(info.tx_blocks, 1200 / 16 + is_1_3() + 1);
	assert_false(info.flags || info.error || info.tickets || info.spare_cids);
	assert_false(info.rx_cid_len || info.tx_cid_len || read_number(info.reserved, 7));
	RETURNS(counter(peer->dtls, DTLS_STAT_HANDSHAKES), 1);
}

TEST(only_authentic_records_count_as_signs_of_life, ONCE)
{
	struct peer *peer = peer_established();
	long start;

	WAIT_UNTIL(info_of(peer->dtls).last_rx_ms >= 100);
	peer_send_forgery(peer);
	WAIT_UNTIL(counter(peer->dtls, DTLS_STAT_RX_FORGERIES));
	assert_true(info_of(peer->dtls).last_rx_ms >= 100);
	start = now_ms();
	expect_nothing_received(peer);
	/* The kernel's clock may tick as seldom as every 10 ms. */
	assert_true(info_of(peer->dtls).last_rx_ms - 20LL <= now_ms() - start);
}

TEST(keys_need_a_connected_socket, ONCE)
{
	struct dtls_key key = fresh_key(DTLS_ROLE_CLIENT);

	FAILS(try_key(dtls_socket(), DTLS_TX_KEY, key), ENOTCONN);
	FAILS(try_key(loopback_listener(1), DTLS_RX_KEY, key), ENOTCONN);
	FAILS(try_set_int(dtls_socket(), SOL_DTLS, DTLS_ESTABLISH, 1), ENOTCONN);
}

TEST(each_key_is_set_once_and_never_read, EACH_VERSION)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	struct dtls_key other = fresh_key(DTLS_ROLE_CLIENT);

	FAILS(try_set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1), ENOKEY);
	OK(try_key(peer->dtls, DTLS_RX_KEY, peer->dtls_rx));
	FAILS(try_set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1), ENOKEY);
	OK(try_key(peer->dtls, DTLS_TX_KEY, peer->dtls_tx));
	FAILS(try_set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 0), EINVAL);
	for (int direction = DTLS_TX_KEY; direction <= DTLS_RX_KEY; direction++) {
		FAILS(try_key(peer->dtls, direction, other), EEXIST);
		FAILS(getsockopt(peer->dtls, SOL_DTLS, direction, &other,
				 &(socklen_t){ sizeof(other) }),
		      ENOPROTOOPT);
	}

	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	FAILS(try_key(peer->dtls, DTLS_TX_KEY, other), EISCONN);
	FAILS(try_key(peer->dtls, DTLS_RX_KEY, other), EISCONN);
	expect_quiet_and_working(peer);
}

TEST(equal_keys_are_refused_in_either_order, EACH_SUITE)
{
	struct dtls_key key = fresh_key(DTLS_ROLE_CLIENT);

	for (int first = DTLS_TX_KEY; first <= DTLS_RX_KEY; first++) {
		int fd = peer_connected(DTLS_ROLE_CLIENT)->dtls;

		OK(try_key(fd, first, key));
		FAILS(try_key(fd, DTLS_TX_KEY + DTLS_RX_KEY - first, key), EINVAL);
	}
}

TEST(malformed_keys_are_refused, EACH_VERSION)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	struct dtls_key key = peer->dtls_tx;
	int fd = peer->dtls;

	for (int direction = DTLS_TX_KEY; direction <= DTLS_RX_KEY; direction++) {
		EXPECT_INVALID(fd, direction, key, version, 0xfeff);
		EXPECT_INVALID(fd, direction, key, cipher, 0);
		EXPECT_INVALID(fd, direction, key, cipher, 200);
		EXPECT_INVALID(fd, direction, key, cipher, DTLS_CIPHER_AES_256_CCM_8);
		EXPECT_INVALID(fd, direction, key, role, 0);
		EXPECT_INVALID(fd, direction, key, role, 3);
		EXPECT_INVALID(fd, direction, key, epoch, 0);
		EXPECT_INVALID(fd, direction, key, epoch, 4 - key.epoch);
		EXPECT_INVALID(fd, direction, key, epoch, 4);
		EXPECT_INVALID(fd, direction, key, secret_len, key.secret_len + 1);
		EXPECT_INVALID(fd, direction, key, secret_len, 255);
		EXPECT_INVALID(fd, direction, key, secret[63], 1);
		EXPECT_INVALID(fd, direction, key, record_limit, 63);
		EXPECT_INVALID(fd, direction, key, record_limit, DTLS_MAX_RECORD + 1);
		EXPECT_INVALID(fd, direction, key, flags, 1);
		if (!is_1_3())
			EXPECT_INVALID(fd, direction, key, message_seq, 1);
	}
	EXPECT_INVALID(fd, DTLS_RX_KEY, key, record_limit, 512);
	peer_establish(peer);
	expect_quiet_and_working(peer);
}

TEST(short_tags_are_refused, ON_1_3)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);

	EXPECT_INVALID(peer->dtls, DTLS_TX_KEY, peer->dtls_tx, cipher, DTLS_CIPHER_AES_128_CCM_8);
}

TEST(the_two_keys_must_agree, ONCE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	struct dtls_key key = peer->dtls_rx;

	OK(try_key(peer->dtls, DTLS_TX_KEY, peer->dtls_tx));
	EXPECT_INVALID(peer->dtls, DTLS_RX_KEY, key, role, DTLS_ROLE_SERVER);
	EXPECT_INVALID(peer->dtls, DTLS_RX_KEY, key, suite, key.suite + 1);
	EXPECT_INVALID(peer->dtls, DTLS_RX_KEY, key, cipher, DTLS_CIPHER_AES_128_CCM);
	key.epoch = 1;
	key.message_seq = 0;
	key.secret_len = 20;
	memset(key.secret + 20, 0, sizeof(key.secret) - 20);
	EXPECT_INVALID(peer->dtls, DTLS_RX_KEY, key, version, DTLS_PROTOCOL_1_2);
	OK(try_key(peer->dtls, DTLS_RX_KEY, peer->dtls_rx));
}

TEST(the_handshake_secret_is_for_a_server_to_receive_with, ON_1_3)
{
	struct dtls_key key = fresh_key(DTLS_ROLE_CLIENT);
	int server = peer_keyed(DTLS_ROLE_SERVER)->dtls;

	key.epoch = 2;
	key.message_seq = 0;
	FAILS(try_key(peer_keyed(DTLS_ROLE_CLIENT)->dtls, DTLS_RX_KEY, key), EINVAL);
	key.role = DTLS_ROLE_SERVER;
	FAILS(try_key(peer_connected(DTLS_ROLE_SERVER)->dtls, DTLS_TX_KEY, key), EINVAL);
	EXPECT_INVALID(server, DTLS_RX_KEY, key, message_seq, 1);
	OK(try_key(server, DTLS_RX_KEY, key));
	FAILS(try_key(server, DTLS_RX_KEY, key), EEXIST);
}

TEST(one_key_ties_a_socket_to_its_peer, ONCE | EACH_FAMILY)
{
	union address other = local_address(loopback_udp_socket()), none = { .v6 = {} };

	for (int direction = DTLS_TX_KEY; direction <= DTLS_RX_KEY; direction++) {
		struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);

		OK(try_key(peer->dtls, direction, peer->dtls_tx));
		FAILS(try_connect(peer->dtls, other), EISCONN);
		FAILS(try_connect(peer->dtls, none), EISCONN);
		FAILS(listen(peer->dtls, 1), EINVAL);
		FAILS(try_bind(peer->dtls, wildcard_address(0)), EINVAL);
	}
}

TEST(an_unkeyed_socket_may_connect_again, ONCE | EACH_FAMILY)
{
	struct peer *first = peer_connected(DTLS_ROLE_CLIENT);
	struct peer *second = peer_on(loopback_udp_socket(), DTLS_ROLE_CLIENT);
	union address name = { .v6 = {} };
	socklen_t len = sizeof(name);
	int fd = first->dtls;

	connect_to(fd, name);
	FAILS(getpeername(fd, &name.any, &len), ENOTCONN);
	RETURNS(info_of(fd).state, DTLS_STATE_UNCONNECTED);
	peer_connect(first, fd);
	peer_send_hello(first);
	wait_for_event(fd, POLLIN);

	peer_connect(second, fd);
	OK(getpeername(fd, &name.any, &len));
	expect_address(name, local_address(second->udp));
	/* What the first peer sent must not be delivered as if it came from the second. */
	FAILS(try_receive(fd, MSG_DTLS_HANDSHAKE | MSG_DONTWAIT), EAGAIN);
	peer_establish(second);
	expect_quiet_and_working(second);
}
