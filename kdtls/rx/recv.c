// SPDX-License-Identifier: GPL-2.0-only
/* recvmsg: copying decrypted records to the application. */
#include <net/busy_poll.h>
#include <net/compat.h>

#include "base/cmsg.h"
#include "base/state.h"
#include "rx/idle_timer.h"
#include "rx/input.h"
#include "rx/record_queue.h"
#include "rx/recv.h"
#include "rx/run.h"
#include "sock.h"

/* As for UDP_GRO, whose users size their buffers by these */
#define GRO_RECORDS 64
#define GRO_BYTES U16_MAX

/* Returns how many of the first @len bytes of @record it has copied. */
static __always_inline size_t kdtls_recv_copy(struct msghdr *msg, const struct kdtls_reader *reader,
					      const struct kdtls_record *record, size_t len)
{
	/*
	 * Hardened usercopy checks a page faster than an object. A pipe would keep the page,
	 * though.
	 */
	if (record == &reader->record && user_backed_iter(&msg->msg_iter))
		return copy_page_to_iter(virt_to_page(reader->scratch),
					 record->data - reader->scratch, len, &msg->msg_iter);
	return copy_to_iter(record->data, len, &msg->msg_iter);
}

static __always_inline int kdtls_recv_copy_record(struct msghdr *msg,
						  const struct kdtls_reader *reader,
						  const struct kdtls_record *record, int flags)
{
	unsigned int len = min_t(size_t, record->len, msg_data_left(msg));

	if (unlikely(kdtls_recv_copy(msg, reader, record, len) != len))
		return -EFAULT;
	if (unlikely(len < record->len))
		msg->msg_flags |= MSG_TRUNC;
	return flags & MSG_TRUNC ? record->len : len;
}

/* Returns the next application record or run: a queued one, or else one that it decrypts now. */
static __always_inline struct kdtls_record *kdtls_recv_next_record(struct kdtls_sock *dsk,
								   struct kdtls_reader *reader)
{
	int ret = 0;

	while (!dsk->rx.data.count && !ret)
		ret = kdtls_rx_process_record(dsk, reader);
	if (ret < 0)
		return ERR_PTR(ret);
	return ret ? &reader->record : kdtls_record_queue_first(&dsk->rx.data);
}

/* Takes @count records off the front of @record. Any others stay for the next call. */
static __always_inline void kdtls_recv_consume(struct kdtls_sock *dsk, struct kdtls_reader *reader,
					       struct kdtls_record *record, unsigned int count)
{
	if (record != &reader->record) {
		kdtls_record_queue_pull(dsk, &dsk->rx.data, count);
	} else if (unlikely(count < record->count)) {
		kdtls_record_pull(record, count);
		kdtls_rx_queue_record(dsk, record, KDTLS_CHARGE_REQUESTED);
		kdtls_sk_wake(dsk, EPOLLIN | EPOLLRDNORM);
	}
}

/* Without room for the control message, the boundaries between records would be lost. */
static bool kdtls_recv_can_gro(const struct kdtls_sock *dsk, const struct msghdr *msg)
{
	size_t header = msg->msg_flags & MSG_CMSG_COMPAT ? sizeof(struct compat_cmsghdr) :
							   sizeof(struct cmsghdr);

	return READ_ONCE(dsk->options.gro) && msg->msg_control &&
	       msg->msg_controllen >= header + sizeof(int);
}

/* Copies @record, which fits, and as many more as may join it. Returns the total. */
static noinline int kdtls_recv_gro(struct kdtls_sock *dsk, struct kdtls_reader *reader,
				   struct msghdr *msg, struct kdtls_gro *gro,
				   struct kdtls_record *record)
{
	unsigned int total = 0, len, count, copied;

	gro->len = record->len;
	gro->tos = record->meta.tos;
	gro->ttl = record->meta.ttl;
	do {
		len = record->len;
		count = min_t(unsigned int, record->count, kdtls_gro_room(gro, len, &record->meta));
		copied = kdtls_recv_copy(msg, reader, record, count * len) / len;
		total += copied * len;
		/* As in UDP, a fault at the very start costs one record. */
		kdtls_recv_consume(dsk, reader, record, total ? copied : 1);
		gro->records -= copied;
		gro->bytes -= copied * len;
		if (!copied || copied < count || len < gro->len || !gro->records || !gro->bytes)
			break;
		record = kdtls_recv_next_record(dsk, reader);
	} while (!IS_ERR(record));

