// SPDX-License-Identifier: GPL-2.0-only
/* Our post-handshake messages, until the peer has acknowledged them: RFC 9147 5.8 and 7. */
#include "base/state.h"
#include "core/timeouts.h"
#include "sock.h"
#include "tx/control.h"
#include "tx/datagram.h"
#include "tx/encrypt.h"
#include "tx/flight.h"
#include "tx/send.h"
#include "tx/timer.h"

#define MAX_TICKETS 8
#define MAX_TICKET_FRAGMENTS 80
/*
 * Some peers reject overlapping fragments, so messages are cut only once, small enough for a
 * lower MTU.
 */
#define FRAGMENT_BYTES 1024
#define MIN_FRAGMENT_BYTES 256
#define MAX_TRIES 12

/**
 * struct kdtls_flight_fragment - one fragment, which is one record; covered by control.lock
 * @list: in control.flight
 * @seqs: the numbers of its latest transmissions; an ACK of any will do
 * @sent: how often it was sent
 * @len: of @content
 * @content: the fragment with its header
 */
struct kdtls_flight_fragment {
	struct list_head list;
	u64 seqs[MAX_TRIES];
	unsigned int sent;
	unsigned int len;
	u8 content[];
};

static void kdtls_flight_free_fragments(struct list_head *fragments)
{
	struct kdtls_flight_fragment *entry, *next;

	list_for_each_entry_safe(entry, next, fragments, list)
		kfree(entry);
	INIT_LIST_HEAD(fragments);
}

