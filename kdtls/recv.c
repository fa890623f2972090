// SPDX-License-Identifier: GPL-2.0-only
/* recvmsg and its relatives: from opened records to the application. */
#include <net/compat.h>

#include "cleartext.h"
#include "cmsg.h"
#include "sock.h"

/* As for UDP_GRO, whose users size their buffers by these */
#define GRO_RECORDS 64
#define GRO_BYTES U16_MAX

static int copy_record(struct msghdr *msg, const struct kdtls_reader *reader,
		       const struct kdtls_record *record, int flags)
{
	unsigned int len = min_t(size_t, record->len, msg_data_left(msg));
	size_t copied;

	/* A page's bounds are cheaper to check than any object's. A pipe would keep the page. */
	if (record == &reader->record && user_backed_iter(&msg->msg_iter))
		copied = copy_page_to_iter(virt_to_page(reader->scratch),
					   record->data - reader->scratch, len, &msg->msg_iter);
	else
		copied = copy_to_iter(record->data, len, &msg->msg_iter);
	if (unlikely(copied != len))
		return -EFAULT;
	if (unlikely(len < record->len))
		msg->msg_flags |= MSG_TRUNC;
	return flags & MSG_TRUNC ? record->len : len;
}

/* The next application record: one that was kept, or else one opened just now. */
static struct kdtls_record *next_data(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	struct kdtls_record *record = kdtls_queue_first(&dsk->rx.data);
	int err;

	if (record)
		return record;
	err = kdtls_rx_open_data(dsk, reader);
	return err ? ERR_PTR(err) : &reader->record;
}

static void consume(struct kdtls_sock *dsk, struct kdtls_reader *reader,
		    const struct kdtls_record *record)
{
	if (record != &reader->record)
		kdtls_queue_drop_first(dsk, &dsk->rx.data);
}

/* Without room for the control message, the boundaries between records would be lost. */
static bool may_join(const struct kdtls_sock *dsk, const struct msghdr *msg)
{
	size_t header = msg->msg_flags & MSG_CMSG_COMPAT ? sizeof(struct compat_cmsghdr) :
							   sizeof(struct cmsghdr);

	return READ_ONCE(dsk->options.gro) && msg->msg_control &&
	       msg->msg_controllen >= header + sizeof(int);
}

/* Appends records to a first one of @size, and returns the total. */
static int join_records(struct kdtls_sock *dsk, struct kdtls_reader *reader, struct msghdr *msg,
			const struct kdtls_origin *first, unsigned int size)
{
	unsigned int count = 1, total = size;
	struct kdtls_record *record;

	while (total == count * size && count < GRO_RECORDS && msg_data_left(msg)) {
		record = next_data(dsk, reader);
		if (IS_ERR(record))
			break;
		if (record->len > size || record->len > msg_data_left(msg) ||
		    total + record->len > GRO_BYTES || record->origin.tos != first->tos ||
		    record->origin.ttl != first->ttl || copy_record(msg, reader, record, 0) < 0) {
			if (record == &reader->record)
				kdtls_rx_keep(dsk, record, KDTLS_NEED_WANTED);
			break;
		}
		total += record->len;
		count++;
		consume(dsk, reader, record);
	}
	if (count > 1)
		kdtls_put_int_cmsg(msg, SOL_DTLS, DTLS_GRO, size);
	return total;
}

static int receive_data(struct kdtls_sock *dsk, struct kdtls_reader *reader, struct msghdr *msg,
			int flags)
{
	struct kdtls_record *record = next_data(dsk, reader);
	struct kdtls_origin origin;
	int ret;

	if (IS_ERR(record))
		return PTR_ERR(record);

	origin = record->origin;
	ret = copy_record(msg, reader, record, flags);
	consume(dsk, reader, record);
	if (unlikely(ret < 0))
		return ret;
	if (may_join(dsk, msg) && !(msg->msg_flags & MSG_TRUNC))
		ret = join_records(dsk, reader, msg, &origin, ret);
	kdtls_describe(dsk, msg, &dsk->entry.flow, &origin);
	return ret;
}

