// SPDX-License-Identifier: MIT
/* SO_REUSEPORT: several listeners on one port, each with a UDP socket of its own. */
#include "support/cids.h"

#define SHARDS 3
/* With this many, the chance that a shard gets none is one in 100 million. */
#define PEERS 48
#define FLOOD_ROUNDS 50

static int shard_at(union address address)
{
	int fd = reusing_socket();

	OK(try_bind(fd, address));
	OK(listen(fd, PEERS));
	return fd;
}

static union address open_shards(int *shards, size_t count)
{
	union address address = address_of(family->loopback, 0);

	for (size_t i = 0; i < count; i++) {
		shards[i] = shard_at(address);
		address = local_address(shards[i]);
	}
	return address;
}

/* Returns the one shard that has a pending connection. */
static size_t called_shard(const int *shards, size_t count)
{
	struct pollfd entries[SHARDS + 1];
	size_t index = 0;

	for (size_t i = 0; i < count; i++)
		entries[i] = (struct pollfd){ shards[i], POLLIN, 0 };
	RETURNS(poll(entries, count, WAIT_LIMIT_MS), 1);
	while (!entries[index].revents)
		index++;
	return index;
}

static struct peer *accepted_by_any(const int *shards, size_t count)
{
	struct peer *peer = peer_calling(local_address(shards[0]));

	peer_accept(peer, shards[called_shard(shards, count)]);
	return peer;
}

static void establish_all(struct peer **peers, const int *shards, size_t count)
{
	for (size_t i = 0; i < PEERS; i++) {
		peers[i] = accepted_by_any(shards, count);
		peer_establish(peers[i]);
	}
}

static void expect_all_working(struct peer **peers)
{
	for (size_t i = 0; i < PEERS; i++)
		expect_quiet_and_working(peers[i]);
}

/* Answers each hello with its own number, in the clear, until it is killed. */
static void serve_as(u8 number, union address address, int ready)
{
	int listener = shard_at(address);

	send_text(ready, "!");
	for (;;) {
		int fd = OK(accept(listener, NULL, NULL));

		OK(send_handshake_record(fd, DTLS_HANDSHAKE_DATAGRAM,
					 record_of(HANDSHAKE, 0, &number, 1)));
	}
}

TEST(new_peers_are_spread_over_processes, ONCE | EACH_FAMILY)
{
	unsigned int served[SHARDS] = {};
	int holder = reusing_socket(), ready[2];

	OK(try_bind(holder, address_of(family->loopback, 0)));
	OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ready));
	set_timeout(ready[0], SO_RCVTIMEO, WAIT_LIMIT_MS);
	for (u8 number = 0; number < SHARDS; number++) {
		if (!start_child())
			serve_as(number, local_address(holder), ready[1]);
		expect_text(ready[0], "!");
	}
	for (size_t i = 0; i < PEERS; i++) {
		struct peer *peer = peer_calling(local_address(holder));

		peer_read_datagram(peer);
		assert_in_range(peer->in.bytes[CLASSIC_HEADER_LEN], 0, SHARDS - 1);
		served[peer->in.bytes[CLASSIC_HEADER_LEN]]++;
	}
	for (size_t i = 0; i < SHARDS; i++)
		assert_true(served[i]);
}

TEST(only_the_same_user_may_join_and_only_by_asking, ONCE | EACH_FAMILY)
{
	int shard;
	union address address = open_shards(&shard, 1);
	pid_t child = start_child();

	if (!child) {
		switch_user(NOBODY);
		FAILS(try_bind(reusing_socket(), address), EADDRINUSE);
		_exit(0);
	}
	expect_child_success(child);
	FAILS(try_bind(dtls_socket(), address), EADDRINUSE);
	FAILS(try_bind(reusing_socket(), local_address(loopback_listener(1))), EADDRINUSE);
	OK(try_bind(reusing_socket(), address));
}

TEST(the_option_may_come_between_bind_and_listen, ONCE)
{
	int shards[2] = { dtls_socket() };
	struct peer *peers[PEERS];

	OK(try_bind(shards[0], address_of(family->loopback, 0)));
	set_int(shards[0], SOL_SOCKET, SO_REUSEPORT, 1);
	OK(listen(shards[0], PEERS));
	shards[1] = shard_at(local_address(shards[0]));
	establish_all(peers, shards, 2);
	expect_all_working(peers);
}

TEST(connections_survive_listeners_that_come_and_go, ONCE | EACH_FAMILY)
{
	struct peer *peers[PEERS];
	int shards[SHARDS + 1];
	union address address = open_shards(shards, SHARDS);

	establish_all(peers, shards, SHARDS);
	shards[SHARDS] = shard_at(address);
	for (size_t i = 0; i <= SHARDS; i++) {
		expect_all_working(peers);
		peer_establish(accepted_by_any(shards + i, SHARDS + 1 - i));
		close(shards[i]);
	}
	expect_all_working(peers);
}

