// SPDX-License-Identifier: GPL-2.0-only
/*
 * A sockmap's verdict program, run on plaintext. The kernel would move a record that passes to
 * a byte stream without a limit. Here it stays a record, and takes the usual way to the reader.
 *
 * A redirected record waits in its target's queue, which has no limit either. So it holds a
 * reference to the socket that received it, and counts in that socket's sk_wmem_queued, which
 * has no other use, and in its share of records. The queue lock covers both charges.
 */
#include <linux/filter.h>
#include <linux/skmsg.h>

#include "base/drop.h"
#include "compat/psock.h"
#include "rx/verdict.h"
#include "sock.h"

#ifdef KDTLS_HAVE_SOCKMAP

/* Whether any record has been given kdtls_verdict_skb_destructor(). It is never cleared. */
static bool has_redirected __read_mostly;

bool __kdtls_has_verdict(const struct kdtls_sock *dsk)
{
	bool has_verdict;

	rcu_read_lock();
	has_verdict = kdtls_psock_verdict_prog(&dsk->inet.sk);
	rcu_read_unlock();
	return has_verdict;
}

/* Redirected records can outlive the socket's pool. Then only the machine's share counts them. */
static struct kdtls_pool *kdtls_verdict_pool(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->inet.sk.sk_receive_queue.lock);

	return kdtls_test_flag(dsk, KDTLS_RELEASING) ? NULL : dsk->pool;
}

/* Call this in the hold of the queue lock that sets KDTLS_RELEASING. */
void kdtls_verdict_release(struct kdtls_sock *dsk)
{
	int bytes = dsk->inet.sk.sk_wmem_queued;

	if (!bytes)
		return;
	kdtls_share_uncharge(dsk->pool, KDTLS_SHARE_RECORDS, bytes);
	kdtls_share_charge(kdtls_verdict_pool(dsk), KDTLS_SHARE_RECORDS, bytes,
			   KDTLS_CHARGE_REQUESTED);
}

static void kdtls_verdict_skb_destructor(struct sk_buff *skb)
{
	struct sock *sk = skb->sk;

	spin_lock_bh(&sk->sk_receive_queue.lock);
	sk_wmem_queued_add(sk, -skb->truesize);
	kdtls_share_uncharge(kdtls_verdict_pool(kdtls_sk(sk)), KDTLS_SHARE_RECORDS, skb->truesize);
	spin_unlock_bh(&sk->sk_receive_queue.lock);
	sock_put(sk);
}

/*
 * The destructor's sock_put() may drop the last reference to the module, and must still return
 * through the module's code. It does not sleep on the way, so Tasks RCU can wait for it.
 */
void kdtls_verdict_exit(void)
{
	if (READ_ONCE(has_redirected))
		synchronize_rcu_tasks();
}

static bool kdtls_verdict_charge(struct kdtls_sock *dsk, struct sk_buff *skb)
{
	struct sock *sk = &dsk->inet.sk;
	bool fits;

	if (unlikely(!READ_ONCE(has_redirected)))
		WRITE_ONCE(has_redirected, true);
	/* The program may have enlarged it. */
	skb->truesize = SKB_TRUESIZE(skb_end_offset(skb));

	spin_lock_bh(&sk->sk_receive_queue.lock);
	fits = sk->sk_wmem_queued < READ_ONCE(sk->sk_rcvbuf) &&
	       kdtls_share_charge(kdtls_verdict_pool(dsk), KDTLS_SHARE_RECORDS, skb->truesize,
				  KDTLS_CHARGE_NORMAL);
	if (fits) {
		sk_wmem_queued_add(sk, skb->truesize);
		sock_hold(sk);
		skb->sk = sk;
		skb->destructor = kdtls_verdict_skb_destructor;
	}
	spin_unlock_bh(&sk->sk_receive_queue.lock);
	return fits;
}

/* Returns whether the target has taken @skb. */
static bool kdtls_verdict_redirect(struct kdtls_sock *dsk, struct kdtls_reader *reader,
				   struct sk_buff *skb)
{
	struct sock *sk = &dsk->inet.sk;

	/* Ending the reader's turn lets the target's worker catch up with a burst. */
	if (READ_ONCE(sk->sk_wmem_queued) > READ_ONCE(sk->sk_rcvbuf) / 2)
		reader->budget = 0;
	if (kdtls_verdict_charge(dsk, skb) && kdtls_psock_redirect(skb))
		return true;
	kdtls_drop_count(dsk, DTLS_STAT_RX_DATA_DROPS, skb->len);
	return false;
}

/* The program may have rewritten the record. An empty one would read as the end of the data. */
static bool kdtls_verdict_copy_back(struct kdtls_reader *reader, const struct sk_buff *skb)
{
	if (!skb->len || skb->len > DTLS_MAX_RECORD)
		return false;
	reader->record.data = reader->scratch;
	reader->record.len = skb->len;
	return !skb_copy_bits(skb, 0, reader->scratch, skb->len);
}

/* Returns whether the reader's record, which is authentic, is for the application. */
bool kdtls_verdict_apply(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	const struct kdtls_record *record = &reader->record;
	struct sk_buff *skb = alloc_skb(record->len, KDTLS_GFP_PEER);
	bool passes = false;
	enum __sk_action action;

	lockdep_assert_held(&dsk->rx.lock);

	if (!skb) {
		kdtls_drop_count(dsk, DTLS_STAT_RX_DATA_DROPS, record->len);
		return false;
	}
	skb_put_data(skb, record->data, record->len);
	skb->protocol = htons(kdtls_flow_is_v4(&dsk->entry.flow) ? ETH_P_IP : ETH_P_IPV6);

	/* Only RCU keeps a redirect's target alive. */
	rcu_read_lock();
	action = kdtls_psock_run_verdict(&dsk->inet.sk, skb);
	if (action == __SK_REDIRECT && kdtls_verdict_redirect(dsk, reader, skb))
		skb = NULL;
	rcu_read_unlock();
	if (!skb)
		return false;

	if (action == __SK_PASS)
		passes = kdtls_verdict_copy_back(reader, skb);
	if (!passes && action != __SK_REDIRECT)
		kdtls_drop_count(dsk, DTLS_STAT_RX_FILTERED, record->len);
	kdtls_psock_free_skb(skb);
	return passes;
}

#endif /* KDTLS_HAVE_SOCKMAP */