/* For MSG_PEEK, which must keep what it opens, and for the handshake's records. */
static int receive_queued(struct kdtls_sock *dsk, struct kdtls_reader *reader, struct msghdr *msg,
			  int flags)
{
	struct kdtls_queue *queue = flags & MSG_DTLS_HANDSHAKE ? &dsk->rx.handshake : &dsk->rx.data;
	struct kdtls_record *record;
	int ret;

	ret = kdtls_rx_fill(dsk, reader, queue);
	if (ret)
		return ret;

	record = kdtls_queue_first(queue);
	ret = copy_record(msg, reader, record, flags);
	if (ret >= 0)
		kdtls_describe(dsk, msg, &dsk->entry.flow, &record->origin);
	if (!(flags & MSG_PEEK))
		kdtls_queue_drop_first(dsk, queue);
	return ret;
}

static bool at_end(const struct kdtls_sock *dsk)
{
	return kdtls_test_any(dsk, BIT(KDTLS_PEER_CLOSED) | BIT(KDTLS_SHUT_RD));
}

/* One turn. -EAGAIN means that nothing was found, though more may wait to be opened. */
static int try_receive(struct kdtls_sock *dsk, struct msghdr *msg, int flags, bool by_agent)
{
	bool handshake = flags & MSG_DTLS_HANDSHAKE;
	struct kdtls_reader reader;
	int ret;

	/* A connect may have come first while this waited. */
	if (unlikely(handshake) && kdtls_is_delegated(dsk) && !by_agent)
		return -EPERM;
	ret = kdtls_need_state(dsk, handshake ? DTLS_STATE_HANDSHAKE : DTLS_STATE_ESTABLISHED);
	if (unlikely(ret))
		return kdtls_failure(dsk) ?: ret;
	/* An ICMP error comes before the data, as in UDP; the connection's end comes after it. */
	if (unlikely(READ_ONCE(dsk->inet.sk.sk_err)) && !kdtls_failure(dsk)) {
		ret = sock_error(&dsk->inet.sk);
		if (ret && !kdtls_failure(dsk))
			return ret;
	}

	kdtls_reader_begin(&reader);
	if (unlikely(flags & (MSG_PEEK | MSG_DTLS_HANDSHAKE)))
		ret = receive_queued(dsk, &reader, msg, flags);
	else
		ret = receive_data(dsk, &reader, msg, flags);
	kdtls_reader_end(&reader);

	if (ret != -EAGAIN)
		return ret;
	if (kdtls_failure(dsk))
		return kdtls_take_error(dsk);
	return at_end(dsk) && (reader.budget > 0 || kdtls_test(dsk, KDTLS_SHUT_RD)) ? 0 : ret;
}

static struct kdtls_queue *visible_queue(struct kdtls_sock *dsk)
{
	return kdtls_is_established(dsk) ? &dsk->rx.data : &dsk->rx.handshake;
}

static bool receive_is_ready(struct kdtls_sock *dsk)
{
	return kdtls_rx_has_unopened(dsk) || READ_ONCE(visible_queue(dsk)->count) || at_end(dsk) ||
	       READ_ONCE(dsk->inet.sk.sk_err) || kdtls_failure(dsk);
}

static bool handshake_is_ready(struct kdtls_sock *dsk)
{
	return receive_is_ready(dsk) || READ_ONCE(dsk->state) != DTLS_STATE_HANDSHAKE;
}

