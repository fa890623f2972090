// SPDX-License-Identifier: GPL-2.0-only
/* sendmsg: from the application's bytes to records. */
#include "base/cmsg.h"
#include "base/state.h"
#include "sock.h"
#include "tx/batch.h"
#include "tx/control.h"
#include "tx/cork.h"
#include "tx/encrypt.h"
#include "tx/handshake.h"
#include "tx/send.h"
#include "tx/timer.h"
#include "udp/address.h"
#include "udp/icmp.h"
#include "udp/output.h"

/* The most that one call cuts into records */
#define CALL_BYTES 65536U
#define CALL_RECORDS 128U

/**
 * struct send_request - the parameters of one send
 * @options: from the socket and the control messages
 * @sender: who sends
 * @spliced: whether it is part of a byte stream, from splice() or sendfile()
 * @batched: whether sendmmsg() has another message
 * @more: whether the last record is unfinished
 * @overdraws: the send buffer is full, so it may only finish the record in @cork
 * @singly: a run was not possible, so the call tries no other
 * @cork: the unfinished record that it continues or has left, or NULL
 */
struct send_request {
	struct kdtls_send_options options;
	enum kdtls_sender sender;
	bool spliced;
	bool batched;
	bool more;
	bool overdraws;
	bool singly;
	struct kdtls_cork *cork;
};

static int kdtls_send_parse_request(struct kdtls_sock *dsk, struct msghdr *msg,
				    struct send_request *request)
{
	if (unlikely(msg->msg_flags & KDTLS_REFUSED_SEND_FLAGS))
		return -EOPNOTSUPP;
	if (unlikely(!kdtls_is_connected(dsk)))
		return -ENOTCONN;

	kdtls_ipcm_init(dsk, &dsk->tx.flow, &request->options.ipcm);
	request->options.segment = READ_ONCE(dsk->options.segment);
	request->options.handshake = false;
	request->overdraws = false;
	request->singly = false;
	request->cork = NULL;
	request->spliced = kdtls_msg_is_spliced(msg);
	request->batched = msg->msg_flags & MSG_BATCH;
	request->more = msg->msg_flags & MSG_MORE;
	if (likely(!kdtls_cmsg_needs_parsing(&dsk->inet.sk, msg)))
		return 0;
	return kdtls_cmsg_parse(dsk, msg, &dsk->tx.flow, &request->options);
}

static bool kdtls_tx_at_hard_limit(struct kdtls_sock *dsk)
{
	return READ_ONCE(dsk->tx.blocks) >= READ_ONCE(dsk->options.limits.blocks) &&
	       kdtls_is_established(dsk);
}

/* Whether a send can go ahead, or fail, without waiting for a KeyUpdate. */
bool kdtls_tx_key_is_ready(struct kdtls_sock *dsk)
{
	return !kdtls_tx_at_hard_limit(dsk) || kdtls_test_flag(dsk, KDTLS_LAST_KEY);
}

/* What POLLOUT means on a socket that can still send. */
bool kdtls_tx_is_writable(struct kdtls_sock *dsk)
{
	return sock_writeable(&dsk->inet.sk) && kdtls_tx_key_is_ready(dsk);
}

static bool kdtls_send_buffer_has_room(struct sock *sk)
{
	return sk_wmem_alloc_get(sk) < READ_ONCE(sk->sk_sndbuf);
}

static bool kdtls_send_is_ready(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;

	return (kdtls_send_buffer_has_room(sk) && kdtls_tx_key_is_ready(dsk)) ||
	       READ_ONCE(sk->sk_err) || kdtls_sk_failure(dsk) ||
	       kdtls_test_flag(dsk, KDTLS_SHUT_WR);
}

static __always_inline int kdtls_send_check_room(struct kdtls_sock *dsk)
{
	if (unlikely(kdtls_test_flag(dsk, KDTLS_SHUT_WR)))
		return -EPIPE;
	if (unlikely(kdtls_tx_at_hard_limit(dsk)))
		return kdtls_test_flag(dsk, KDTLS_LAST_KEY) ? -EKEYEXPIRED : -EAGAIN;
	return likely(kdtls_send_buffer_has_room(&dsk->inet.sk)) ? 0 : -EAGAIN;
}

