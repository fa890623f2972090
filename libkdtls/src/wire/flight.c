// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/param.h>

#include "kernel/socket.h"
#include "wire/flight.h"

#define MAX_WHOLE_HELLO 4000
/* If a long connection ID and a tiny path MTU leave less than this, IP has to fragment. */
#define MIN_FRAGMENT_SPACE 128

/* In DTLS 1.2 a connection ID also adds an inner content type. */
static size_t overhead(const struct kdtls_hs_flight *flight, u16 epoch)
{
	return KDTLS_RECORD_OVERHEAD + (epoch && flight->cid ? flight->cid->len + 1 : 0);
}

void kdtls_hs_flight_clear(struct kdtls_hs_flight *flight)
{
	while (flight->records) {
		struct kdtls_hs_flight_record *rec = flight->records;

		flight->records = rec->next;
		free(rec);
	}
	flight->unsent = NULL;
	flight->closed = false;
	flight->retransmitted = false;
	flight->encrypted_base += flight->encrypted_count;
	flight->encrypted_first = flight->encrypted_base;
	flight->encrypted_count = 0;
}

bool kdtls_hs_flight_add(struct kdtls_hs_flight *flight, const struct kdtls_plaintext *plain,
			 u16 version)
{
	struct kdtls_hs_flight_record *rec = calloc(1, sizeof(*rec) + plain->len);
	struct kdtls_hs_flight_record **link = &flight->records;

	if (!rec)
		return false;
	rec->type = plain->type;
	rec->epoch = plain->epoch;
	rec->version = version;
	rec->len = plain->len;
	memcpy(rec->content, plain->content, plain->len);

	if (flight->closed)
		kdtls_hs_flight_clear(flight);
	while (*link && (*link)->epoch <= rec->epoch)
		link = &(*link)->next;
	rec->next = *link;
	*link = rec;
	flight->encrypted_count += rec->epoch == KDTLS_EPOCH_HANDSHAKE;
	return true;
}

size_t kdtls_fragment_split(u8 *content, size_t size, struct kdtls_fragment *rest)
{
	struct kdtls_fragment front = *rest;

	front.len = MIN(rest->len, size - KDTLS_FRAGMENT_HEADER_LEN);
	rest->offset += front.len;
	rest->body += front.len;
	rest->len -= front.len;
	return kdtls_fragment_write(content, &front);
}

/*
 * A server that is stateless before its cookie may ignore a fragmented ClientHello, as wolfSSL
 * and DTLSv1_listen() do. So a retransmitted flight ends with the whole hello in one datagram,
 * which IP fragments if need be. Retrying with a smaller offer would allow a downgrade attack.
 */
static bool add_whole_hello(struct kdtls_hs_flight *flight, const struct kdtls_fragment *hello,
			    u16 version)
{
	u8 content[MAX_WHOLE_HELLO];
	struct kdtls_plaintext plain = { .type = KDTLS_HANDSHAKE, .content = content };

	if (KDTLS_FRAGMENT_HEADER_LEN + hello->len > sizeof(content))
		return true;
	plain.len = kdtls_fragment_write(content, hello);
	return kdtls_hs_flight_add(flight, &plain, version);
}

bool kdtls_hs_flight_add_message(struct kdtls_hs_flight *flight,
				 const struct kdtls_fragment *message, u16 epoch, u16 version,
				 size_t record_limit)
{
	size_t extra = overhead(flight, epoch);
	size_t room = MIN(record_limit,
			  MAX(flight->datagram_size, extra + MIN_FRAGMENT_SPACE) - extra);
	struct kdtls_fragment rest = *message;
	u8 content[KDTLS_MAX_DATAGRAM];
	struct kdtls_plaintext plain = { .type = KDTLS_HANDSHAKE,
					 .epoch = epoch,
					 .content = content };

	do {
		plain.len = kdtls_fragment_split(content, room, &rest);
		if (!kdtls_hs_flight_add(flight, &plain, version))
			return false;
	} while (rest.len);
	if (message->type == KDTLS_CLIENT_HELLO &&
	    plain.len < KDTLS_FRAGMENT_HEADER_LEN + message->len)
		return add_whole_hello(flight, message, version);
	return true;
}

bool kdtls_hs_flight_close(struct kdtls_hs_flight *flight)
{
	if (flight->closed || !flight->records)
		return false;
	flight->closed = true;
	flight->unsent = flight->records;
	return true;
}

void kdtls_hs_flight_retransmit(struct kdtls_hs_flight *flight)
{
	if (flight->unsent)
		return;
	flight->encrypted_base += flight->encrypted_count;
	flight->unsent = flight->records;
	flight->retransmitted = true;
}

