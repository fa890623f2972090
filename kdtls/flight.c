// SPDX-License-Identifier: GPL-2.0-only
/* Our post-handshake messages, until the peer has acknowledged them: RFC 9147 5.8 and 7. */
#include "sock.h"

#define MAX_TICKETS 8
#define MAX_TICKET_FRAGMENTS 80
/* Fragments are cut once, since some peers reject overlaps, so they allow for a lower MTU. */
#define FRAGMENT_BYTES 1024
#define MIN_FRAGMENT_BYTES 256
#define MAX_TRIES 12

/**
 * struct kdtls_outgoing - one fragment, which is one record; covered by control.lock
 * @list: in control.flight
 * @seqs: the numbers of its latest transmissions; an ACK of any will do
 * @sent: how often it was sent
 * @len: of @content
 * @content: the fragment with its header
 */
struct kdtls_outgoing {
	struct list_head list;
	u64 seqs[MAX_TRIES];
	unsigned int sent;
	unsigned int len;
	u8 content[];
};

static void free_fragments(struct list_head *fragments)
{
	struct kdtls_outgoing *outgoing, *next;

	list_for_each_entry_safe(outgoing, next, fragments, list)
		kfree(outgoing);
	INIT_LIST_HEAD(fragments);
}

static int add_message(struct kdtls_sock *dsk, u8 type, const u8 *body, unsigned int len,
		       unsigned int piece)
{
	struct kdtls_control *control = &dsk->control;
	struct kdtls_fragment fragment = {
		.type = type,
		.message_seq = control->message_seq,
		.message_len = len,
	};
	struct kdtls_outgoing *outgoing;
	LIST_HEAD(fragments);

	lockdep_assert_held(&dsk->tx.lock);
	lockdep_assert_held(&control->lock);

	if (control->message_seq > U16_MAX)
		return -ENOBUFS;

	for (; fragment.offset < len; fragment.offset += fragment.len) {
		fragment.len = min(piece, len - fragment.offset);
		fragment.body = body + fragment.offset;
		outgoing = kzalloc(struct_size(outgoing, content,
					       KDTLS_FRAGMENT_HEADER_LEN + fragment.len),
				   KDTLS_GFP_PEER);
		if (!outgoing) {
			free_fragments(&fragments);
			return -ENOMEM;
		}
		outgoing->len = kdtls_fragment_write(outgoing->content, &fragment);
		list_add_tail(&outgoing->list, &fragments);
	}
	list_splice_tail(&fragments, &control->flight);
	control->message_seq++;
	control->tries = 0;
	set_bit(KDTLS_IN_FLIGHT, &dsk->flags);
	return 0;
}

int kdtls_flight_add_ticket(struct kdtls_sock *dsk, const u8 *body, unsigned int len)
{
	struct kdtls_control *control = &dsk->control;
	int piece, err;

	if (!dsk->tx.key)
		return -ENOKEY;
	if (!kdtls_is_1_3(dsk) || dsk->suite.role != DTLS_ROLE_SERVER || !len)
		return -EINVAL;
	if (len > KDTLS_MAX_MESSAGE_LEN)
		return -EMSGSIZE;

	piece = clamp(kdtls_query_max_payload(dsk), MIN_FRAGMENT_BYTES,
		      FRAGMENT_BYTES - dsk->tx.cid_len);
	piece = min_t(int, piece, dsk->tx.record_limit) - KDTLS_FRAGMENT_HEADER_LEN;
	/* Each ACK is matched against each fragment, so a tiny record limit allows fewer. */
	if (control->tickets >= MAX_TICKETS || len > piece * MAX_TICKET_FRAGMENTS)
		return -ENOBUFS;

	mutex_lock(&control->lock);
	err = add_message(dsk, KDTLS_NEW_SESSION_TICKET, body, len, piece);
	mutex_unlock(&control->lock);
	if (!err)
		control->tickets++;
	return err;
}

