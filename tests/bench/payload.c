// SPDX-License-Identifier: MIT
/* What is sent, and the check of every byte that arrives. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

#define UNIFIED_HEADER_EPOCH_3 0x2f

uint8_t payload[ROUND_BYTES];

void payload_init(void)
{
	for (size_t i = 0; i < sizeof(payload); i++)
		payload[i] = random();
}

/* Returns a round's messages, back to back. Each begins with its number. */
const uint8_t *next_messages(struct flow *flow)
{
	for (int i = 0; i < flow->count; i++, flow->sent++)
		memcpy(payload + i * flow->size, &flow->sent, sizeof(flow->sent));
	flow->expected = payload;
	return payload;
}

void check_message(struct flow *flow, const uint8_t *data, size_t len)
{
	uint64_t number;

	if (len != flow->size)
		errx(1, "message %" PRIu64 " has %zu bytes", flow->received, len);
	if (memcmp(data, flow->expected, len)) {
		memcpy(&number, data, sizeof(number));
		errx(1, "message %" PRIu64 " is lost or altered: what came has the number %" PRIu64,
		     flow->received, number);
	}
	flow->received++;
	flow->expected += len;
}

/* For the cases that make their own DTLS 1.3 records. The number is not masked yet. */
void write_header(uint8_t *record, uint64_t number, size_t size)
{
	size_t length = size + 1 + RECORD_TAG;

	record[0] = UNIFIED_HEADER_EPOCH_3;
	record[1] = number >> 8;
	record[2] = number;
	record[3] = length >> 8;
	record[4] = length;
}

void check_stream(size_t offset, const uint8_t *data, size_t len)
{
	if (!len || len > ROUND_BYTES - offset || memcmp(data, payload + offset, len))
		errx(1, "the stream is cut or altered after byte %zu", offset);
}