	if (total > gro->len)
		kdtls_cmsg_put_int(msg, SOL_DTLS, DTLS_GRO, gro->len);
	return total ?: -EFAULT;
}

static int kdtls_recv_data(struct kdtls_sock *dsk, struct kdtls_reader *reader, struct msghdr *msg,
			   int flags)
{
	struct kdtls_gro gro = { .records = GRO_RECORDS };
	struct kdtls_record *record;
	struct kdtls_rx_meta meta;
	int ret;

	if (kdtls_recv_can_gro(dsk, msg)) {
		gro.bytes = min_t(size_t, msg_data_left(msg), GRO_BYTES);
		reader->gro = &gro;
	}
	record = kdtls_recv_next_record(dsk, reader);
	if (IS_ERR(record))
		return PTR_ERR(record);

	meta = record->meta;
	if (record->len <= gro.bytes) {
		ret = kdtls_recv_gro(dsk, reader, msg, &gro, record);
	} else {
		ret = kdtls_recv_copy_record(msg, reader, record, flags);
		kdtls_recv_consume(dsk, reader, record, 1);
	}
	if (likely(ret >= 0))
		kdtls_cmsg_recv(dsk, msg, &dsk->entry.flow, &meta);
	return ret;
}

/* For MSG_PEEK, which must queue what it decrypts, and for handshake records. */
static int kdtls_recv_queued(struct kdtls_sock *dsk, struct kdtls_reader *reader,
			     struct msghdr *msg, int flags)
{
	struct kdtls_record_queue *queue = flags & MSG_DTLS_HANDSHAKE ? &dsk->rx.handshake :
									&dsk->rx.data;
	struct kdtls_record *record;
	int ret;

	ret = kdtls_rx_fill(dsk, reader, queue);
	if (ret)
		return ret;

	record = kdtls_record_queue_first(queue);
	ret = kdtls_recv_copy_record(msg, reader, record, flags);
	if (ret >= 0)
		kdtls_cmsg_recv(dsk, msg, &dsk->entry.flow, &record->meta);
	if (!(flags & MSG_PEEK))
		kdtls_record_queue_pull(dsk, queue, 1);
	return ret;
}

static bool kdtls_recv_at_eof(const struct kdtls_sock *dsk)
{
	return kdtls_test_any_flag(dsk, BIT(KDTLS_PEER_CLOSED) | BIT(KDTLS_SHUT_RD));
}

/* One attempt. -EAGAIN means that it found nothing, though encrypted packets may remain. */
static int kdtls_recv_locked(struct kdtls_sock *dsk, struct msghdr *msg, int flags, bool by_agent)
{
	bool handshake = flags & MSG_DTLS_HANDSHAKE;
	struct kdtls_reader reader __kdtls_uninitialized;
	int ret;

	/* A connect may have handed the socket to the agent while this waited. */
	if (unlikely(handshake) && kdtls_is_delegated(dsk) && !by_agent)
		return -EPERM;
	ret = kdtls_check_state(dsk, handshake ? DTLS_STATE_HANDSHAKE : DTLS_STATE_ESTABLISHED);
	if (unlikely(ret))
		return kdtls_sk_failure(dsk) ?: ret;
	/* An ICMP error comes before the data, as in UDP; the connection's end comes after it. */
	if (unlikely(READ_ONCE(dsk->inet.sk.sk_err)) && !kdtls_sk_failure(dsk)) {
		ret = sock_error(&dsk->inet.sk);
		if (ret && !kdtls_sk_failure(dsk))
			return ret;
	}

	kdtls_reader_begin(&reader);
	if (unlikely(flags & (MSG_PEEK | MSG_DTLS_HANDSHAKE)))
		ret = kdtls_recv_queued(dsk, &reader, msg, flags);
	else
		ret = kdtls_recv_data(dsk, &reader, msg, flags);
	kdtls_reader_end(&reader);

	if (ret != -EAGAIN)
		return ret;
	if (kdtls_sk_failure(dsk))
		return kdtls_sk_take_error(dsk);
	return kdtls_recv_at_eof(dsk) &&
			       (reader.budget > 0 || kdtls_test_flag(dsk, KDTLS_SHUT_RD)) ?
		       0 :
		       ret;
}