static bool is_ticket(const struct kdtls_hs_flight_record *rec)
{
	return rec->epoch == KDTLS_EPOCH_APPLICATION && rec->type == KDTLS_HANDSHAKE;
}

static bool is_whole_hello(const struct kdtls_hs_flight *flight,
			   const struct kdtls_hs_flight_record *rec)
{
	return !rec->epoch && rec->len + KDTLS_RECORD_OVERHEAD > flight->datagram_size;
}

static u64 encrypted_seq(const struct kdtls_hs_flight *flight,
			 const struct kdtls_hs_flight_record *rec)
{
	u64 number = flight->encrypted_base;

	for (const struct kdtls_hs_flight_record *each = flight->records; each != rec;
	     each = each->next)
		number += each->epoch == KDTLS_EPOCH_HANDSHAKE;
	return number;
}

/* Only epoch 2 is encrypted here. The kernel numbers and encrypts records of its own epochs. */
static int write_record(struct kdtls_hs_flight *flight, const struct kdtls_hs_flight_record *rec,
			const struct kdtls_traffic_keys *epoch_2, u8 *record)
{
	struct kdtls_plaintext plain = { rec->type, rec->epoch, 0, rec->content, rec->len };

	if (rec->epoch == KDTLS_EPOCH_HANDSHAKE) {
		plain.seq = encrypted_seq(flight, rec);
		return kdtls_hs_encrypt(epoch_2, &plain, flight->cid, record);
	}
	if (!rec->epoch)
		plain.seq = flight->plain_seq++;
	return kdtls_plaintext_write(&plain, rec->version, record);
}

static int send_datagram(struct kdtls_hs_flight *flight, int fd, u32 kind,
			 const struct kdtls_traffic_keys *epoch_2)
{
	struct kdtls_hs_flight_record *rec = flight->unsent;
	u8 datagram[KDTLS_CLASSIC_HEADER_LEN + MAX_WHOLE_HELLO];
	size_t len = 0, on_wire = 0;
	int result;

	do {
		result = write_record(flight, rec, epoch_2, datagram + len);
		if (result < 0)
			return -ENOMEM;
		len += result;
		on_wire += rec->len + overhead(flight, rec->epoch);
		rec = rec->next;
	} while (rec && !is_ticket(rec) &&
		 on_wire + rec->len + overhead(flight, rec->epoch) <= flight->datagram_size);

	result = kdtls_kernel_send(fd, kind, datagram, len);
	if (!result)
		flight->unsent = rec;
	return result;
}

int kdtls_hs_flight_send(struct kdtls_hs_flight *flight, int fd, u32 kind,
			 const struct kdtls_traffic_keys *epoch_2)
{
	int result = 0;

	while (flight->unsent && !result) {
		struct kdtls_hs_flight_record *rec = flight->unsent;

		if (is_ticket(rec)) {
			/* Errors are ignored, since a ticket that is too large is not fatal. */
			kdtls_kernel_send(fd, DTLS_HANDSHAKE_TICKET, rec->content, rec->len);
			flight->unsent = rec->next;
		} else if (is_whole_hello(flight, rec) && !flight->retransmitted) {
			flight->unsent = rec->next;
		} else {
			result = send_datagram(flight, fd, kind, epoch_2);
		}
	}
	return result;
}

static void acknowledge(struct kdtls_hs_flight *flight, u64 seq)
{
	u64 index;

	if (seq < flight->encrypted_first ||
	    seq >= flight->encrypted_base + flight->encrypted_count)
		return;
	index = (seq - flight->encrypted_first) % flight->encrypted_count;
	for (struct kdtls_hs_flight_record *rec = flight->records; rec; rec = rec->next) {
		if (rec->epoch == KDTLS_EPOCH_HANDSHAKE && !index--)
			rec->acked = true;
	}
}

void kdtls_hs_flight_process_ack(struct kdtls_hs_flight *flight, const u8 *ack, size_t len)
{
	int count = flight->encrypted_count ? kdtls_ack_parse(ack, len) : 0;

	for (int i = 0; i < count; i++) {
		struct kdtls_record_number number = kdtls_ack_number(ack, i);

		if (number.epoch == KDTLS_EPOCH_HANDSHAKE)
			acknowledge(flight, number.seq);
	}
}

bool kdtls_hs_flight_acked(const struct kdtls_hs_flight *flight)
{
	for (const struct kdtls_hs_flight_record *rec = flight->records; rec; rec = rec->next) {
		if (rec->epoch == KDTLS_EPOCH_HANDSHAKE && !rec->acked)
			return false;
	}
	return flight->encrypted_count;
}
