// SPDX-License-Identifier: GPL-2.0-only
/* A client's session tickets, kept until the library collects them. */
#include "base/state.h"
#include "rx/input.h"
#include "rx/record_queue.h"
#include "rx/ticket.h"
#include "sock.h"

#define KEPT_TICKETS 4

void kdtls_ticket_store(struct kdtls_sock *dsk, struct kdtls_record *ticket)
{
	struct kdtls_rx *rx = &dsk->rx;

	lockdep_assert_held(&rx->lock);

	if (rx->tickets.count == KEPT_TICKETS)
		kdtls_record_queue_drop_first(dsk, &rx->tickets);
	kdtls_record_queue_add(&rx->tickets, ticket);
	kdtls_sk_wake(dsk, EPOLLMSG);
}

/* A ticket that has arrived may still be encrypted, and a worker would find it only later. */
static void kdtls_ticket_look_ahead(struct kdtls_sock *dsk)
{
	struct kdtls_reader reader;

	if (!kdtls_is_established(dsk) || kdtls_is_attached(dsk))
		return;
	kdtls_reader_begin(&reader);
	kdtls_rx_fill(dsk, &reader, &dsk->rx.tickets);
	kdtls_reader_end(&reader);
}

int kdtls_ticket_take(struct kdtls_sock *dsk, char __user *value, int __user *len_out, int len)
{
	struct kdtls_record *ticket;
	int err = 0;

	kdtls_rx_lock(dsk);
	kdtls_ticket_look_ahead(dsk);
	ticket = kdtls_record_queue_first(&dsk->rx.tickets);
	/* During the agent's handshake, a stalled copy under rx.lock would block the agent. */
	if (!ticket || kdtls_is_delegated(dsk))
		err = -EAGAIN;
	else if (put_user(ticket->len, len_out))
		err = -EFAULT;
	else if (len < ticket->len)
		err = -ERANGE;
	else if (copy_to_user(value, ticket->data, ticket->len))
		err = -EFAULT;
	else
		kdtls_record_queue_drop_first(dsk, &dsk->rx.tickets);
	kdtls_rx_unlock(dsk);
	return err;
}