/* For the kernel's own messages, which are too short to need cutting for the MTU. */
int kdtls_flight_add(struct kdtls_sock *dsk, u8 type, const u8 *body, unsigned int len)
{
	return add_message(dsk, type, body, len, dsk->tx.record_limit - KDTLS_FRAGMENT_HEADER_LEN);
}

static void send_fragment(struct kdtls_sock *dsk, struct kdtls_outgoing *outgoing)
{
	unsigned int room = outgoing->len + KDTLS_ACK_LEN(KDTLS_ACK_CAPACITY);
	struct sk_buff *skb = kdtls_datagram_new(room + 2 * dsk->tx.overhead);
	int err = 0;

	if (!skb)
		return;

	/* An OpenSSL server aborts on a KeyUpdate that overtakes the ACK that it waits for. */
	if (outgoing->content[0] == KDTLS_KEY_UPDATE)
		err = kdtls_control_seal_ack(dsk, skb);

	if (outgoing->sent)
		kdtls_count(dsk, DTLS_STAT_TX_RETRANSMITS, 1);
	outgoing->seqs[outgoing->sent++ % MAX_TRIES] = dsk->tx.key->seq;
	if (err || kdtls_datagram_seal(dsk, skb, KDTLS_HANDSHAKE, outgoing->content, outgoing->len))
		kfree_skb(skb);
	else
		kdtls_datagram_send(dsk, &dsk->tx.flow, skb);
}

/* Sends all that is unacknowledged, and sets the timer. What fails here counts as lost. */
void kdtls_flight_send(struct kdtls_sock *dsk)
{
	struct kdtls_control *control = &dsk->control;
	struct kdtls_outgoing *outgoing;
	unsigned int timeout;

	lockdep_assert_held(&dsk->tx.lock);
	lockdep_assert_held(&control->lock);

	list_for_each_entry(outgoing, &control->flight, list)
		send_fragment(dsk, outgoing);

	timeout = (unsigned int)READ_ONCE(dsk->options.retransmit_ms) << control->tries;
	if (control->tries < MAX_TRIES)
		control->tries++;
	/* A peer that has gone must not cost a timer for ever, unless a sender waits for it. */
	if (control->tries == MAX_TRIES && kdtls_tx_may_seal(dsk))
		set_bit(KDTLS_DORMANT, &dsk->flags);
	else
		mod_delayed_work(kdtls_workqueue, &control->timer,
				 msecs_to_jiffies(min(timeout, KDTLS_MAX_RETRANSMIT_MS)));
}

static bool was_sent_as(const struct kdtls_outgoing *outgoing, u64 seq)
{
	unsigned int i;

	for (i = 0; i < min_t(unsigned int, outgoing->sent, MAX_TRIES); i++) {
		if (outgoing->seqs[i] == seq)
			return true;
	}
	return false;
}

void kdtls_flight_acknowledged(struct kdtls_sock *dsk, const u8 *ack, unsigned int count)
{
	struct kdtls_control *control = &dsk->control;
	struct kdtls_outgoing *outgoing;
	struct kdtls_record_number number;
	unsigned int i;

	mutex_lock(&control->lock);
	for (i = 0; i < count && !list_empty(&control->flight); i++) {
		number = kdtls_ack_number(ack, i);
		if (number.epoch != READ_ONCE(dsk->tx.epoch))
			continue;
		list_for_each_entry(outgoing, &control->flight, list) {
			if (was_sent_as(outgoing, number.seq)) {
				list_del(&outgoing->list);
				kfree(outgoing);
				kdtls_control_post(dsk, KDTLS_EVENT_REVIEW);
				break;
			}
		}
		cond_resched();
	}
	mutex_unlock(&control->lock);
}

void kdtls_flight_purge(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->control.lock);

	free_fragments(&dsk->control.flight);
	clear_bit(KDTLS_IN_FLIGHT, &dsk->flags);
}
