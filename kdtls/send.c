// SPDX-License-Identifier: GPL-2.0-only
/* sendmsg: from the application's bytes to records. */
#include "cleartext.h"
#include "cmsg.h"
#include "sock.h"

/* The most that one call cuts into records */
#define CALL_BYTES 65536U
#define CALL_RECORDS 128U

/**
 * struct send_request - one call's parameters
 * @options: see the struct
 * @spliced: whether it is a piece of a byte stream
 * @batched: whether sendmmsg() promises another message
 * @more: whether the last record is unfinished
 * @overdraws: whether there is no room, so that it may only finish the record in @cork
 * @cork: the unfinished record that it continues or has left, or NULL
 */
struct send_request {
	struct kdtls_send_options options;
	bool spliced;
	bool batched;
	bool more;
	bool overdraws;
	struct kdtls_cork *cork;
};

static int parse_request(struct kdtls_sock *dsk, struct msghdr *msg, struct send_request *request)
{
	if (unlikely(msg->msg_flags & MSG_OOB))
		return -EOPNOTSUPP;
	if (unlikely(!kdtls_is_connected(dsk)))
		return -ENOTCONN;

	kdtls_marks_init(dsk, &dsk->tx.flow, &request->options.marks);
	request->options.segment = READ_ONCE(dsk->options.segment);
	request->spliced = kdtls_msg_is_spliced(msg);
	request->batched = msg->msg_flags & MSG_BATCH;
	request->more = msg->msg_flags & MSG_MORE;
	if (!msg->msg_controllen)
		return 0;
	return kdtls_parse_cmsgs(dsk, msg, &dsk->tx.flow, &request->options);
}

static bool key_is_spent(struct kdtls_sock *dsk)
{
	return READ_ONCE(dsk->tx.blocks) >= READ_ONCE(dsk->options.limits.blocks) &&
	       kdtls_is_established(dsk);
}

/* Whether a send has no new key to wait for. */
bool kdtls_tx_may_seal(struct kdtls_sock *dsk)
{
	return !key_is_spent(dsk) || kdtls_test(dsk, KDTLS_LAST_KEY);
}

/* What POLLOUT means on a socket that can still send. */
bool kdtls_tx_is_writable(struct kdtls_sock *dsk)
{
	return sock_writeable(&dsk->inet.sk) && kdtls_tx_may_seal(dsk);
}

static bool buffer_has_room(struct sock *sk)
{
	return sk_wmem_alloc_get(sk) < READ_ONCE(sk->sk_sndbuf);
}

static bool send_is_ready(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;

	return (buffer_has_room(sk) && kdtls_tx_may_seal(dsk)) || READ_ONCE(sk->sk_err) ||
	       kdtls_failure(dsk) || kdtls_test(dsk, KDTLS_SHUT_WR);
}

static __always_inline int check_room(struct kdtls_sock *dsk)
{
	if (unlikely(kdtls_test(dsk, KDTLS_SHUT_WR)))
		return -EPIPE;
	if (unlikely(key_is_spent(dsk)))
		return kdtls_test(dsk, KDTLS_LAST_KEY) ? -EKEYEXPIRED : -EAGAIN;
	return likely(buffer_has_room(&dsk->inet.sk)) ? 0 : -EAGAIN;
}

/* Whether an established socket can seal a record now, or -EAGAIN if it can later. */
int kdtls_tx_check(struct kdtls_sock *dsk)
{
	return kdtls_failure(dsk) ?: check_room(dsk);
}

/* All that can refuse a send is checked before it spends a sequence number. */
static int check_send(struct kdtls_sock *dsk, const struct msghdr *msg,
		      const struct send_request *request)
{
	enum dtls_state needed = request->options.handshake ? DTLS_STATE_HANDSHAKE :
							      DTLS_STATE_ESTABLISHED;
	int err = kdtls_need_state(dsk, needed);

	if (unlikely(err))
		return kdtls_failure(dsk) ?: err;
	if (unlikely(msg->msg_name && msg->msg_namelen))
		err = kdtls_check_destination(dsk, msg);
	if (!err)
		err = kdtls_take_error(dsk);
	if (unlikely(err))
		return err;
	return check_room(dsk);
}

