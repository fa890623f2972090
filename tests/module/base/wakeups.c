// SPDX-License-Identifier: MIT
/* Which of the threads that are blocked on a socket wake up. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "support/batches.h"

#define READERS 8

/* Each of its threads reads one record, and adds how often it has slept. */
struct readers {
	int fd;
	pthread_t threads[READERS];
	atomic_int tids[READERS];
	atomic_int started, finished, sleeps;
};

static long own_sleeps(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

static void *read_one(void *argument)
{
	struct readers *readers = argument;
	long before = own_sleeps();
	char byte;

	readers->tids[readers->started++] = gettid();
	if (read(readers->fd, &byte, 1) >= 0) {
		readers->sleeps += own_sleeps() - before;
		readers->finished++;
	}
	return NULL;
}

static struct readers *start_readers(int fd)
{
	struct readers *readers = scratch(sizeof(*readers));

	readers->fd = fd;
	for (int i = 0; i < READERS; i++) {
		RETURNS(pthread_create(&readers->threads[i], NULL, read_one, readers), 0);
		WAIT_UNTIL(readers->tids[i]);
		wait_until_asleep(readers->tids[i]);
	}
	return readers;
}

static void join_readers(struct readers *readers)
{
	for (int i = 0; i < READERS; i++)
		pthread_join(readers->threads[i], NULL);
	RETURNS(readers->finished, READERS);
}

TEST(a_record_wakes_one_reader_and_a_send_none, ONCE)
{
	struct peer *peer = peer_established();
	struct readers *readers = start_readers(peer->dtls);

	for (int i = 0; i < READERS; i++) {
		for (int j = 0; j < 4; j++) {
			send_text(peer->dtls, "out");
			peer_expect_text(peer, "out");
			usleep(2000);
		}
		peer_send_text(peer, "in");
		WAIT_UNTIL(readers->finished == i + 1);
	}
	join_readers(readers);
	/* One each, and some slack for locks and page faults. Waking all would make over 36. */
	assert_in_range(readers->sleeps, READERS, 3 * READERS);
}

TEST(a_packet_of_many_records_reaches_as_many_readers, EACH_VERSION)
{
	struct peer *peer = peer_established();
	struct readers *readers;

	expect_quiet_and_working(peer);
	readers = start_readers(peer->dtls);
	queue_segments(peer, 0, READERS, 1);
	flush_as_batch(peer, 1 + record_overhead());
	WAIT_UNTIL(readers->finished == READERS);
	join_readers(readers);
}

/* A thread that takes one record when epoll says so, and then has other things to do */
struct poller {
	int fd;
	int epoll;
	pthread_t thread;
	atomic_int tid;
	ssize_t received;
};

static void *poll_for_one(void *argument)
{
	struct poller *poller = argument;
	char data[16], control[CMSG_SPACE(sizeof(int))];
	struct iovec vector = { data, sizeof(data) };
	struct msghdr msg = { .msg_iov = &vector,
			      .msg_iovlen = 1,
			      .msg_control = control,
			      .msg_controllen = sizeof(control) };
	struct epoll_event event;

	poller->tid = gettid();
	if (epoll_wait(poller->epoll, &event, 1, -1) == 1)
		poller->received = recvmsg(poller->fd, &msg, MSG_DONTWAIT);
	return NULL;
}

static struct poller *start_poller(struct peer *peer)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLEXCLUSIVE };
	struct poller *poller = scratch(sizeof(*poller));

	expect_quiet_and_working(peer);
	poller->fd = peer->dtls;
	poller->epoll = epoll_create1(0);
	RETURNS(epoll_ctl(poller->epoll, EPOLL_CTL_ADD, peer->dtls, &event), 0);
	RETURNS(pthread_create(&poller->thread, NULL, poll_for_one, poller), 0);
	WAIT_UNTIL(poller->tid);
	wait_until_asleep(poller->tid);
	/* So that no worker is still due, which would wake a reader too. */
	usleep(50000);
	return poller;
}

static void join_poller(struct poller *poller)
{
	pthread_join(poller->thread, NULL);
	close(poller->epoll);
	RETURNS(poller->received, 1);
}

TEST(a_reader_in_epoll_passes_the_wake_up_on, ONCE)
{
	struct peer *peer = peer_established();
	struct poller *poller = start_poller(peer);
	struct readers *readers = start_readers(peer->dtls);

	queue_segments(peer, 0, READERS + 1, 1);
	flush_as_batch(peer, 1 + record_overhead());
	WAIT_UNTIL(readers->finished == READERS);
	join_readers(readers);
	join_poller(poller);
}

TEST(so_does_one_that_leaves_a_record_which_it_cannot_join, ONCE)
{
	struct peer *peer = peer_established();
	struct poller *poller = start_poller(peer);
	struct readers *readers = start_readers(peer->dtls);

	set_int(peer->dtls, SOL_DTLS, DTLS_GRO, 1);
	queue_segments(peer, 0, 1, 1);
	queue_segments(peer, 0, 1, 2);
	peer_flush(peer);
	WAIT_UNTIL(readers->finished == 1);
	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	join_readers(readers);
	join_poller(poller);
}

TEST(the_end_of_the_data_wakes_all, EACH_VERSION)
{
	struct peer *peer = peer_established();
	struct readers *readers = start_readers(peer->dtls);

	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	WAIT_UNTIL(readers->finished == READERS);
	join_readers(readers);
}
