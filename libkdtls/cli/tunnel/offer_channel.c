// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tunnel/control_msg.h"
#include "tunnel/offer_channel.h"

static bool begin(struct offer_transfer *transfer, uint32_t serial, size_t len)
{
	uint8_t *bytes = malloc(len ?: 1);

	if (!bytes)
		return false;
	free(transfer->bytes);
	*transfer = (struct offer_transfer){ .serial = serial, .bytes = bytes, .len = len };
	return true;
}

static size_t next_part_len(const struct offer_transfer *transfer)
{
	return MIN(transfer->len - transfer->done, OFFER_PART_SIZE);
}

void offer_transfer_free(struct offer_transfer *transfer)
{
	free(transfer->bytes);
	transfer->bytes = NULL;
}

bool offer_send(struct offer_transfer *out, const uint8_t *bytes, size_t len)
{
	if (!begin(out, out->serial + 1, len))
		return false;
	memcpy(out->bytes, bytes, len);
	return true;
}

size_t offer_next_part(const struct offer_transfer *out, struct offer_part *part)
{
	if (!out->bytes)
		return 0;
	*part = (struct offer_part){
		.type = TYPE_PROBE,
		.magic = OFFER_MAGIC,
		.total = htons(out->len),
		.serial = htonl(out->serial),
		.offset = htonl(out->done),
	};
	memcpy(part->bytes, out->bytes + out->done, next_part_len(out));
	return OFFER_HEADER_LEN + next_part_len(out);
}

bool offer_handle_reply(struct offer_transfer *out, const struct offer_part *reply)
{
	if (!out->bytes || ntohl(reply->serial) != out->serial || ntohl(reply->offset) != out->done)
		return false;
	out->done += next_part_len(out);
	if (out->done == out->len)
		offer_transfer_free(out);
	return true;
}

enum offer_progress offer_receive(struct offer_transfer *in, const struct offer_part *part,
				  size_t len, size_t max_total)
{
	uint32_t serial = ntohl(part->serial), offset = ntohl(part->offset);
	size_t total = ntohs(part->total);

	if (serial > in->serial && (offset || total > max_total || !begin(in, serial, total)))
		return OFFER_REFUSED;
	/* A copy of a part that has arrived: its reply was lost. */
	if (serial < in->serial || !in->bytes || offset < in->done)
		return OFFER_ACCEPTED;
	if (offset != in->done || len - OFFER_HEADER_LEN != next_part_len(in))
		return OFFER_REFUSED;
	memcpy(in->bytes + in->done, part->bytes, next_part_len(in));
	in->done += next_part_len(in);
	return in->done == in->len ? OFFER_COMPLETE : OFFER_ACCEPTED;
}

void offer_undo_part(struct offer_transfer *in, const struct offer_part *part)
{
	in->done = ntohl(part->offset);
}