static bool kdtls_send_is_mid_record(struct kdtls_sock *dsk)
{
	const struct kdtls_cork *cork = kdtls_cork_find(dsk, true);

	return cork && cork->len;
}

/* Drops tx.lock while it waits. */
static int wait_to_send(struct kdtls_sock *dsk, const struct msghdr *msg,
			struct send_request *request)
{
	struct sock *sk = &dsk->inet.sk;
	unsigned long since = jiffies;
	int err;

	while (unlikely((err = check_send(dsk, msg, request)) == -EAGAIN)) {
		/* A stream waits, or gives EAGAIN, only between records. */
		if (request->spliced && kdtls_send_is_mid_record(dsk)) {
			request->overdraws = true;
			return 0;
		}
		kdtls_batch_end(dsk);
		kdtls_control_after_send(dsk);
		sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sk);
		kdtls_tx_unlock(dsk);
		err = kdtls_wait(dsk, send_is_ready,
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
static int add_record(struct kdtls_sock *dsk, struct kdtls_cork *cork, struct iov_iter *from,
		      unsigned int len, bool last)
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

static bool record_fits(const struct kdtls_sock *dsk, unsigned int len)
{
	return len + dsk->tx.overhead <= dsk->tx.batch.route.room;
}

/*
 * Decides the size of the records and, in *@total, how much they hold together
 * with the cork. Only a stream may be taken in part.
 */
static int plan_records(struct kdtls_sock *dsk, struct send_request *request, size_t *total)
{
	const struct kdtls_route *route = &dsk->tx.batch.route;
	unsigned int size = request->options.segment, most;

	if (request->spliced && !size)
		size = kdtls_max_payload(dsk, route);

	if (!size || (*total <= size && !request->spliced)) {
		if (*total > dsk->tx.record_limit ||
		    !(record_fits(dsk, *total) || route->may_fragment))
			return -EMSGSIZE;
		return DTLS_MAX_RECORD + 1;
	}

	if (size > dsk->tx.record_limit || !record_fits(dsk, size))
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

/* For spliced bytes that count as sent: the next call gives @err. */
void kdtls_tx_report_later(struct kdtls_sock *dsk, int err)
{
	struct sock *sk = &dsk->inet.sk;

	WRITE_ONCE(sk->sk_err, -err);
	sk_error_report(sk);
}

/* The result of a call that has sealed @taken bytes and then met @err. */
static int partly_sent(struct kdtls_sock *dsk, const struct send_request *request, int taken,
		       int err)
{
	/* These concern the next record, which the caller will try again. */
	if (err == -EFAULT || err == -ENOMEM)
		return taken;
	if (!request->spliced)
		return err;
	/* A stream's offset counts what was sealed, or a retry would repeat it. */
	kdtls_tx_report_later(dsk, err);
	return taken;
}

/* Returns how many bytes it took from @from, or if none, an error. */
static int add_records(struct kdtls_sock *dsk, struct iov_iter *from, struct send_request *request)
{
	size_t offered = iov_iter_count(from);
	size_t left = kdtls_send_corked(request) + offered;
	int size, err = 0;
	bool is_empty;

	size = plan_records(dsk, request, &left);
	if (unlikely(size < 0)) {
		request->more = false;
		return size;
	}

	is_empty = !left && !request->spliced;
	for (; left >= size && !err; left -= size)
		err = add_record(dsk, request->cork, from, size, false);

	if (!err && request->more && (left || request->spliced))
		err = kdtls_cork_append(dsk, &request->cork, request->spliced, from,
					left - kdtls_send_corked(request));
	else if (!err && !request->more && (left || is_empty))
		err = add_record(dsk, request->cork, from, left, !request->batched);

	offered -= iov_iter_count(from);
	if (unlikely(err)) {
		request->more = false;
		return offered ? partly_sent(dsk, request, offered, err) : err;
	}
	return offered;
}

static int send_data(struct kdtls_sock *dsk, struct msghdr *msg, struct send_request *request)
{
	int ret, err;

	if (unlikely(!list_empty(&dsk->tx.corks))) {
		request->cork = kdtls_cork_find(dsk, request->spliced);
		kdtls_corks_flush_earlier(dsk, request->cork);
	}

	ret = kdtls_batch_begin(dsk, &request->options.marks);
	if (unlikely(ret))
		return ret;
	ret = add_records(dsk, &msg->msg_iter, request);
	/* As in UDP, the pieces of a message that has failed go with it. */
	if (unlikely(request->cork) && !request->more && (!request->cork->len || !request->spliced))
		kdtls_cork_remove(request->cork);

	if (ret >= 0 && (request->batched || (request->spliced && request->more))) {
		kdtls_batch_pause(dsk);
	} else {
		err = kdtls_batch_end(dsk);
		if (unlikely(err) && ret >= 0)
			ret = ret ? partly_sent(dsk, request, ret, err) : err;
	}
	kdtls_control_after_send(dsk);
	return ret;
}

static int send_handshake(struct kdtls_sock *dsk, struct msghdr *msg, u32 kind, bool by_agent)
{
	int len = msg_data_left(msg);

	/* A connect may have come first while this waited for the lock. */
	if (kdtls_is_delegated(dsk) && !by_agent)
		return -EPERM;
	return kdtls_handshake_send(dsk, &dsk->tx.flow, kind, &msg->msg_iter) ?: len;
}

int kdtls_send(struct kdtls_sock *dsk, struct msghdr *msg, bool by_agent)
{
	struct send_request request = {};
	int ret;

	kdtls_tx_lock(dsk);
	ret = parse_request(dsk, msg, &request) ?: wait_to_send(dsk, msg, &request);
	if (unlikely(ret))
		kdtls_batch_end(dsk);
	else if (unlikely(request.options.handshake))
		ret = send_handshake(dsk, msg, request.options.kind, by_agent);
	else
		ret = send_data(dsk, msg, &request);
	kdtls_tx_unlock(dsk);
	return ret;
}

static noinline int send_unestablished(struct kdtls_sock *dsk, struct msghdr *msg)
{
	bool listens = READ_ONCE(dsk->state) == DTLS_STATE_LISTENING;
	long timeout = sock_sndtimeo(&dsk->inet.sk, msg->msg_flags & MSG_DONTWAIT);

	if (kdtls_is_cleartext(dsk))
		return kdtls_cleartext_sendmsg(dsk, msg);
	if (!kdtls_is_delegated(dsk))
		return listens ? kdtls_validation_sendmsg(dsk, msg, false) :
				 kdtls_send(dsk, msg, false);
	if (kdtls_has_handshake_cmsg(msg))
		return -EPERM;
	return listens ? -ENOTCONN : kdtls_client_wait(dsk, timeout) ?: kdtls_send(dsk, msg, false);
}

int kdtls_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
	struct kdtls_sock *dsk = kdtls_sk(sock->sk);

	return likely(kdtls_is_established(dsk)) ? kdtls_send(dsk, msg, false) :
						   send_unestablished(dsk, msg);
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

/* Sends what has waited too long for a call that was promised. */
void kdtls_tx_flush_stale(struct kdtls_sock *dsk)
{
	struct kdtls_tx *tx = &dsk->tx;
	bool is_corked;

	lockdep_assert_held(&tx->lock);

	is_corked = kdtls_corks_flush_stale(dsk);
	if (time_after_eq(jiffies, tx->batch.touched + KDTLS_BATCH_DELAY))
		kdtls_batch_end(dsk);
	if (tx->batch.skb || is_corked)
		queue_delayed_work(kdtls_workqueue, &tx->work, KDTLS_BATCH_DELAY);
}

void kdtls_tx_purge(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->tx.lock);

	kdtls_corks_purge(dsk);
	kdtls_batch_discard(dsk);
	kdtls_set_tx_key(dsk, NULL);
}