/* Sends a hello from this UDP socket, and returns the listener that gets it. */
static int listener_for(int udp, const int *shards, size_t count)
{
	struct peer *peer = peer_calling_from(udp, local_address(shards[0]));
	int listener = shards[called_shard(shards, count)];

	peer_accept(peer, listener);
	close(peer->dtls);
	return listener;
}

TEST(a_listener_that_joins_or_leaves_moves_only_its_own_share, ONCE)
{
	int shards[SHARDS + 1], udp[PEERS], chosen[PEERS];
	union address address = open_shards(shards, SHARDS);

	for (size_t i = 0; i < PEERS; i++) {
		udp[i] = loopback_udp_socket();
		chosen[i] = listener_for(udp[i], shards, SHARDS);
	}
	shards[SHARDS] = shard_at(address);
	for (size_t i = 0; i < PEERS; i++) {
		int now = listener_for(udp[i], shards, SHARDS + 1);

		assert_true(now == chosen[i] || now == shards[SHARDS]);
		chosen[i] = now;
	}
	close(shards[0]);
	for (size_t i = 0; i < PEERS; i++)
		assert_true(listener_for(udp[i], shards + 1, SHARDS) == chosen[i] ||
			    chosen[i] == shards[0]);
}

TEST(a_server_restarts_while_its_connections_live_on, ONCE | EACH_FAMILY)
{
	struct peer *peers[PEERS];
	int shards[SHARDS], lone;
	union address address = open_shards(shards, SHARDS);

	establish_all(peers, shards, SHARDS);
	for (size_t i = 0; i < SHARDS; i++)
		close(shards[i]);
	lone = listener_at(address, 1);
	expect_quiet_and_working(peer_established_through(lone));
	expect_all_working(peers);
	FAILS(try_bind(reusing_socket(), address), EADDRINUSE);

	close(lone);
	for (size_t i = 0; i < SHARDS; i++)
		shards[i] = shard_at(address);
	expect_all_working(peers);
	establish_all(peers, shards, SHARDS);
	expect_all_working(peers);
}

TEST(a_member_that_does_not_listen_loses_no_hello, ONCE | EACH_FAMILY)
{
	struct peer *peers[PEERS];
	int shard;

	OK(try_bind(reusing_socket(), open_shards(&shard, 1)));
	establish_all(peers, &shard, 1);
	expect_all_working(peers);
}

TEST(the_port_is_free_once_all_have_closed, ONCE | EACH_FAMILY)
{
	int shards[SHARDS];
	union address address = open_shards(shards, SHARDS);
	struct peer *peer = accepted_by_any(shards, SHARDS);

	for (size_t i = 0; i < SHARDS; i++)
		close(shards[i]);
	close(peer->dtls);
	udp_socket_at(address);
}

TEST(an_id_is_found_whichever_shard_gets_the_packet, EACH_VERSION)
{
	struct peer *peer, *other;
	int shards[SHARDS];

	open_shards(shards, SHARDS);
	peer = accepted_by_any(shards, SHARDS);
	peer_establish_with_cids(peer, 0);
	for (size_t i = 0; i < PEERS; i++) {
		peer_rebind(peer);
		expect_nothing_received(peer);
		expect_nothing_sent(peer);

		other = accepted_by_any(shards, SHARDS);
		FAILS(try_cid(other->dtls, DTLS_RX_CID, fixed_cid(peer->tx.cid, 0)), EADDRINUSE);
	}
}

/* Forgeries cost the most: each is queued, and decrypted by a worker. */
static void flood(struct peer *loud)
{
	struct buffer *forgery;

	use_cpu(1);
	peer_queue(loud, pattern_record(0, 1200));
	forgery = peer_hold(loud);
	forgery->bytes[forgery->len - 1] ^= 1;
	for (;;)
		peer_send_datagram(loud, forgery);
}

/* One listener, so that the flood shares as much as possible with the other connections. */
TEST(a_flood_from_another_cpu_costs_the_others_nothing, ONCE)
{
	int listener = loopback_listener(1);
	struct peer *loud = peer_established_through(listener);
	struct peer *quiet = peer_established_through(listener);

	if (!start_child())
		flood(loud);
	for (int round = 0; round < FLOOD_ROUNDS; round++) {
		u64 forgeries = counter(loud->dtls, DTLS_STAT_RX_FORGERIES);

		WAIT_UNTIL(counter(loud->dtls, DTLS_STAT_RX_FORGERIES) > forgeries);
		expect_quiet_and_working(quiet);
		if (round % 10)
			continue;
		/* These need a worker, which the flood keeps busy. */
		peer_update_key(quiet, false);
		expect_quiet_and_working(peer_established_through(listener));
	}
	RETURNS(counter(quiet->dtls, DTLS_STAT_RX_QUEUE_DROPS), 0);
}