static int kdtls_flight_add_fragments(struct kdtls_sock *dsk, u8 type, const u8 *body,
				      unsigned int len, unsigned int fragment_len)
{
	struct kdtls_control *control = &dsk->control;
	struct kdtls_fragment fragment = {
		.type = type,
		.message_seq = control->message_seq,
		.message_len = len,
	};
	struct kdtls_flight_fragment *entry;
	LIST_HEAD(fragments);

	lockdep_assert_held(&dsk->tx.lock);
	lockdep_assert_held(&control->lock);

	if (control->message_seq > U16_MAX)
		return -ENOBUFS;

	for (; fragment.offset < len; fragment.offset += fragment.len) {
		fragment.len = min(fragment_len, len - fragment.offset);
		fragment.body = body + fragment.offset;
		entry = kzalloc(struct_size(entry, content,
					    KDTLS_FRAGMENT_HEADER_LEN + fragment.len),
				KDTLS_GFP_PEER);
		if (!entry) {
			kdtls_flight_free_fragments(&fragments);
			return -ENOMEM;
		}
		entry->len = kdtls_fragment_write(entry->content, &fragment);
		list_add_tail(&entry->list, &fragments);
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
	int fragment_len, err;

	if (!dsk->tx.key)
		return -ENOKEY;
	if (!kdtls_is_1_3(dsk) || dsk->suite.role != DTLS_ROLE_SERVER || !len)
		return -EINVAL;
	if (len > KDTLS_MAX_MESSAGE_LEN)
		return -EMSGSIZE;

	fragment_len = clamp(kdtls_tx_query_max_payload(dsk), MIN_FRAGMENT_BYTES,
			     FRAGMENT_BYTES - dsk->tx.cid_len);
	fragment_len = min_t(int, fragment_len, kdtls_datagram_max_content(dsk, 0));
	fragment_len -= KDTLS_FRAGMENT_HEADER_LEN;
	/* Each ACK is matched against each fragment, so a tiny record limit allows fewer. */
	if (control->tickets >= MAX_TICKETS || len > fragment_len * MAX_TICKET_FRAGMENTS)
		return -ENOBUFS;

	mutex_lock(&control->lock);
	err = kdtls_flight_add_fragments(dsk, KDTLS_NEW_SESSION_TICKET, body, len, fragment_len);
	mutex_unlock(&control->lock);
	if (!err)
		control->tickets++;
	return err;
}

/* For the kernel's own messages, which are too short to need cutting for the MTU. */
int kdtls_flight_add_message(struct kdtls_sock *dsk, u8 type, const u8 *body, unsigned int len)
{
	unsigned int most = kdtls_datagram_max_content(dsk, 0) - KDTLS_FRAGMENT_HEADER_LEN;

	return kdtls_flight_add_fragments(dsk, type, body, len, most);
}

static void kdtls_flight_send_fragment(struct kdtls_sock *dsk, struct kdtls_flight_fragment *entry)
{
	unsigned int room = entry->len + KDTLS_ACK_LEN(KDTLS_ACK_CAPACITY);
	struct sk_buff *skb = kdtls_datagram_new(room + 2 * dsk->tx.overhead);
	int err = 0;

	if (!skb)
		return;

	/* An OpenSSL server that waits for an ACK aborts on a KeyUpdate, so put the ACK first. */
	if (entry->content[0] == KDTLS_KEY_UPDATE)
		err = kdtls_control_append_ack(dsk, skb, entry->len + dsk->tx.overhead);

	if (entry->sent)
		kdtls_stats_add(dsk, DTLS_STAT_TX_RETRANSMITS, 1);
	entry->seqs[entry->sent++ % MAX_TRIES] = dsk->tx.key->seq;
	if (err || kdtls_datagram_append(dsk, skb, KDTLS_HANDSHAKE, entry->content, entry->len))
		kfree_skb(skb);
	else
		kdtls_datagram_send(dsk, &dsk->tx.flow, skb);
}

/* Sends all that is unacknowledged, and sets the timer. What fails here counts as lost. */
void kdtls_flight_transmit(struct kdtls_sock *dsk)
{
	struct kdtls_control *control = &dsk->control;
	struct kdtls_flight_fragment *entry;
	unsigned int timeout;

	lockdep_assert_held(&dsk->tx.lock);
	lockdep_assert_held(&control->lock);

	timeout = (unsigned int)READ_ONCE(dsk->options.retransmit_ms) << control->tries;
	if (control->tries < MAX_TRIES)
		control->tries++;
	/* Set before the last try is sent, so that a prompt reply to it counts as traffic. */
	if (control->tries == MAX_TRIES)
		set_bit(KDTLS_FLIGHT_IDLE, &dsk->flags);

	list_for_each_entry(entry, &control->flight, list)
		kdtls_flight_send_fragment(dsk, entry);

	/* Stop retransmitting to a silent peer, unless a sender is waiting for the new key. */
	if (control->tries == MAX_TRIES && kdtls_tx_key_is_ready(dsk)) {
		kdtls_sk_dbg(dsk, "no ACK from the peer; pausing retransmission");
		return;
	}
	clear_bit(KDTLS_FLIGHT_IDLE, &dsk->flags);
	kdtls_tx_timer_set(dsk, KDTLS_DEADLINE_FLIGHT,
			   msecs_to_jiffies(min_t(u32, timeout, KDTLS_MAX_RETRANSMIT_MS)));
}

static bool kdtls_flight_fragment_has_seq(const struct kdtls_flight_fragment *entry, u64 seq)
{
	unsigned int i;

	for (i = 0; i < min_t(unsigned int, entry->sent, MAX_TRIES); i++) {
		if (entry->seqs[i] == seq)
			return true;
	}
	return false;
}

void kdtls_flight_process_ack(struct kdtls_sock *dsk, const u8 *ack, unsigned int count)
{
	struct kdtls_control *control = &dsk->control;
	struct kdtls_flight_fragment *entry;
	struct kdtls_record_number number;
	unsigned int i;

	mutex_lock(&control->lock);
	for (i = 0; i < count && !list_empty(&control->flight); i++) {
		number = kdtls_ack_number(ack, i);
		if (number.epoch != READ_ONCE(dsk->tx.epoch))
			continue;
		list_for_each_entry(entry, &control->flight, list) {
			if (kdtls_flight_fragment_has_seq(entry, number.seq)) {
				list_del(&entry->list);
				kfree(entry);
				kdtls_control_post(dsk, KDTLS_EVENT_FLIGHT);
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

	kdtls_flight_free_fragments(&dsk->control.flight);
	clear_bit(KDTLS_IN_FLIGHT, &dsk->flags);
}
