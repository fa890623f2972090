/* SPDX-License-Identifier: MIT */
/*
 * The flight that this end last sent, kept as plaintext for retransmission. When it shrinks, its
 * fragments are cut up but never moved, so a peer that rejects overlaps can still fill every gap.
 */
#ifndef LIBKDTLS_WIRE_FLIGHT_H
#define LIBKDTLS_WIRE_FLIGHT_H

#include <core/message.h>

#include "util/limits.h"
#include "wire/record.h"

/* With any IPv4 options, this fits the 576 bytes that every host must take. */
#define KDTLS_SMALL_DATAGRAM 508

/**
 * struct kdtls_hs_flight_record - the plaintext of one record
 * @next: in the order of sending, which is sorted by epoch
 * @type: the content type
 * @epoch: a handshake record of epoch 3 is a whole ticket body, which the kernel fragments
 * @version: for the DTLS 1.2 header; epoch 2 has the unified header instead
 * @acked: an ACK has named it; epoch 2 only
 * @first_index: its index in epoch 2 before the flight first shrank, or that of the record that it
 *	was cut from
 * @is_whole_hello: a copy of a ClientHello that the other records have in fragments
 * @len: of @content
 * @content: the plaintext
 */
struct kdtls_hs_flight_record {
	struct kdtls_hs_flight_record *next;
	u8 type;
	u16 epoch;
	u16 version;
	bool acked;
	unsigned int first_index;
	bool is_whole_hello;
	size_t len;
	u8 content[];
};

/**
 * struct kdtls_hs_flight - a session's flight; to start, zero it and set @datagram_size
 * @records: the head of the list
 * @unsent: the first record that this transmission has not sent, or NULL
 * @closed: the flight is complete, so the next record starts a new one
 * @retransmissions: how many times it has been sent again
 * @fragmented_hello: the length of its ClientHello, if that never went out whole; or else 0
 * @datagram_size: the most bytes to put in one datagram
 * @cid: the peer's connection ID, which goes in every encrypted record, or NULL
 * @plain_seq: the next sequence number in epoch 0
 * @encrypted_count: the number of records in epoch 2
 * @encrypted_first: the sequence number of the first of those in the first transmission since
 *	the flight last shrank
 * @encrypted_base: the same in the current transmission
 * @unshrunk: the numbers that were used before the flight first shrank, and how many at a time
 *
 * The sequence number of an epoch 2 record is @encrypted_base plus its index. The base only
 * grows, so no nonce is reused, and a number in an ACK identifies one record. The flight
 * belongs to its session and has no lock.
 */
struct kdtls_hs_flight {
	struct kdtls_hs_flight_record *records;
	struct kdtls_hs_flight_record *unsent;
	bool closed;
	unsigned int retransmissions;
	size_t fragmented_hello;
	size_t datagram_size;
	const struct dtls_cid *cid;
	u64 plain_seq;
	unsigned int encrypted_count;
	u64 encrypted_first;
	u64 encrypted_base;
	struct {
		u64 first;
		u64 end;
		unsigned int count;
	} unshrunk;
};

/*
 * Writes as much of @rest as fits in @size bytes to @content, as one fragment, and advances
 * @rest. Returns the bytes written.
 */
size_t kdtls_fragment_split(u8 *content, size_t size, struct kdtls_fragment *rest);

/* Both return false if out of memory. */
bool kdtls_hs_flight_add(struct kdtls_hs_flight *flight, const struct kdtls_plaintext *plain,
			 u16 version);
bool kdtls_hs_flight_add_message(struct kdtls_hs_flight *flight,
				 const struct kdtls_fragment *message, u16 epoch, u16 version);
void kdtls_hs_flight_clear(struct kdtls_hs_flight *flight);

/* Whether records have been added since the last flight was closed. */
static inline bool kdtls_hs_flight_is_open(const struct kdtls_hs_flight *flight)
{
	return flight->records && !flight->closed;
}

/* Fragments the records to fit, and makes them ready to send. Returns false if out of memory. */
bool kdtls_hs_flight_close(struct kdtls_hs_flight *flight);
/* Lowers @datagram_size, and starts a retransmission. Returns false if out of memory. */
bool kdtls_hs_flight_shrink(struct kdtls_hs_flight *flight, size_t datagram_size);
/* The most bytes that the flight could take on the wire. */
size_t kdtls_hs_flight_bytes(const struct kdtls_hs_flight *flight);
/* Starts a retransmission, unless the last transmission is still unfinished. */
void kdtls_hs_flight_retransmit(struct kdtls_hs_flight *flight);
/* Sends the unsent records as datagrams of @kind. After -errno, call it again to resume. */
int kdtls_hs_flight_send(struct kdtls_hs_flight *flight, int fd, u32 kind,
			 const struct kdtls_traffic_keys *epoch_2);

/* Returns whether it names a record that no earlier one did. */
bool kdtls_hs_flight_process_ack(struct kdtls_hs_flight *flight, const u8 *ack, size_t len);
/* Whether the flight has epoch 2 records, and all of them were acknowledged. */
bool kdtls_hs_flight_acked(const struct kdtls_hs_flight *flight);

#endif /* LIBKDTLS_WIRE_FLIGHT_H */