int kdtls_receive(struct kdtls_sock *dsk, struct msghdr *msg, int flags, bool by_agent)
{
	struct sock *sk = &dsk->inet.sk;
	unsigned long since = jiffies;
	int ret;

	for (;;) {
		kdtls_rx_lock(dsk);
		ret = try_receive(dsk, msg, flags, by_agent);
		kdtls_rx_unlock(dsk);
		if (likely(ret != -EAGAIN))
			return ret;

		ret = kdtls_wait(dsk,
				 flags & MSG_DTLS_HANDSHAKE ? handshake_is_ready : receive_is_ready,
				 sock_rcvtimeo(sk, flags & MSG_DONTWAIT), since);
		if (ret)
			return ret;
	}
}

static noinline int receive_unestablished(struct kdtls_sock *dsk, struct msghdr *msg, int flags)
{
	bool listens = READ_ONCE(dsk->state) == DTLS_STATE_LISTENING;
	long timeout = sock_rcvtimeo(&dsk->inet.sk, flags & MSG_DONTWAIT);

	BUILD_BUG_ON(MSG_DTLS_HANDSHAKE != MSG_OOB);
	if (kdtls_is_cleartext(dsk))
		return kdtls_cleartext_recvmsg(dsk, msg, flags);
	if (kdtls_is_delegated(dsk) && (flags & MSG_DTLS_HANDSHAKE))
		return -EPERM;
	if (listens)
		return flags & MSG_DTLS_HANDSHAKE ? kdtls_validation_recvmsg(dsk, msg, flags) :
						    -ENOTCONN;
	if (kdtls_is_delegated(dsk))
		return kdtls_client_wait(dsk, timeout) ?: kdtls_receive(dsk, msg, flags, false);
	return kdtls_receive(dsk, msg, flags, false);
}

int kdtls_recvmsg(struct socket *sock, struct msghdr *msg, size_t len, int flags)
{
	struct kdtls_sock *dsk = kdtls_sk(sock->sk);

	if (unlikely(flags & MSG_ERRQUEUE))
		return kdtls_recv_error(sock->sk, msg, len);
	return likely(kdtls_is_established(dsk)) ? kdtls_receive(dsk, msg, flags, false) :
						   receive_unestablished(dsk, msg, flags);
}

static int next_len_and_unlock(struct kdtls_sock *dsk)
{
	struct kdtls_queue *queue = visible_queue(dsk);
	struct kdtls_reader reader;
	int len = 0;

	kdtls_reader_begin(&reader);
	if (kdtls_is_connected(dsk) && !kdtls_rx_fill(dsk, &reader, queue))
		len = kdtls_queue_first(queue)->len;
	kdtls_reader_end(&reader);
	kdtls_rx_unlock(dsk);
	return len;
}

/* SIOCINQ: the length of the record that the next receive would give, or 0. */
int kdtls_rx_next_len(struct kdtls_sock *dsk)
{
	if (kdtls_is_cleartext(dsk))
		return kdtls_cleartext_next_len(dsk);
	kdtls_rx_lock(dsk);
	return next_len_and_unlock(dsk);
}

static bool opens_to_a_record(struct kdtls_sock *dsk)
{
	if (mutex_trylock(&dsk->rx.lock))
		return next_len_and_unlock(dsk);
	/* The lock's holder may have stalled. The worker wakes us for whatever it leaves. */
	queue_delayed_work(kdtls_workqueue, &dsk->rx.work, KDTLS_OPEN_DELAY);
	return false;
}

/* With @exact, what waits is opened first, so that junk is not called readable. */
__poll_t kdtls_rx_poll(struct kdtls_sock *dsk, bool exact)
{
	bool readable = kdtls_rx_has_unopened(dsk);
	__poll_t events = 0;

	if (READ_ONCE(visible_queue(dsk)->count))
		readable = true;
	else if (readable && exact)
		readable = opens_to_a_record(dsk);

	if (readable)
		events |= EPOLLIN | EPOLLRDNORM;
	if (at_end(dsk) || kdtls_failure(dsk))
		events |= EPOLLIN | EPOLLRDNORM | EPOLLRDHUP;
	if (READ_ONCE(dsk->rx.tickets.count))
		events |= EPOLLMSG;
	return events;
}
