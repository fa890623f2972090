// SPDX-License-Identifier: MIT
/* Threads that share a socket. A check that fails in one of them ends the program. */
#include <pthread.h>
#include <stdatomic.h>

#include "support/peer.h"

#define THREADS 4
#define RECORDS 300

struct worker {
	pthread_t thread;
	unsigned int index;
	int fd;
};

static struct worker *start_workers(void *(*body)(void *), int fd)
{
	struct worker *workers = scratch(THREADS * sizeof(*workers));

	for (unsigned int i = 0; i < THREADS; i++) {
		workers[i] = (struct worker){ .index = i, .fd = fd };
		RETURNS(pthread_create(&workers[i].thread, NULL, body, &workers[i]), 0);
	}
	return workers;
}

static void join_workers(struct worker *workers)
{
	for (unsigned int i = 0; i < THREADS; i++)
		RETURNS(pthread_join(workers[i].thread, NULL), 0);
}

/* Each thread has a record size of its own, and half of them send batches. */
static void *send_records(void *argument)
{
	struct worker *worker = argument;
	size_t len = 100 + worker->index, step = worker->index < THREADS / 2 ? 1 : 10;

	use_cpu(worker->index);
	for (size_t i = 0; i < RECORDS; i += step)
		RETURNS(send_segments(worker->fd, i * len, step * len, len), step * len);
	return NULL;
}

TEST(senders_never_share_a_number_or_a_record, EACH_VERSION)
{
	struct peer *peer = peer_established();
	size_t counts[THREADS] = {};

	join_workers(start_workers(send_records, peer->dtls));
	for (size_t i = 0; i < THREADS * RECORDS; i++) {
		struct record record = peer_receive(peer);

		assert_in_range(record.len, 100, 100 + THREADS - 1);
		assert_true(record.seq < THREADS * RECORDS);
		counts[record.len - 100]++;
		assert_non_null(memmem(pattern, RECORDS * record.len, record.content, record.len));
	}
	for (size_t i = 0; i < THREADS; i++)
		RETURNS(counts[i], RECORDS);
}

static atomic_int times_read[THREADS * RECORDS];

static void *read_to_the_end(void *argument)
{
	struct worker *worker = argument;
	u32 number;

	use_cpu(worker->index);
	while (OK(read(worker->fd, &number, sizeof(number)))) {
		assert_true(number < ARRAY_SIZE(times_read));
		times_read[number]++;
		if (worker->index % 2)
			events_of(worker->fd);
	}
	return NULL;
}

TEST(readers_get_each_record_once_and_all_see_the_end, EACH_VERSION)
{
	struct pair pair = loopback_pair();
	struct worker *workers;

	memset(times_read, 0, sizeof(times_read));
	set_int(pair.server, SOL_SOCKET, SO_RCVBUFFORCE, 8 << 20);
	workers = start_workers(read_to_the_end, pair.server);
	for (u32 number = 0; number < ARRAY_SIZE(times_read); number++)
		RETURNS(write(pair.client, &number, sizeof(number)), sizeof(number));
	OK(close(pair.client));
	join_workers(workers);
	for (size_t i = 0; i < ARRAY_SIZE(times_read); i++)
		RETURNS(times_read[i], 1);
}

/* More keys than a CPU keeps loaded, with each socket in use by several threads at once. */
static struct pair shared_pairs[6];

static void *use_shared_pairs(void *argument)
{
	struct worker *worker = argument;
	u8 record[200];

	use_cpu(worker->index);
	for (size_t i = 0; i < 5 * ARRAY_SIZE(shared_pairs); i++) {
		struct pair pair = shared_pairs[(i + worker->index) % ARRAY_SIZE(shared_pairs)];
		const int ends[] = { pair.client, pair.server };

		for (size_t from = 0; from < 2; from++) {
			size_t len;

			send_pattern(ends[from], 100 + i, 100 + i);
			len = OK(read(ends[!from], record, sizeof(record)));
			assert_memory_equal(record, pattern + len, len);
		}
	}
	return NULL;
}

TEST(many_keys_take_turns_on_each_cpu, EACH_SUITE)
{
	for (size_t i = 0; i < ARRAY_SIZE(shared_pairs); i++)
		shared_pairs[i] = loopback_pair();
	join_workers(start_workers(use_shared_pairs, -1));
	for (size_t i = 0; i < ARRAY_SIZE(shared_pairs); i++) {
		RETURNS(counter(shared_pairs[i].client, DTLS_STAT_RX_FORGERIES), 0);
		RETURNS(counter(shared_pairs[i].server, DTLS_STAT_RX_FORGERIES), 0);
	}
}

TEST(a_blocked_reader_holds_up_no_other_call, ONCE)
{
	struct peer *peer = peer_established();
	pid_t reader = start_child();

	if (!reader) {
		expect_text(peer->dtls, "at last");
		_exit(0);
	}
	wait_until_asleep(reader);
	FAILS(try_receive(peer->dtls, MSG_DONTWAIT), EAGAIN);
	RETURNS(queued_bytes(peer->dtls, SIOCINQ), 0);
	RETURNS(events_of(peer->dtls), POLLOUT);
	set_int(peer->dtls, SOL_DTLS, DTLS_REKEY, 0);
	peer_accept_key_update(peer, peer_expect_key_update(peer, false));
	peer_send_text(peer, "at last");
	expect_child_success(reader);
}

static atomic_int keys_set;

static void *race_to_set_key(void *argument)
{
	struct worker *worker = argument;
	struct dtls_key key = { DTLS_PROTOCOL_1_3,	    suite->number, suite->cipher,
				DTLS_ROLE_CLIENT,	    .epoch = 3,	   .secret_len = 32,
				.secret = { worker->index } };

	use_cpu(worker->index);
	if (try_key(worker->fd, DTLS_TX_KEY, key))
		assert_int_equal(errno, EEXIST);
	else
		keys_set++;
	return NULL;
}

TEST(one_of_several_racing_keys_wins, ONCE)
{
	for (int round = 0; round < 10; round++) {
		keys_set = 0;
		join_workers(
			start_workers(race_to_set_key, peer_connected(DTLS_ROLE_CLIENT)->dtls));
		RETURNS(keys_set, 1);
	}
}

TEST(sockets_and_listeners_close_under_fire, ONCE)
{
	int listener = loopback_listener(1);
	union address address = local_address(listener);
	struct peer *peer = peer_on(loopback_udp_socket(), DTLS_ROLE_SERVER);
	long deadline = now_ms() + 4 * WAIT_LIMIT_MS;

	OK(close(listener));
	if (!start_child()) {
		use_cpu(1);
		while (now_ms() < deadline) {
			peer_queue_hello(peer);
			peer_queue(peer, pattern_record(0, 100));
			sendto(peer->udp, peer->out.bytes, peer->out.len, 0, &address.any,
			       sizeof(address));
			peer->out.len = 0;
			/* A guest with one CPU must get on with the test too. */
			sched_yield();
		}
		_exit(0);
	}
	for (int round = 0; round < 30; round++) {
		listener = listener_at(address, 1);
		peer_accept(peer, listener);
		peer_establish(peer);
		wait_for_event(peer->dtls, POLLIN);
		OK(close(round % 2 ? listener : peer->dtls));
		OK(close(round % 2 ? peer->dtls : listener));
	}
}
