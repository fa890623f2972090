/* SPDX-License-Identifier: MIT */
/*
 * Carries offers reliably, in parts that fit any path: each part is sent until its reply comes.
 * This does no I/O.
 */
#ifndef KDTLS_TUNNEL_OFFER_CHANNEL_H
#define KDTLS_TUNNEL_OFFER_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tunnel/control_msg.h"

#define OFFER_HEADER_LEN offsetof(struct offer_part, bytes)

/**
 * struct offer_transfer - one direction of a connection; empty when zeroed
 * @serial: of the newest offer, or 0 before the first
 * @bytes: that offer while it is on its way, or else NULL
 * @len: its length
 * @done: how much has been acknowledged, or received
 */
struct offer_transfer {
	uint32_t serial;
	uint8_t *bytes;
	size_t len;
	size_t done;
};

/* Replaces any offer that is on its way. Returns false, and changes nothing, without memory. */
bool offer_send(struct offer_transfer *out, const uint8_t *bytes, size_t len);
/* Fills in the part that awaits its reply, and returns its length, or 0 if there is none. */
size_t offer_next_part(const struct offer_transfer *out, struct offer_part *part);
/* Returns whether @reply was the awaited one. */
bool offer_handle_reply(struct offer_transfer *out, const struct offer_part *reply);

enum offer_progress {
	OFFER_REFUSED, /* do not reply */
	OFFER_ACCEPTED,
	OFFER_COMPLETE, /* use the bytes, and call offer_transfer_free() or offer_undo_part() */
};

/* @len is that of the whole record, and at least OFFER_HEADER_LEN. */
enum offer_progress offer_receive(struct offer_transfer *in, const struct offer_part *part,
				  size_t len, size_t max_total);
/* Forgets the last part, so that it is taken again when it is resent. */
void offer_undo_part(struct offer_transfer *in, const struct offer_part *part);

void offer_transfer_free(struct offer_transfer *transfer);

#endif /* KDTLS_TUNNEL_OFFER_CHANNEL_H */
