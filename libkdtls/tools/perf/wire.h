/* SPDX-License-Identifier: MIT */
/*
 * The records of kdtls perf. Each starts with a version byte, a type byte and a number
 * of 6 bytes. Fields of 8 bytes follow, in the order of the structs below. All is
 * big-endian. A receiver ignores unknown types and flags, and bytes after the fields that
 * it knows, so the version changes only if a meaning does. A refusal has the same form
 * in every version.
 *
 * Any record may be lost. So the client repeats its request until the server refuses it
 * or starts, and then each end repeats its status, in which all counts are totals.
 */
#ifndef KDTLS_PERF_WIRE_H
#define KDTLS_PERF_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WIRE_VERSION 1
#define WIRE_HEADER_LEN 8
#define WIRE_MAX_NUMBER ((1ULL << 48) - 1)
/* Of a data record. One byte more is fatal to an OpenSSL 4.1.0 peer. */
#define WIRE_MAX_SIZE 16383

enum message_type {
	MESSAGE_REFUSAL, /* the number is an enum refusal, and the one field the limit */
	MESSAGE_REQUEST, /* the number is 0; a struct plan */
	MESSAGE_STATUS, /* numbered from 1; a struct status */
	MESSAGE_DATA, /* numbered from 0; filler */
	MESSAGE_PROBE, /* the number is its sender's own business */
	MESSAGE_ECHO, /* the number is that of the probe which it answers */
};

enum refusal {
	REFUSAL_VERSION = 1,
	REFUSAL_INVALID,
	REFUSAL_BUSY,
	REFUSAL_DURATION,
	REFUSAL_RATE,
	REFUSAL_SIZE,
};

enum batching {
	BATCH_NONE,
	BATCH_MMSG,
	BATCH_GSO,
};

extern const char *const batch_names[BATCH_GSO + 1];

#define CLIENT_SENDS 0x1
#define SERVER_SENDS 0x2

/**
 * struct plan - a test; each end that sends follows it on its own
 * @size: of a data record
 * @batch: enum batching
 * @senders: CLIENT_SENDS, SERVER_SENDS or both
 * @duration_us: after which sending ends
 * @rate: bytes a second, or 0 for no limit
 * @count: records after which sending ends, or 0 for no limit
 */
struct plan {
	uint64_t size;
	uint64_t batch;
	uint64_t senders;
	uint64_t duration_us;
	uint64_t rate;
	uint64_t count;
};

/* Microseconds: on the clock, of this process's CPU time, and of all on its host. */
struct usage {
	uint64_t wall_us;
	uint64_t process_us;
	uint64_t host_us;
};

#define STATUS_STOP 0x1 /* asks the peer to end its sending early */
#define STATUS_SENT_ALL 0x2 /* the counts of sending are final */
#define STATUS_SETTLED 0x4 /* all counts are final */
#define STATUS_INFORMED 0x8 /* and the peer's final counts have come */

/**
 * struct status - one end's totals
 * @flags: STATUS_*
 * @sent: data records
 * @sending_us: how long that took
 * @received: data records
 * @receiving_us: from the first of them to the last
 * @expected: one more than the highest number among them
 * @reordered: those that came after one with a higher number
 * @overruns: packets and records that its socket had no room for
 * @usage: since the start
 */
struct status {
	uint64_t flags;
	uint64_t sent;
	uint64_t sending_us;
	uint64_t received;
	uint64_t receiving_us;
	uint64_t expected;
	uint64_t reordered;
	uint64_t overruns;
	struct usage usage;
};

struct message {
	uint8_t version;
	uint8_t type;
	uint64_t number;
	union {
		uint64_t limit;
		struct plan plan;
		struct status status;
		uint64_t fields[sizeof(struct status) / sizeof(uint64_t)];
	};
};

void wire_put_header(void *record, enum message_type type, uint64_t number);
/* Sends @message in this version. Returns as send() does. */
int wire_send(int fd, const struct message *message);
/* Returns false if @record is too short. Of another version only a refusal's fields are read. */
bool wire_parse(struct message *message, const void *record, size_t len);

#endif /* KDTLS_PERF_WIRE_H */
