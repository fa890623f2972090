// SPDX-License-Identifier: MIT
/* Random requests on an io_uring of each thread. They stay pending while their sockets change. */
#include <liburing.h>

#include "chaos.h"

#define GROUP 1
#define GROUP_BUFFER 256

static __thread struct io_uring ring;

/* No request points to the stack, since the kernel may use its memory after this has returned. */
static void prepare(struct io_uring_sqe *sqe, int fd)
{
	static __thread union address address;
	size_t len = any_length();
	void *buffer = any_buffer(len);

	switch (below(11)) {
	case 0:
	case 1:
		return io_uring_prep_send(sqe, fd, buffer, len, one_in(4) ? MSG_MORE : 0);
	case 2:
		return io_uring_prep_write(sqe, fd, buffer, len, 0);
	case 3:
		return io_uring_prep_recv(sqe, fd, buffer, len, ONE_OF(0, MSG_PEEK, MSG_TRUNC));
	case 4:
		return io_uring_prep_read(sqe, fd, buffer, len, 0);
	case 5:
		return io_uring_prep_provide_buffers(sqe, this_round.memory, GROUP_BUFFER, 4, GROUP,
						     0);
	case 6:
		io_uring_prep_recv_multishot(sqe, fd, NULL, 0, 0);
		sqe->flags |= IOSQE_BUFFER_SELECT;
		sqe->buf_group = GROUP;
		return;
	case 7:
		if (one_in(2))
			return io_uring_prep_multishot_accept(sqe, fd, NULL, NULL, 0);
		return io_uring_prep_accept(sqe, fd, NULL, NULL, 0);
	case 8:
		address = any_address();
		return io_uring_prep_connect(sqe, fd, &address.any, sizeof(address));
	case 9:
		return io_uring_prep_poll_multishot(sqe, fd, ONE_OF(POLLIN, POLLPRI, POLLRDHUP));
	default:
		return io_uring_prep_cancel(sqe, NULL, IORING_ASYNC_CANCEL_ANY);
	}
}

/* Succeeds if a send or a receive has completed with data. */
static long reap(void)
{
	struct io_uring_cqe *cqe;
	long result = -1;

	for (; !io_uring_peek_cqe(&ring, &cqe); io_uring_cqe_seen(&ring, cqe)) {
		assert_true(-cqe->res < FIRST_PRIVATE_ERRNO);
		if (cqe->user_data == IORING_OP_ACCEPT && cqe->res >= 0)
			close(cqe->res);
		if (cqe->res > 0 &&
		    (cqe->user_data == IORING_OP_SEND || cqe->user_data == IORING_OP_RECV))
			result = 0;
	}
	errno = EAGAIN;
	return result;
}

long call_uring(int fd)
{
	struct io_uring_sqe *sqe;

	if (!ring.ring_fd)
		RETURNS(io_uring_queue_init(16, &ring, ONE_OF(0, IORING_SETUP_COOP_TASKRUN)), 0);
	sqe = io_uring_get_sqe(&ring);
	if (sqe) {
		prepare(sqe, fd);
		sqe->user_data = sqe->opcode;
		/* This has one of the kernel's workers make the call. */
		if (one_in(8))
			sqe->flags |= IOSQE_ASYNC;
	}
	io_uring_submit_and_get_events(&ring);
	return reap();
}
