// SPDX-License-Identifier: GPL-2.0-only
/* A client's session tickets: reassembled, and kept until the library collects them. */
#include "sock.h"

#define KEPT_TICKETS 4

void kdtls_ticket_abandon(struct kdtls_rx *rx)
{
	kfree(rx->ticket.record);
	memset(&rx->ticket, 0, sizeof(rx->ticket));
}

static bool begin(struct kdtls_ticket_state *ticket, u32 len)
{
	/* One that is not worth keeping is still acknowledged, or it would come for ever. */
	if (len && len <= KDTLS_MAX_TICKET_LEN) {
		ticket->record = kdtls_record_new(len);
		if (!ticket->record)
			return false;
	}
	ticket->len = len;
	return true;
}

static void finish(struct kdtls_sock *dsk)
{
	struct kdtls_rx *rx = &dsk->rx;

	if (rx->ticket.record) {
		if (rx->tickets.count == KEPT_TICKETS)
			kdtls_queue_drop_first(&rx->tickets);
		kdtls_queue_add(&rx->tickets, rx->ticket.record);
		kdtls_wake(dsk, EPOLLMSG);
	}
	memset(&rx->ticket, 0, sizeof(rx->ticket));
	rx->message_seq++;
}

/*
 * Takes a fragment of the message that is due, unless it would leave a gap: without
 * an ACK the peer sends it again.
 */
bool kdtls_ticket_receive(struct kdtls_sock *dsk, const struct kdtls_fragment *fragment)
{
	struct kdtls_ticket_state *ticket = &dsk->rx.ticket;

	lockdep_assert_held(&dsk->rx.lock);

	if (fragment->offset > ticket->have)
		return false;
	if (!ticket->len && !begin(ticket, fragment->message_len))
		return false;
	if (fragment->message_len != ticket->len) {
		kdtls_control_abort(dsk, EPROTO, KDTLS_ALERT_ILLEGAL_PARAMETER);
		return false;
	}

	if (ticket->record)
		memcpy((u8 *)(ticket->record + 1) + fragment->offset, fragment->body,
		       fragment->len);
	ticket->have = max(ticket->have, fragment->offset + fragment->len);
	if (ticket->have == ticket->len)
		finish(dsk);
	return true;
}

int kdtls_ticket_take(struct kdtls_sock *dsk, char __user *value, int __user *len_out, int len)
{
	struct kdtls_record *ticket;
	int err = 0;

	kdtls_rx_lock(dsk);
	ticket = kdtls_queue_first(&dsk->rx.tickets);
	if (!ticket)
		err = -EAGAIN;
	else if (put_user(ticket->len, len_out))
		err = -EFAULT;
	else if (len < ticket->len)
		err = -ERANGE;
	else if (copy_to_user(value, ticket->data, ticket->len))
		err = -EFAULT;
	else
		kdtls_queue_drop_first(&dsk->rx.tickets);
	kdtls_rx_unlock(dsk);
	return err;
}