/* Returns 0 if an established socket can send a record now, or -EAGAIN if it can later. */
int kdtls_tx_check(struct kdtls_sock *dsk)
{
	return kdtls_sk_failure(dsk) ?: kdtls_send_check_room(dsk);
}

/* Whether a record can be sent now, unpadded, and no control record is due before or after it. */
bool kdtls_tx_is_steady(struct kdtls_sock *dsk)
{
	kdtls_assert_owned(&dsk->tx);

	return !kdtls_tx_check(dsk) && !READ_ONCE(dsk->control.events) &&
	       !kdtls_test_flag(dsk, KDTLS_FLIGHT_IDLE) && !kdtls_tx_at_soft_limit(dsk) &&
	       !READ_ONCE(dsk->options.padding);
}

/* Everything that can refuse a send is checked before it takes a sequence number. */
static int kdtls_send_check(struct kdtls_sock *dsk, const struct msghdr *msg,
			    const struct send_request *request)
{
	enum dtls_state needed = request->options.handshake ? DTLS_STATE_HANDSHAKE :
							      DTLS_STATE_ESTABLISHED;
	int err = kdtls_check_state(dsk, needed);

	if (unlikely(err))
		return kdtls_sk_failure(dsk) ?: err;
	if (unlikely(msg->msg_name && msg->msg_namelen))
		err = kdtls_addr_check_destination(dsk, msg);
	/* A pending error is the application's, and must not cost a redirected message. */
	if (!err)
		err = request->sender == KDTLS_SENDER_SOCKMAP ? kdtls_sk_failure(dsk) :
								kdtls_sk_take_error(dsk);
	if (unlikely(err))
		return err;
	return kdtls_send_check_room(dsk);
}

static bool kdtls_send_is_mid_record(struct kdtls_sock *dsk)
{
	const struct kdtls_cork *cork = kdtls_cork_find(dsk, true);

	return cork && cork->len;
}

/* Drops tx.lock while it waits. */
static int kdtls_send_wait(struct kdtls_sock *dsk, const struct msghdr *msg,
			   struct send_request *request)
{
	struct sock *sk = &dsk->inet.sk;
	unsigned long since = jiffies;
	int err;

	while (unlikely((err = kdtls_send_check(dsk, msg, request)) == -EAGAIN)) {
		/* A stream waits, or gives EAGAIN, only between records. */
		if (request->spliced && kdtls_send_is_mid_record(dsk)) {
			request->overdraws = true;
			return 0;
		}
		kdtls_batch_end(dsk);
		kdtls_control_after_send(dsk);
		sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sk);
		kdtls_tx_unlock(dsk);
		err = kdtls_sk_wait_for(dsk, EPOLLOUT, kdtls_send_is_ready,
					sock_sndtimeo(sk, msg->msg_flags & MSG_DONTWAIT), since);
		kdtls_tx_lock(dsk);
		if (err)
			break;
	}
	return err;
}

static unsigned int kdtls_send_corked(const struct send_request *request)
{
	return unlikely(request->cork) ? request->cork->len : 0;
}

/* Adds a record of @len bytes, which start with those in @cork unless that is NULL. */
static __always_inline int kdtls_send_add_record(struct kdtls_sock *dsk, struct kdtls_cork *cork,
						 struct iov_iter *from, unsigned int len, bool last)
{
	unsigned int corked;
	int err;

	if (likely(!cork || !cork->len))
		return kdtls_batch_add(dsk, NULL, 0, from, len, last);

	corked = min(cork->len, len);
	err = kdtls_batch_add(dsk, cork->data, corked, from, len, last);
	if (!err) {
		cork->len -= corked;
		memmove(cork->data, cork->data + corked, cork->len);
	}
	return err;
}

/* Adds one or more of @count records of @len bytes. Returns how many, or an error. */
static int kdtls_send_add_run(struct kdtls_sock *dsk, struct send_request *request,
			      struct iov_iter *from, unsigned int len, unsigned int count)
{
	int ret;

	if (count > 1 && !request->singly && !kdtls_send_corked(request)) {
		ret = kdtls_batch_add_run(dsk, from, len, count);
		if (likely(ret))
			return ret;
		request->singly = true;
	}
	return kdtls_send_add_record(dsk, request->cork, from, len, false) ?: 1;
}

