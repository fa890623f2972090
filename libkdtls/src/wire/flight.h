/* SPDX-License-Identifier: MIT */
/*
 * The flight that this end last sent, kept as plaintext for retransmission. Its record
 * boundaries never change, since some peers reject overlapping fragments.
 */
#ifndef LIBKDTLS_WIRE_FLIGHT_H
#define LIBKDTLS_WIRE_FLIGHT_H

#include <core/message.h>

#include "util/limits.h"
#include "wire/record.h"

/**
 * struct kdtls_hs_flight_record - the plaintext of one record
 * @next: in the order of sending, which is sorted by epoch
 * @type: the content type
 * @epoch: a handshake record of epoch 3 is a whole ticket body, which the kernel fragments
 * @version: for the DTLS 1.2 header; epoch 2 has the unified header instead
 * @acked: an ACK has named it; epoch 2 only
 * @len: of @content
 * @content: the plaintext
 */
struct kdtls_hs_flight_record {
	struct kdtls_hs_flight_record *next;
	u8 type;
	u16 epoch;
	u16 version;
	bool acked;
	size_t len;
	u8 content[];
};

/**
 * struct kdtls_hs_flight - a session's flight; to start, zero it and set @datagram_size
 * @records: the head of the list
 * @unsent: the first record that this transmission has not sent, or NULL
 * @closed: the flight is complete, so the next record starts a new one
 * @retransmitted: this is not its first transmission
 * @datagram_size: the most bytes to put in one datagram
 * @cid: the peer's connection ID, which goes in every encrypted record, or NULL
 * @plain_seq: the next sequence number in epoch 0
 * @encrypted_count: the number of records in epoch 2
 * @encrypted_first: the sequence number of the first of those in the first transmission
 * @encrypted_base: the same in the current transmission
 *
 * The sequence number of an epoch 2 record is @encrypted_base plus its index. The base only
 * grows, so no nonce is reused, and a number in an ACK identifies one record. The flight
 * belongs to its session and has no lock.
 */
struct kdtls_hs_flight {
	struct kdtls_hs_flight_record *records;
	struct kdtls_hs_flight_record *unsent;
	bool closed;
	bool retransmitted;
	size_t datagram_size;
	const struct dtls_cid *cid;
	u64 plain_seq;
	unsigned int encrypted_count;
	u64 encrypted_first;
	u64 encrypted_base;
};

/*
 * Writes as much of @rest as fits in @size bytes to @content, as one fragment, and advances
 * @rest. Returns the bytes written.
 */
size_t kdtls_fragment_split(u8 *content, size_t size, struct kdtls_fragment *rest);

/* Both return false if out of memory. No record gets more than @record_limit bytes. */
bool kdtls_hs_flight_add(struct kdtls_hs_flight *flight, const struct kdtls_plaintext *plain,
			 u16 version);
bool kdtls_hs_flight_add_message(struct kdtls_hs_flight *flight,
				 const struct kdtls_fragment *message, u16 epoch, u16 version,
				 size_t record_limit);
void kdtls_hs_flight_clear(struct kdtls_hs_flight *flight);

/* Makes the records added so far ready to send. Returns whether there are new ones. */
bool kdtls_hs_flight_close(struct kdtls_hs_flight *flight);
/* Starts a retransmission, unless the last transmission is still unfinished. */
void kdtls_hs_flight_retransmit(struct kdtls_hs_flight *flight);
/* Sends the unsent records as datagrams of @kind. After -errno, call it again to resume. */
int kdtls_hs_flight_send(struct kdtls_hs_flight *flight, int fd, u32 kind,
			 const struct kdtls_traffic_keys *epoch_2);

void kdtls_hs_flight_process_ack(struct kdtls_hs_flight *flight, const u8 *ack, size_t len);
/* Whether the flight has epoch 2 records, and all of them were acknowledged. */
bool kdtls_hs_flight_acked(const struct kdtls_hs_flight *flight);

#endif /* LIBKDTLS_WIRE_FLIGHT_H */
