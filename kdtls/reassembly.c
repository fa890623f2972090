// SPDX-License-Identifier: GPL-2.0-only
/* The peer's post-handshake messages, other than KeyUpdate, from their fragments. */
#include "sock.h"

void kdtls_reassembly_abandon(struct kdtls_rx *rx)
{
	kfree(rx->reassembly.record);
	memset(&rx->reassembly, 0, sizeof(rx->reassembly));
}

static bool begin(struct kdtls_sock *dsk, const struct kdtls_fragment *fragment)
{
	struct kdtls_reassembly *message = &dsk->rx.reassembly;
	u32 len = fragment->message_len;

	if (len && len <= KDTLS_MAX_MESSAGE_LEN) {
		message->record = kdtls_record_new(len);
		if (!message->record)
			return false;
	} else if (fragment->type != KDTLS_NEW_SESSION_TICKET) {
		/* A ticket that is not worth keeping is acknowledged, or it would come for ever. */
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
	kdtls_reassembly_abandon(&dsk->rx);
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
