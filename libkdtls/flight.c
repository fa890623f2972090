// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/param.h>

#include "flight.h"
#include "kernel.h"

#define MAX_WHOLE_HELLO 4000
/* Where a long connection ID leaves a tiny path less than this, IP has to cut the datagram. */
#define LEAST_ROOM 128

/* In DTLS 1.2 a connection ID also brings an inner content type. */
static size_t overhead(const struct kdtls_flight *flight, u16 epoch)
{
	return KDTLS_RECORD_OVERHEAD + (epoch && flight->cid ? flight->cid->len + 1 : 0);
}

void kdtls_flight_clear(struct kdtls_flight *flight)
{
	while (flight->pieces) {
		struct kdtls_piece *piece = flight->pieces;

		flight->pieces = piece->next;
		free(piece);
	}
	flight->unsent = NULL;
	flight->closed = false;
	flight->repeated = false;
	flight->sealed_base += flight->sealed_count;
	flight->sealed_first = flight->sealed_base;
	flight->sealed_count = 0;
}

bool kdtls_flight_add(struct kdtls_flight *flight, const struct kdtls_plain *plain, u16 version)
{
	struct kdtls_piece *piece = calloc(1, sizeof(*piece) + plain->len);
	struct kdtls_piece **link = &flight->pieces;

	if (!piece)
		return false;
	piece->type = plain->type;
	piece->epoch = plain->epoch;
	piece->version = version;
	piece->len = plain->len;
	memcpy(piece->content, plain->content, plain->len);

	if (flight->closed)
		kdtls_flight_clear(flight);
	while (*link && (*link)->epoch <= piece->epoch)
		link = &(*link)->next;
	piece->next = *link;
	*link = piece;
	flight->sealed_count += piece->epoch == KDTLS_EPOCH_HANDSHAKE;
	return true;
}

size_t kdtls_fragment_cut(u8 *content, size_t size, struct kdtls_fragment *rest)
{
	struct kdtls_fragment front = *rest;

	front.len = MIN(rest->len, size - KDTLS_FRAGMENT_HEADER_LEN);
	rest->offset += front.len;
	rest->body += front.len;
	rest->len -= front.len;
	return kdtls_fragment_write(content, &front);
}

/*
 * A server that keeps no state before its cookie may ignore a ClientHello in fragments,
 * as wolfSSL and DTLSv1_listen() do. So a repeated flight ends with the hello in one
 * datagram, which IP cuts if it must. Offering less instead would invite a downgrade.
 */
static bool add_whole_hello(struct kdtls_flight *flight, const struct kdtls_fragment *hello,
			    u16 version)
{
	u8 content[MAX_WHOLE_HELLO];
	struct kdtls_plain plain = { .type = KDTLS_HANDSHAKE, .content = content };

	if (KDTLS_FRAGMENT_HEADER_LEN + hello->len > sizeof(content))
		return true;
	plain.len = kdtls_fragment_write(content, hello);
	return kdtls_flight_add(flight, &plain, version);
}

bool kdtls_flight_add_message(struct kdtls_flight *flight, const struct kdtls_fragment *message,
			      u16 epoch, u16 version, size_t record_limit)
{
	size_t extra = overhead(flight, epoch);
	size_t room = MIN(record_limit, MAX(flight->datagram_size, extra + LEAST_ROOM) - extra);
	struct kdtls_fragment rest = *message;
	u8 content[KDTLS_MAX_DATAGRAM];
	struct kdtls_plain plain = { .type = KDTLS_HANDSHAKE, .epoch = epoch, .content = content };

	do {
		plain.len = kdtls_fragment_cut(content, room, &rest);
		if (!kdtls_flight_add(flight, &plain, version))
			return false;
	} while (rest.len);
	if (message->type == KDTLS_CLIENT_HELLO &&
	    plain.len < KDTLS_FRAGMENT_HEADER_LEN + message->len)
		return add_whole_hello(flight, message, version);
	return true;
}

bool kdtls_flight_close(struct kdtls_flight *flight)
{
	if (flight->closed || !flight->pieces)
		return false;
	flight->closed = true;
	flight->unsent = flight->pieces;
	return true;
}

void kdtls_flight_repeat(struct kdtls_flight *flight)
{
	if (flight->unsent)
		return;
	flight->sealed_base += flight->sealed_count;
	flight->unsent = flight->pieces;
	flight->repeated = true;
}