static bool kdtls_send_record_fits(const struct kdtls_sock *dsk, unsigned int len)
{
	return len + dsk->tx.overhead <= dsk->tx.batch.route.room;
}

/*
 * Decides the size of the records and, in *@total, how much they hold together
 * with the cork. Only a stream may be taken in part.
 */
static int kdtls_send_plan_records(struct kdtls_sock *dsk, struct send_request *request,
				   size_t *total)
{
	const struct kdtls_route *route = &dsk->tx.batch.route;
	unsigned int size = request->options.segment, most;

	if (request->spliced && !size)
		size = kdtls_tx_max_payload(dsk, route);

	if (!size || (*total <= size && !request->spliced)) {
		if (*total > dsk->tx.record_limit)
			return -EMSGSIZE;
		if (unlikely(!kdtls_send_record_fits(dsk, *total) && !route->may_fragment))
			return kdtls_icmp_too_big_here(dsk, route);
		return DTLS_MAX_RECORD + 1;
	}

	if (size > dsk->tx.record_limit || !kdtls_send_record_fits(dsk, size))
		return -EMSGSIZE;
	if (request->spliced) {
		/* Whole records, and at least one byte of this call's. */
		if (request->overdraws)
			most = roundup(kdtls_send_corked(request) + 1, size);
		else
			most = kdtls_send_corked(request) + min(size * CALL_RECORDS, CALL_BYTES);
		if (*total > most) {
			*total = rounddown(most, size);
			request->more = true;
		}
	} else if (*total > CALL_BYTES) {
		return -EMSGSIZE;
	} else if (DIV_ROUND_UP(*total, size) > CALL_RECORDS) {
		return -EINVAL;
	}
	return size;
}

/* Reports @err on the next call, for spliced bytes that already count as sent. */
void kdtls_tx_report_later(struct kdtls_sock *dsk, int err)
{
	struct sock *sk = &dsk->inet.sk;

	WRITE_ONCE(sk->sk_err, -err);
	sk_error_report(sk);
}

/* The result of a call that has encrypted @taken bytes and then met @err. */
static int kdtls_send_partial_result(struct kdtls_sock *dsk, const struct send_request *request,
				     int taken, int err)
{
	/* These concern the next record, which the caller will try again. */
	if (err == -EFAULT || err == -ENOMEM)
		return taken;
	if (!request->spliced)
		return err;
	/* A stream's offset must count what was encrypted, or a retry would repeat it. */
	kdtls_tx_report_later(dsk, err);
	return taken;
}

/* Returns how many bytes it took from @from, or if none, an error. */
static int kdtls_send_add_records(struct kdtls_sock *dsk, struct iov_iter *from,
				  struct send_request *request)
{
	size_t offered = iov_iter_count(from);
	size_t left = kdtls_send_corked(request) + offered;
	int size, count, err = 0;
	bool is_empty;

	size = kdtls_send_plan_records(dsk, request, &left);
	if (unlikely(size < 0)) {
		request->more = false;
		return size;
	}

	is_empty = !left && !request->spliced;
	while (left >= size && !err) {
		count = kdtls_send_add_run(dsk, request, from, size, (unsigned int)left / size);
		if (unlikely(count < 0))
			err = count;
		else
			left -= count * size;
	}

	if (!err && request->more && (left || request->spliced))
		err = kdtls_cork_append(dsk, &request->cork, request->spliced, from,
					left - kdtls_send_corked(request));
	else if (!err && !request->more && (left || is_empty))
		err = kdtls_send_add_record(dsk, request->cork, from, left, !request->batched);

	offered -= iov_iter_count(from);
	if (unlikely(err)) {
		request->more = false;
		return offered ? kdtls_send_partial_result(dsk, request, offered, err) : err;
	}
	return offered;
}

/* The control messages of a message's earlier parts hold, unless this part repeats them. */
static int kdtls_send_continue_options(struct kdtls_sock *dsk, struct msghdr *msg,
				       struct send_request *request)
{
	kdtls_send_options_copy(&request->options, &request->cork->options);
	return msg->msg_controllen ? kdtls_cmsg_parse(dsk, msg, &dsk->tx.flow, &request->options) :
				     0;
}

static void kdtls_send_keep_options(struct send_request *request)
{
	kdtls_send_options_copy(&request->cork->options, &request->options);
	request->cork->has_options = true;
}

