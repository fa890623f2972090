// SPDX-License-Identifier: MIT
/* The socket under io_uring, which retries a call only when the socket wakes it. */
#include <liburing.h>

#include "support/agent.h"

#define BUFFER_LEN 128
#define BUFFERS 8

struct completion {
	int res;
	u32 flags;
};

static struct io_uring ring;

/*
 * Runs @test in a child, since the end of a ring interrupts its owner's system calls. With these
 * flags nothing else does, and requests are retried only when the test asks for completions.
 */
static void with_ring(void (*test)(void))
{
	pid_t child;

	/* With io_uring, the missing parameters are the first thing that fails. */
	if (syscall(SYS_io_uring_setup, 0, NULL) < 0 && errno != EFAULT)
		SKIP("this kernel has no io_uring");
	child = start_child();
	if (!child) {
		assert_int_equal(io_uring_queue_init(16, &ring,
						     IORING_SETUP_SINGLE_ISSUER |
							     IORING_SETUP_DEFER_TASKRUN),
				 0);
		test();
		_exit(0);
	}
	expect_child_success(child);
}

#define RING_TEST(name, scope)             \
	static void name##_on_ring(void);  \
	TEST(name, scope)                  \
	{                                  \
		with_ring(name##_on_ring); \
	}                                  \
	static void name##_on_ring(void)

static void expect_pending(void)
{
	assert_true(io_uring_submit_and_get_events(&ring) >= 0);
	RETURNS(io_uring_cq_ready(&ring), 0);
}

static struct completion next_completion(void)
{
	struct __kernel_timespec limit = { .tv_sec = WAIT_LIMIT_MS / 1000 };
	struct io_uring_cqe *cqe;
	struct completion copy;

	assert_true(io_uring_submit(&ring) >= 0);
	assert_int_equal(io_uring_wait_cqe_timeout(&ring, &cqe, &limit), 0);
	copy = (struct completion){ cqe->res, cqe->flags };
	io_uring_cqe_seen(&ring, cqe);
	return copy;
}

static void expect_result(int result)
{
	assert_int_equal(next_completion().res, result);
}

RING_TEST(sends_and_receives_keep_records_whole, EACH_VERSION)
{
	struct peer *peer = peer_established();
	char buffer[BUFFER_LEN];

	io_uring_prep_send(io_uring_get_sqe(&ring), peer->dtls, "out", 3, 0);
	expect_result(3);
	peer_expect_text(peer, "out");

	io_uring_prep_recv(io_uring_get_sqe(&ring), peer->dtls, buffer, sizeof(buffer), 0);
	expect_pending();
	peer_send_forgery(peer);
	expect_counter(peer->dtls, DTLS_STAT_RX_BATCHES, 1);
	expect_pending();
	peer_send_text(peer, "first");
	peer_send_text(peer, "second");
	expect_result(5);
	assert_memory_equal(buffer, "first", 5);
	expect_text(peer->dtls, "second");

	io_uring_prep_send_zc(io_uring_get_sqe(&ring), peer->dtls, "x", 1, 0, 0);
	expect_result(-EOPNOTSUPP);
}

RING_TEST(a_send_waits_for_room, ONCE)
{
	struct peer *peer;
	int sent = 0;

	enter_new_namespace();
	peer = peer_established();
	stall_loopback();
	set_int(peer->dtls, SOL_SOCKET, SO_SNDBUF, 1);
	while (send(peer->dtls, pattern, 1000, MSG_DONTWAIT) > 0)
		sent++;
	io_uring_prep_send(io_uring_get_sqe(&ring), peer->dtls, "last", 4, 0);
	expect_pending();
	release_loopback("1gbit");
	expect_result(4);
	while (sent--)
		peer_expect_pattern(peer, 0, 1000);
	peer_expect_text(peer, "last");
}

/* Their pages reach the socket as those of a splice do, but each write is one record. */
RING_TEST(fixed_buffers_carry_records, ONCE)
{
	struct iovec area = { scratch(4 * 4096), 4 * 4096 };
	struct peer *peer = peer_established();

	assert_int_equal(io_uring_register_buffers(&ring, &area, 1), 0);
	memcpy(area.iov_base, pattern, area.iov_len);
	io_uring_prep_write_fixed(io_uring_get_sqe(&ring), peer->dtls, area.iov_base, 9000, 0, 0);
	expect_result(9000);
	peer_expect_pattern(peer, 0, 9000);

	io_uring_prep_read_fixed(io_uring_get_sqe(&ring), peer->dtls, area.iov_base, area.iov_len,
				 0, 0);
	expect_pending();
	peer_send(peer, record_of(DATA, 0, pattern + 1, 9000));
	expect_result(9000);
	assert_memory_equal(area.iov_base, pattern + 1, 9000);
}

RING_TEST(a_multishot_receive_gives_each_record_and_then_the_end, EACH_VERSION)
{
	u8(*buffers)[BUFFER_LEN] = scratch(BUFFERS * BUFFER_LEN);
	struct peer *peer = peer_established();
	struct io_uring_sqe *sqe;
	struct completion cqe;

	io_uring_prep_provide_buffers(io_uring_get_sqe(&ring), buffers, BUFFER_LEN, BUFFERS, 0, 0);
	expect_result(0);
	sqe = io_uring_get_sqe(&ring);
	io_uring_prep_recv_multishot(sqe, peer->dtls, NULL, 0, 0);
	sqe->flags |= IOSQE_BUFFER_SELECT;
	sqe->buf_group = 0;
	expect_pending();

	/* One packet, and so one wake-up, for three records. */
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < 3; i++)
			peer_queue(peer, record_of(DATA, 0, pattern + i, 50));
		peer_flush(peer);
		for (int i = 0; i < 3; i++) {
			cqe = next_completion();
			assert_int_equal(cqe.res, 50);
			assert_true(cqe.flags & IORING_CQE_F_MORE);
			assert_memory_equal(buffers[cqe.flags >> IORING_CQE_BUFFER_SHIFT],
					    pattern + i, 50);
		}
	}
	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	cqe = next_completion();
	assert_int_equal(cqe.res, 0);
	assert_false(cqe.flags & IORING_CQE_F_MORE);
}

