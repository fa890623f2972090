// SPDX-License-Identifier: MIT
#include <endian.h>
#include <string.h>
#include <sys/socket.h>

#include "perf/wire.h"

const char *const batch_names[] = {
	[BATCH_NONE] = "none",
	[BATCH_MMSG] = "mmsg",
	[BATCH_GSO] = "gso",
};

static size_t field_count(uint8_t type)
{
	switch (type) {
	case MESSAGE_REFUSAL:
		return 1;
	case MESSAGE_REQUEST:
		return sizeof(struct test_params) / sizeof(uint64_t);
	case MESSAGE_STATUS:
		return sizeof(struct status) / sizeof(uint64_t);
	default:
		return 0;
	}
}

void wire_put_header(void *record, enum message_type type, uint64_t number)
{
	uint64_t header = htobe64((uint64_t)WIRE_VERSION << 56 | (uint64_t)type << 48 |
				  (number & WIRE_MAX_NUMBER));

	memcpy(record, &header, sizeof(header));
}

int wire_send(int fd, const struct message *message)
{
	uint64_t words[1 + sizeof(message->fields) / sizeof(uint64_t)];
	size_t count = field_count(message->type);

	wire_put_header(words, message->type, message->number);
	for (size_t i = 0; i < count; i++)
		words[1 + i] = htobe64(message->fields[i]);
	return send(fd, words, (1 + count) * sizeof(uint64_t), 0);
}

static uint64_t word_at(const void *record, size_t index)
{
	uint64_t word;

	memcpy(&word, (const char *)record + index * sizeof(word), sizeof(word));
	return be64toh(word);
}

bool wire_parse(struct message *message, const void *record, size_t len)
{
	uint64_t header;
	size_t count;

	if (len < WIRE_HEADER_LEN)
		return false;
	header = word_at(record, 0);
	message->version = header >> 56;
	message->type = header >> 48;
	message->number = header & WIRE_MAX_NUMBER;
	if (message->version != WIRE_VERSION && message->type != MESSAGE_REFUSAL)
		return true;

	count = field_count(message->type);
	if (len < (1 + count) * sizeof(uint64_t))
		return false;
	for (size_t i = 0; i < count; i++)
		message->fields[i] = word_at(record, 1 + i);
	return true;
}
