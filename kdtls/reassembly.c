// SPDX-License-Identifier: GPL-2.0-only
/* The peer's post-handshake messages, other than KeyUpdate, from their fragments. */
#include "sock.h"

void kdtls_reassembly_abandon(struct kdtls_sock *dsk)
{
	struct kdtls_reassembly *message = &dsk->rx.reassembly;

	kdtls_record_free(dsk, message->record);
	memset(message, 0, sizeof(*message));
}

/*
 * A ticket that is not worth keeping, or whose share is full, is acknowledged all the same.
 * Otherwise it would come for ever, and hold up the peer's KeyUpdates.
 */
static bool begin(struct kdtls_sock *dsk, const struct kdtls_fragment *fragment)
{
	bool is_ticket = fragment->type == KDTLS_NEW_SESSION_TICKET;
	struct kdtls_reassembly *message = &dsk->rx.reassembly;
	u32 len = fragment->message_len;
	struct kdtls_record *record;

	if (len && len <= KDTLS_MAX_MESSAGE_LEN) {
		record = kdtls_record_new(dsk, KDTLS_SHARE_RECORDS, len,
					  is_ticket && dsk->rx.tickets.count ? KDTLS_NEED_MORE :
									       KDTLS_NEED_FIRST);
		if (!IS_ERR(record))
			message->record = record;
		else if (!is_ticket || PTR_ERR(record) != -ENOBUFS)
			return false;
	} else if (!is_ticket) {
		return kdtls_control_refuse(dsk, KDTLS_ALERT_DECODE_ERROR);
	}
	message->progress = (struct kdtls_assembly){ .type = fragment->type, .len = len };
	return true;
}

/* Short of memory, the message stays until its last fragment comes again. */
static bool finish(struct kdtls_sock *dsk)
{
	struct kdtls_reassembly *message = &dsk->rx.reassembly;
	struct kdtls_record *record = message->record;

	if (message->progress.type == KDTLS_NEW_SESSION_TICKET) {
		message->record = NULL;
		if (record)
			kdtls_ticket_keep(dsk, record);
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
 * Takes a fragment of the message that is due, unless it would leave a gap: without
 * an ACK the peer sends it again.
 */
bool kdtls_reassemble(struct kdtls_sock *dsk, const struct kdtls_fragment *fragment)
{
	struct kdtls_reassembly *message = &dsk->rx.reassembly;
	int missing;

	lockdep_assert_held(&dsk->rx.lock);

	if (!message->progress.type && (fragment->offset || !begin(dsk, fragment)))
		return false;
	missing = kdtls_assembly_add(&message->progress, fragment,
				     message->record ? (u8 *)(message->record + 1) : NULL);
	if (missing == -EBADMSG)
		return kdtls_control_refuse(dsk, KDTLS_ALERT_ILLEGAL_PARAMETER);
	return missing > 0 || (!missing && finish(dsk));
}
