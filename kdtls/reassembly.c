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
	message->type = fragment->type;
	message->len = len;
	return true;
}

/* Short of memory, the message stays until its last fragment comes again. */
static bool finish(struct kdtls_sock *dsk)
{
	struct kdtls_reassembly *message = &dsk->rx.reassembly;
	struct kdtls_record *record = message->record;

	if (message->type == KDTLS_NEW_SESSION_TICKET) {
		message->record = NULL;
		if (record)
			kdtls_ticket_keep(dsk, record);
	} else if (message->type == KDTLS_NEW_CONNECTION_ID) {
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

	lockdep_assert_held(&dsk->rx.lock);

	if (fragment->offset > message->have)
		return false;
	if (!message->type && !begin(dsk, fragment))
		return false;
	if (fragment->type != message->type || fragment->message_len != message->len)
		return kdtls_control_refuse(dsk, KDTLS_ALERT_ILLEGAL_PARAMETER);

	if (message->record)
		memcpy((u8 *)(message->record + 1) + fragment->offset, fragment->body,
		       fragment->len);
	message->have = max(message->have, fragment->offset + fragment->len);
	return message->have < message->len || finish(dsk);
}
