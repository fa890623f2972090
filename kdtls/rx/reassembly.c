// SPDX-License-Identifier: GPL-2.0-only
/* Reassembling the peer's post-handshake messages, other than KeyUpdate. */
#include "rx/cid.h"
#include "rx/reassembly.h"
#include "rx/record_queue.h"
#include "rx/ticket.h"
#include "sock.h"
#include "tx/control.h"
#include "tx/flight.h"

void kdtls_reassembly_abandon(struct kdtls_sock *dsk)
{
	struct kdtls_rx_reassembly *message = &dsk->rx.reassembly;

	kdtls_record_free(dsk, message->record);
	memset(message, 0, sizeof(*message));
}

/*
 * A ticket that is too large, or does not fit its share, is acknowledged and discarded.
 * Otherwise the peer would retransmit it for ever, and could send no KeyUpdate.
 */
static bool kdtls_reassembly_begin(struct kdtls_sock *dsk, const struct kdtls_fragment *fragment)
{
	bool is_ticket = fragment->type == KDTLS_NEW_SESSION_TICKET;
	struct kdtls_rx_reassembly *message = &dsk->rx.reassembly;
	u32 len = fragment->message_len;
	struct kdtls_record *record;

	if (len && len <= KDTLS_MAX_MESSAGE_LEN) {
		record = kdtls_record_new(dsk, KDTLS_SHARE_RECORDS, len,
					  is_ticket && dsk->rx.tickets.count ? KDTLS_CHARGE_NORMAL :
									       KDTLS_CHARGE_FIRST);
		if (!IS_ERR(record))
			message->record = record;
		else if (!is_ticket || PTR_ERR(record) != -ENOBUFS)
			return false;
	} else if (!is_ticket) {
		return kdtls_control_protocol_error(dsk, KDTLS_ALERT_DECODE_ERROR);
	}
	message->progress = (struct kdtls_assembly){ .type = fragment->type, .len = len };
	return true;
}

/* If memory runs out, the message is kept until its last fragment is retransmitted. */
static bool kdtls_reassembly_finish(struct kdtls_sock *dsk)
{
	struct kdtls_rx_reassembly *message = &dsk->rx.reassembly;
	struct kdtls_record *record = message->record;

	if (message->progress.type == KDTLS_NEW_SESSION_TICKET) {
		message->record = NULL;
		if (record)
			kdtls_ticket_store(dsk, record);
	} else if (message->progress.type == KDTLS_NEW_CONNECTION_ID) {
		if (!kdtls_cids_receive_new(dsk, record->data, record->len))
			return false;
	} else if (!kdtls_cids_receive_request(dsk, record->data, record->len)) {
		return false;
	}
	kdtls_reassembly_abandon(dsk);
	dsk->rx.message_seq++;
	return true;
}

/*
 * Adds a fragment of the expected message. One that would leave a gap is not acknowledged, so
 * the peer retransmits it.
 */
bool kdtls_reassembly_add(struct kdtls_sock *dsk, const struct kdtls_fragment *fragment)
{
	struct kdtls_rx_reassembly *message = &dsk->rx.reassembly;
	int missing;

	lockdep_assert_held(&dsk->rx.lock);

	if (!message->progress.type && (fragment->offset || !kdtls_reassembly_begin(dsk, fragment)))
		return false;
	missing = kdtls_assembly_add(&message->progress, fragment,
				     message->record ? (u8 *)(message->record + 1) : NULL);
	if (missing == -EBADMSG)
		return kdtls_control_protocol_error(dsk, KDTLS_ALERT_ILLEGAL_PARAMETER);
	return missing > 0 || (!missing && kdtls_reassembly_finish(dsk));
}
