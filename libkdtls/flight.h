/* SPDX-License-Identifier: MIT */
/*
 * The records that this end last sent, kept in the clear for retransmission. Their
 * boundaries never change, since some peers refuse fragments that overlap.
 */
#ifndef LIBKDTLS_FLIGHT_H
#define LIBKDTLS_FLIGHT_H

#include <core/message.h>

#include "protect.h"

/* Fits the smallest IPv6 MTU: a handshake cannot count on ICMP to report a smaller path. */
#define KDTLS_MAX_DATAGRAM 1232

/**
 * struct kdtls_piece - the content of one record
 * @next: in the order of sending, which is by epoch
 * @type: the content type
 * @epoch: a handshake piece of epoch 3 is a ticket's whole body, which the kernel cuts
 * @version: for a classic header, which epoch 2 does not have
 * @acknowledged: by an ACK; epoch 2 only
 * @len: of @content
 * @content: in the clear
 */
struct kdtls_piece {
	struct kdtls_piece *next;
	u8 type;
	u16 epoch;
	u16 version;
	bool acknowledged;
	size_t len;
	u8 content[];
};

/**
 * struct kdtls_flight - a session's flight; set @datagram_size in an all-zero one
 * @pieces: the list
 * @unsent: the first that this transmission has not sent, or NULL
 * @closed: it is complete, so the next piece starts another flight
 * @repeated: this is not its first transmission
 * @datagram_size: the most that a datagram holds
 * @cid: the peer's connection ID, which every sealed record has, or NULL
 * @plain_seq: the next record number in epoch 0
 * @sealed_count: the pieces of epoch 2
 * @sealed_first: the record number of the first of them in the first transmission
 * @sealed_base: the same in this transmission
 *
 * A piece of epoch 2 has the number @sealed_base plus its place. That only grows, so
 * no nonce seals two contents, and a number in an ACK tells its piece.
 */
struct kdtls_flight {
	struct kdtls_piece *pieces;
	struct kdtls_piece *unsent;
	bool closed;
	bool repeated;
	size_t datagram_size;
	const struct dtls_cid *cid;
	u64 plain_seq;
	unsigned int sealed_count;
	u64 sealed_first;
	u64 sealed_base;
};

/* Moves as much of @rest as fits in @size bytes to @content, and returns the length there. */
size_t kdtls_fragment_cut(u8 *content, size_t size, struct kdtls_fragment *rest);

/* Both return false if memory is short. No fragment's record holds more than @record_limit. */
bool kdtls_flight_add(struct kdtls_flight *flight, const struct kdtls_plain *plain, u16 version);
bool kdtls_flight_add_message(struct kdtls_flight *flight, const struct kdtls_fragment *message,
			      u16 epoch, u16 version, size_t record_limit);
void kdtls_flight_clear(struct kdtls_flight *flight);

/* Makes the pieces added so far ready to send. Tells whether there are new ones. */
bool kdtls_flight_close(struct kdtls_flight *flight);
/* Starts another transmission, unless the last one is still under way. */
void kdtls_flight_repeat(struct kdtls_flight *flight);
/* Sends what is unsent, as datagrams of @kind. After -errno, it can go on from there. */
int kdtls_flight_send(struct kdtls_flight *flight, int fd, u32 kind,
		      const struct kdtls_protection *epoch_2);

void kdtls_flight_take_ack(struct kdtls_flight *flight, const u8 *ack, size_t len);
/* Whether the flight has pieces of epoch 2, and all were acknowledged. */
bool kdtls_flight_acknowledged(const struct kdtls_flight *flight);

#endif /* LIBKDTLS_FLIGHT_H */