static bool is_ticket(const struct kdtls_piece *piece)
{
	return piece->epoch == KDTLS_EPOCH_APPLICATION && piece->type == KDTLS_HANDSHAKE;
}

static bool is_whole_hello(const struct kdtls_flight *flight, const struct kdtls_piece *piece)
{
	return !piece->epoch && piece->len + KDTLS_RECORD_OVERHEAD > flight->datagram_size;
}

static u64 sealed_number(const struct kdtls_flight *flight, const struct kdtls_piece *piece)
{
	u64 number = flight->sealed_base;

	for (const struct kdtls_piece *each = flight->pieces; each != piece; each = each->next)
		number += each->epoch == KDTLS_EPOCH_HANDSHAKE;
	return number;
}

/* Only epoch 2 is sealed here. The kernel numbers and seals the records of its epochs. */
static int write_record(struct kdtls_flight *flight, const struct kdtls_piece *piece,
			const struct kdtls_protection *epoch_2, u8 *record)
{
	struct kdtls_plain plain = { piece->type, piece->epoch, 0, piece->content, piece->len };

	if (piece->epoch == KDTLS_EPOCH_HANDSHAKE) {
		plain.seq = sealed_number(flight, piece);
		return kdtls_seal(epoch_2, &plain, flight->cid, record);
	}
	if (!piece->epoch)
		plain.seq = flight->plain_seq++;
	return kdtls_write_clear(&plain, piece->version, record);
}

static int send_datagram(struct kdtls_flight *flight, int fd, u32 kind,
			 const struct kdtls_protection *epoch_2)
{
	struct kdtls_piece *piece = flight->unsent;
	u8 datagram[KDTLS_CLASSIC_HEADER_LEN + MAX_WHOLE_HELLO];
	size_t len = 0, on_wire = 0;
	int result;

	do {
		result = write_record(flight, piece, epoch_2, datagram + len);
		if (result < 0)
			return -ENOMEM;
		len += result;
		on_wire += piece->len + overhead(flight, piece->epoch);
		piece = piece->next;
	} while (piece && !is_ticket(piece) &&
		 on_wire + piece->len + overhead(flight, piece->epoch) <= flight->datagram_size);

	result = kdtls_kernel_send(fd, kind, datagram, len);
	if (!result)
		flight->unsent = piece;
	return result;
}

int kdtls_flight_send(struct kdtls_flight *flight, int fd, u32 kind,
		      const struct kdtls_protection *epoch_2)
{
	int result = 0;

	while (flight->unsent && !result) {
		struct kdtls_piece *piece = flight->unsent;

		if (is_ticket(piece)) {
			/* A connection is good without it, should the kernel find it too large. */
			kdtls_kernel_send(fd, DTLS_HANDSHAKE_TICKET, piece->content, piece->len);
			flight->unsent = piece->next;
		} else if (is_whole_hello(flight, piece) && !flight->repeated) {
			flight->unsent = piece->next;
		} else {
			result = send_datagram(flight, fd, kind, epoch_2);
		}
	}
	return result;
}

static void acknowledge(struct kdtls_flight *flight, u64 seq)
{
	u64 place;

	if (seq < flight->sealed_first || seq >= flight->sealed_base + flight->sealed_count)
		return;
	place = (seq - flight->sealed_first) % flight->sealed_count;
	for (struct kdtls_piece *piece = flight->pieces; piece; piece = piece->next) {
		if (piece->epoch == KDTLS_EPOCH_HANDSHAKE && !place--)
			piece->acknowledged = true;
	}
}

void kdtls_flight_take_ack(struct kdtls_flight *flight, const u8 *ack, size_t len)
{
	int count = flight->sealed_count ? kdtls_ack_parse(ack, len) : 0;

	for (int i = 0; i < count; i++) {
		struct kdtls_record_number number = kdtls_ack_number(ack, i);

		if (number.epoch == KDTLS_EPOCH_HANDSHAKE)
			acknowledge(flight, number.seq);
	}
}

bool kdtls_flight_acknowledged(const struct kdtls_flight *flight)
{
	for (const struct kdtls_piece *piece = flight->pieces; piece; piece = piece->next) {
		if (piece->epoch == KDTLS_EPOCH_HANDSHAKE && !piece->acknowledged)
			return false;
	}
	return flight->sealed_count;
}
