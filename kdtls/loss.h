/* SPDX-License-Identifier: GPL-2.0-only */
/* Counting the peer's records that are missing, and those that came out of order. */
#ifndef _KDTLS_LOSS_H
#define _KDTLS_LOSS_H

#include "core/message.h"

struct kdtls_reader;
struct kdtls_sock;

/**
 * struct kdtls_loss - the state behind DTLS_STAT_RX_LOST and DTLS_STAT_RX_LATE; rx.lock
 * @newest_data: the highest number of an application record
 * @missing: unseen numbers below the highest one of their epoch, summed over all epochs
 * @first_seq: DTLS 1.2: the numbers below this are the handshake's, and not in @missing
 * @is_finished_first: DTLS 1.2: whether the peer sent its Finished before we sent ours
 * @control: DTLS 1.3: how many of @missing are known to be handshake records
 * @message_seq: DTLS 1.3: one more than the highest of any fragment so far
 */
struct kdtls_loss {
	struct kdtls_record_number newest_data;
	u64 missing;
	u64 first_seq;
	bool is_finished_first;
	u16 control;
	u32 message_seq;
};

void kdtls_loss_note_gap(struct kdtls_sock *dsk, const struct kdtls_reader *reader, u64 expected);
void kdtls_loss_note_handshake(struct kdtls_sock *dsk, const struct kdtls_reader *reader);
void kdtls_loss_note_close(struct kdtls_sock *dsk, const struct kdtls_reader *reader);

#endif /* _KDTLS_LOSS_H */
