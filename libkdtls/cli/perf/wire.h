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
/* The largest data record. One more byte is fatal to an OpenSSL 4.1.0 peer. */
#define WIRE_MAX_SIZE 16383

enum message_type {
	MESSAGE_REFUSAL, /* the number is an enum refusal; the only field is the limit */
	MESSAGE_REQUEST, /* the number holds REQUEST_* flags; a struct test_params */
	MESSAGE_STATUS, /* numbered from 1; a struct status */
	MESSAGE_DATA, /* numbered from 0; filler */
	MESSAGE_PROBE, /* the number is opaque to the receiver */
	MESSAGE_ECHO, /* the number is that of the probe which it answers */
};

#define REQUEST_PACK 0x1 /* each sender is to set DTLS_PACK */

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
 * struct test_params - the parameters of a test, which each sending end applies independently
 * @size: bytes in each data record
 * @batch: enum batching
 * @senders: CLIENT_SENDS, SERVER_SENDS or both
 * @duration_us: how long to send
 * @rate: bytes per second, or 0 for no limit
 * @count: the most records to send, or 0 for no limit
 */
struct test_params {
	uint64_t size;
	uint64_t batch;
	uint64_t senders;
	uint64_t duration_us;
	uint64_t rate;
	uint64_t count;
};

/* In microseconds: elapsed time, this process's CPU time, and the whole host's CPU time. */
struct cpu_usage {
	uint64_t wall_us;
	uint64_t process_us;
	uint64_t host_us;
};

#define STATUS_STOP 0x1 /* asks the peer to end its sending early */
#define STATUS_SENT_ALL 0x2 /* the send counts are final */
#define STATUS_FINAL 0x4 /* all counts are final */
#define STATUS_PEER_FINAL 0x8 /* the peer's final counts have arrived too */
#define STATUS_PACKS 0x10 /* confirms REQUEST_PACK, which a server of 0.1.0 ignores */

/**
 * struct status - one end's totals
 * @flags: STATUS_*
 * @sent: data records sent
 * @sending_us: how long sending took
 * @received: data records received
 * @receiving_us: the time from the first received record to the last
 * @expected: one more than the highest record number received
 * @reordered: records that arrived after one with a higher number
 * @overruns: packets and records dropped because the receive buffer was full
 * @usage: CPU time since the start of the test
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
	struct cpu_usage usage;
};

struct message {
	uint8_t version;
	uint8_t type;
	uint64_t number;
	union {
		uint64_t limit;
		struct test_params params;
		struct status status;
		uint64_t fields[sizeof(struct status) / sizeof(uint64_t)];
	};
};

void wire_put_header(void *record, enum message_type type, uint64_t number);
/* Sends @message in this version. Returns as send() does. */
int wire_send(int fd, const struct message *message);
/* Returns false if @record is too short. In another version, only a refusal's fields are parsed. */
bool wire_parse(struct message *message, const void *record, size_t len);

#endif /* KDTLS_PERF_WIRE_H */