static void start_accepting(int listener)
{
	io_uring_prep_multishot_accept(io_uring_get_sqe(&ring), listener, NULL, NULL, 0);
	expect_pending();
}

static void take_accepted(struct peer *peer)
{
	struct completion cqe = next_completion();

	assert_true(cqe.res >= 0 && (cqe.flags & IORING_CQE_F_MORE));
	peer->dtls = cqe.res;
	expect_address(peer_address(peer->dtls), local_address(peer->udp));
}

static void stop_accepting(int listener)
{
	OK(shutdown(listener, SHUT_RD));
	expect_result(-EINVAL);
}

RING_TEST(a_multishot_accept_gives_each_peer, ONCE)
{
	int listener = loopback_listener(4);

	start_accepting(listener);
	for (int round = 0; round < 2; round++) {
		struct peer *first = peer_calling(local_address(listener));
		struct peer *second = peer_calling(local_address(listener));

		take_accepted(first);
		take_accepted(second);
	}
	stop_accepting(listener);
}

RING_TEST(with_an_agent_it_gives_established_connections, ONCE)
{
	struct agent *agent = agent_start();
	int listener = named_server("server"), handle;

	OK(listen(listener, 4));
	handle = agent_take(agent)->fd;
	start_accepting(listener);
	for (int round = 0; round < 2; round++) {
		struct peer *peer = peer_calling(local_address(listener));
		int connection = agent_admit(handle, peer);

		expect_pending();
		agent_finish(connection, peer);
		take_accepted(peer);
		expect_quiet_and_working(peer);
	}
	stop_accepting(listener);
}

/* Packets pass, before and after the agent takes the request, and must not end the connect. */
static int start_connecting(struct agent *agent, struct peer *peer)
{
	union address address = local_address(peer->udp);
	int handle;

	io_uring_prep_connect(io_uring_get_sqe(&ring), peer->dtls, &address.any, sizeof(address));
	expect_pending();
	connect_to(peer->udp, local_address(peer->dtls));
	peer_send_hello(peer);
	expect_counter(peer->dtls, DTLS_STAT_RX_BATCHES, 1);
	expect_pending();

	handle = agent_take(agent)->fd;
	OK(try_receive(handle, MSG_DTLS_HANDSHAKE));
	peer_send_hello(peer);
	wait_for_event(handle, POLLIN);
	peer_queue_hello(peer);
	OK(send_handshake(handle, DTLS_HANDSHAKE_DATAGRAM, peer->out.bytes, peer->out.len));
	peer->out.len = 0;
	OK(try_receive(peer->udp, 0));
	expect_pending();
	return handle;
}

RING_TEST(a_connect_ends_with_the_verdict, ONCE | EACH_FAMILY)
{
	struct agent *agent = agent_start();
	struct peer *peer = named_client();

	agent_finish(start_connecting(agent, peer), peer);
	expect_result(0);
	expect_quiet_and_working(peer);

	OK(try_verdict(start_connecting(agent, named_client()), EKEYREJECTED));
	expect_result(-EKEYREJECTED);
	close(start_connecting(agent, named_client()));
	expect_result(-EOWNERDEAD);
}