static struct kdtls_record_queue *kdtls_recv_visible_queue(struct kdtls_sock *dsk)
{
	return kdtls_is_established(dsk) ? &dsk->rx.data : &dsk->rx.handshake;
}

static bool kdtls_recv_is_ready(struct kdtls_sock *dsk)
{
	return kdtls_rx_has_encrypted(dsk) || READ_ONCE(kdtls_recv_visible_queue(dsk)->count) ||
	       kdtls_recv_at_eof(dsk) || READ_ONCE(dsk->inet.sk.sk_err) || kdtls_sk_failure(dsk);
}

static bool kdtls_recv_handshake_is_ready(struct kdtls_sock *dsk)
{
	return kdtls_recv_is_ready(dsk) || READ_ONCE(dsk->state) != DTLS_STATE_HANDSHAKE;
}

static int kdtls_recv_once(struct kdtls_sock *dsk, struct msghdr *msg, int flags, bool by_agent)
{
	int ret;

	kdtls_rx_lock(dsk);
	ret = kdtls_recv_locked(dsk, msg, flags, by_agent);
	kdtls_rx_unlock(dsk);
	return ret;
}

int kdtls_recv(struct kdtls_sock *dsk, struct msghdr *msg, int flags, bool by_agent)
{
	long timeout = sock_rcvtimeo(&dsk->inet.sk, flags & MSG_DONTWAIT);
	unsigned long since = jiffies;
	bool has_waited = false, has_polled = false;
	int ret;

	while (unlikely((ret = kdtls_recv_once(dsk, msg, flags, by_agent)) == -EAGAIN)) {
		if (unlikely(sk_can_busy_loop(&dsk->inet.sk)) && !has_polled) {
			has_polled = true;
			sk_busy_loop(&dsk->inet.sk, !timeout);
			continue;
		}
		has_waited = timeout;
		ret = kdtls_sk_wait_for(dsk, EPOLLIN,
					flags & MSG_DTLS_HANDSHAKE ? kdtls_recv_handshake_is_ready :
								     kdtls_recv_is_ready,
					timeout, since);
		if (ret)
			break;
	}
	/* This task may have had the only wake-up for a packet of many records. */
	if (has_waited && kdtls_recv_is_ready(dsk))
		kdtls_sk_wake(dsk, EPOLLIN | EPOLLRDNORM);
	return ret;
}

static int kdtls_recv_next_len_and_unlock(struct kdtls_sock *dsk)
{
	struct kdtls_record_queue *queue = kdtls_recv_visible_queue(dsk);
	struct kdtls_reader reader __kdtls_uninitialized;
	int len = 0;

	kdtls_reader_begin(&reader);
	if (kdtls_is_connected(dsk) && !kdtls_rx_fill(dsk, &reader, queue))
		len = kdtls_record_queue_first(queue)->len;
	kdtls_reader_end(&reader);
	kdtls_rx_unlock(dsk);
	return len;
}

/* SIOCINQ: the length of the record that the next receive would give, or 0. */
int kdtls_rx_next_len(struct kdtls_sock *dsk)
{
	kdtls_rx_lock(dsk);
	return kdtls_recv_next_len_and_unlock(dsk);
}

static bool kdtls_recv_poll_decrypt(struct kdtls_sock *dsk)
{
	if (kdtls_rx_trylock(dsk))
		return kdtls_recv_next_len_and_unlock(dsk);
	/* The lock's holder may have stalled. The worker will wake us if records remain. */
	queue_delayed_work(kdtls_workqueue, &dsk->rx.work, KDTLS_DECRYPT_DELAY);
	return false;
}

/* With @exact, queued packets are decrypted first, so that junk does not report POLLIN. */
__poll_t kdtls_rx_poll(struct kdtls_sock *dsk, bool exact)
{
	bool readable = kdtls_rx_has_encrypted(dsk);
	__poll_t events = 0;

	if (READ_ONCE(kdtls_recv_visible_queue(dsk)->count))
		readable = true;
	else if (readable && exact)
		readable = kdtls_recv_poll_decrypt(dsk);

	if (readable)
		events |= EPOLLIN | EPOLLRDNORM;
	if (kdtls_recv_at_eof(dsk) || kdtls_sk_failure(dsk))
		events |= EPOLLIN | EPOLLRDNORM | EPOLLRDHUP;
	if (READ_ONCE(dsk->rx.tickets.count))
		events |= EPOLLMSG;
	return events;
}