static bool kdtls_send_may_pause(const struct send_request *request)
{
	return (request->batched || (request->spliced && request->more)) &&
	       !request->options.ipcm.extra;
}

static int kdtls_send_data(struct kdtls_sock *dsk, struct msghdr *msg, struct send_request *request)
{
	int ret, err;

	/* A redirected message is whole, and no part of the application's. */
	if (unlikely(!list_empty(&dsk->tx.corks)) && request->sender != KDTLS_SENDER_SOCKMAP) {
		request->cork = kdtls_cork_find(dsk, request->spliced);
		kdtls_corks_flush_earlier(dsk, request->cork);
		if (request->cork && request->cork->has_options) {
			ret = kdtls_send_continue_options(dsk, msg, request);
			if (ret)
				return ret;
		}
	}

	ret = kdtls_batch_begin(dsk, &request->options.ipcm);
	if (unlikely(ret))
		return ret;
	ret = kdtls_send_add_records(dsk, &msg->msg_iter, request);
	/* As in UDP, a failure discards the earlier parts of the message. */
	if (unlikely(request->cork) && !request->more && (!request->cork->len || !request->spliced))
		kdtls_cork_remove(request->cork);
	else if (unlikely(request->cork) && !request->spliced && msg->msg_controllen)
		kdtls_send_keep_options(request);

	if (ret >= 0 && kdtls_send_may_pause(request)) {
		kdtls_batch_pause(dsk);
	} else {
		err = kdtls_batch_end(dsk);
		if (unlikely(err) && ret >= 0)
			ret = ret ? kdtls_send_partial_result(dsk, request, ret, err) : err;
	}
	kdtls_control_after_send(dsk);
	return ret;
}

static int kdtls_send_handshake(struct kdtls_sock *dsk, struct msghdr *msg, u32 kind, bool by_agent)
{
	int len = msg_data_left(msg);

	/* A connect may have handed the socket to the agent while this waited for the lock. */
	if (kdtls_is_delegated(dsk) && !by_agent)
		return -EPERM;
	return kdtls_handshake_send(dsk, &dsk->tx.flow, kind, &msg->msg_iter) ?: len;
}

int kdtls_send(struct kdtls_sock *dsk, struct msghdr *msg, enum kdtls_sender sender)
{
	struct send_request request __kdtls_uninitialized;
	int ret;

	request.sender = sender;
	kdtls_tx_lock(dsk);
	ret = kdtls_send_parse_request(dsk, msg, &request) ?: kdtls_send_wait(dsk, msg, &request);
	if (unlikely(ret))
		kdtls_batch_end(dsk);
	else if (unlikely(request.options.handshake))
		ret = kdtls_send_handshake(dsk, msg, request.options.kind,
					   sender == KDTLS_SENDER_AGENT);
	else
		ret = kdtls_send_data(dsk, msg, &request);
	kdtls_tx_unlock(dsk);
	return ret;
}

/* Sends what earlier calls have left waiting, but never half of a message. */
void kdtls_tx_flush(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->tx.lock);

	kdtls_corks_flush(dsk);
	kdtls_batch_end(dsk);
}

void kdtls_splice_eof(struct socket *sock)
{
	struct kdtls_sock *dsk = kdtls_sk(sock->sk);

	kdtls_tx_lock(dsk);
	kdtls_corks_flush_earlier(dsk, NULL);
	kdtls_batch_end(dsk);
	kdtls_tx_unlock(dsk);
}

/* Sends the batch and the corks that have timed out. */
void kdtls_tx_flush_stale(struct kdtls_sock *dsk)
{
	struct kdtls_tx *tx = &dsk->tx;
	bool is_corked;

	lockdep_assert_held(&tx->lock);

	is_corked = kdtls_corks_flush_stale(dsk);
	if ((u32)jiffies - tx->batch.touched >= KDTLS_BATCH_DELAY)
		kdtls_batch_end(dsk);
	if (tx->batch.skb || is_corked)
		kdtls_tx_timer_start(dsk, KDTLS_DEADLINE_FLUSH, KDTLS_BATCH_DELAY);
}

void kdtls_tx_purge(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->tx.lock);

	kdtls_corks_purge(dsk);
	kdtls_batch_discard(dsk);
	kdtls_tx_set_key(dsk, NULL);
}
