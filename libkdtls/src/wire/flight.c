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
	flight->retransmissions = 0;
	flight->fragmented_hello = 0;
	flight->encrypted_base += flight->encrypted_count;
	flight->encrypted_first = flight->encrypted_base;
	flight->encrypted_count = 0;
	memset(&flight->unshrunk, 0, sizeof(flight->unshrunk));
}

static struct kdtls_hs_flight_record *new_record(u8 type, u16 epoch, u16 version, size_t len)
{
	struct kdtls_hs_flight_record *rec = malloc(sizeof(*rec) + len);

	if (rec)
		*rec = (struct kdtls_hs_flight_record){
			.type = type, .epoch = epoch, .version = version, .len = len
		};
	return rec;
}

static void link_at(struct kdtls_hs_flight *flight, struct kdtls_hs_flight_record **link,
		    struct kdtls_hs_flight_record *rec)
{
	rec->next = *link;
	*link = rec;
	flight->encrypted_count += rec->epoch == KDTLS_EPOCH_HANDSHAKE;
}

static void append(struct kdtls_hs_flight *flight, struct kdtls_hs_flight_record *rec)
{
	struct kdtls_hs_flight_record **link = &flight->records;

	if (flight->closed)
		kdtls_hs_flight_clear(flight);
	while (*link && (*link)->epoch <= rec->epoch)
		link = &(*link)->next;
	link_at(flight, link, rec);
}

bool kdtls_hs_flight_add(struct kdtls_hs_flight *flight, const struct kdtls_plaintext *plain,
			 u16 version)
{
	struct kdtls_hs_flight_record *rec = new_record(plain->type, plain->epoch, version,
							plain->len);

	if (!rec)
		return false;
	memcpy(rec->content, plain->content, plain->len);
	append(flight, rec);
	return true;
}

static struct kdtls_hs_flight_record *new_fragment(const struct kdtls_fragment *fragment, u16 epoch,
						   u16 version)
{
	struct kdtls_hs_flight_record *rec = new_record(KDTLS_HANDSHAKE, epoch, version,
							KDTLS_FRAGMENT_HEADER_LEN + fragment->len);

	if (rec)
		kdtls_fragment_write(rec->content, fragment);
	return rec;
}

bool kdtls_hs_flight_add_message(struct kdtls_hs_flight *flight,
				 const struct kdtls_fragment *message, u16 epoch, u16 version)
{
	struct kdtls_hs_flight_record *rec = new_fragment(message, epoch, version);

	if (rec)
		append(flight, rec);
	return rec;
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

static bool is_ticket(const struct kdtls_hs_flight_record *rec)
{
	return rec->epoch == KDTLS_EPOCH_APPLICATION && rec->type == KDTLS_HANDSHAKE;
}

/*
 * A server that is stateless before its cookie may ignore a fragmented ClientHello, as wolfSSL
 * and DTLSv1_listen() do. So some retransmissions end with the whole hello in one datagram,
 * which IP fragments if need be. Retrying with a smaller offer would allow a downgrade attack.
 */
static bool add_whole_hello(struct kdtls_hs_flight *flight, struct kdtls_hs_flight_record *rec,
			    const struct kdtls_fragment *hello)
{
	struct kdtls_hs_flight_record *copy;

	if (hello->type != KDTLS_CLIENT_HELLO || hello->len != hello->message_len)
		return true;
	if (!flight->closed)
		flight->fragmented_hello = hello->len;
	if (rec->len > MAX_WHOLE_HELLO)
		return true;
	copy = new_fragment(hello, 0, rec->version);
	if (!copy)
		return false;
	copy->is_whole_hello = true;
	link_at(flight, &rec->next, copy);
	return true;
}

/* Leaves @room bytes in @rec, and moves the rest of its fragment to a record after it. */
static bool cut_record(struct kdtls_hs_flight *flight, struct kdtls_hs_flight_record *rec,
		       size_t room)
{
	struct kdtls_hs_flight_record *tail;
	u8 front[KDTLS_MAX_DATAGRAM];
	struct kdtls_fragment rest;

	kdtls_fragment_parse(&rest, rec->content, rec->len);
	if (!add_whole_hello(flight, rec, &rest))
		return false;
	kdtls_fragment_split(front, room, &rest);
	tail = new_fragment(&rest, rec->epoch, rec->version);
	if (!tail)
		return false;
	tail->acked = rec->acked;
	tail->first_index = rec->first_index;
	link_at(flight, &rec->next, tail);
	memcpy(rec->content, front, room);
	rec->len = room;
	return true;
}

static bool fit_records(struct kdtls_hs_flight *flight)
{
	for (struct kdtls_hs_flight_record *rec = flight->records; rec; rec = rec->next) {
		size_t extra = overhead(flight, rec->epoch);
		size_t room = MAX(flight->datagram_size, extra + MIN_FRAGMENT_SPACE) - extra;

		if (rec->type == KDTLS_HANDSHAKE && rec->len > room && !is_ticket(rec) &&
		    !rec->is_whole_hello && !cut_record(flight, rec, room))
			return false;
	}
	return true;
}

bool kdtls_hs_flight_close(struct kdtls_hs_flight *flight)
{
	if (!fit_records(flight))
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
	flight->retransmissions++;
}

/* A slow peer may yet acknowledge one of the earlier transmissions. */
static void keep_first_numbering(struct kdtls_hs_flight *flight)
{
	for (struct kdtls_hs_flight_record *rec = flight->records; rec; rec = rec->next) {
		if (rec->epoch == KDTLS_EPOCH_HANDSHAKE)
			rec->first_index = flight->unshrunk.count++;
	}
	flight->unshrunk.first = flight->encrypted_first;
	flight->unshrunk.end = flight->encrypted_base;
}

bool kdtls_hs_flight_shrink(struct kdtls_hs_flight *flight, size_t datagram_size)
{
	flight->datagram_size = datagram_size;
	flight->unsent = NULL;
	kdtls_hs_flight_retransmit(flight);
	if (!flight->unshrunk.count)
		keep_first_numbering(flight);
	flight->encrypted_first = flight->encrypted_base;
	return fit_records(flight);
}

size_t kdtls_hs_flight_bytes(const struct kdtls_hs_flight *flight)
{
	size_t bytes = 0;

	for (const struct kdtls_hs_flight_record *rec = flight->records; rec; rec = rec->next)
		bytes += rec->is_whole_hello ? 0 : rec->len + overhead(flight, rec->epoch);
	return bytes;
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
	} while (rec && !is_ticket(rec) && !rec->is_whole_hello &&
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
		} else if (rec->is_whole_hello) {
			/* The fragments went first, so the path may well refuse this. */
			if (flight->retransmissions % 2)
				send_datagram(flight, fd, kind, epoch_2);
			flight->unsent = rec->next;
		} else {
			result = send_datagram(flight, fd, kind, epoch_2);
		}
	}
	return result;
}

/* Whether @seq is the number of some transmission of @rec, which has this @index in epoch 2. */
static bool is_number_of(const struct kdtls_hs_flight *flight,
			 const struct kdtls_hs_flight_record *rec, unsigned int index, u64 seq)
{
	if (seq >= flight->unshrunk.first && seq < flight->unshrunk.end)
		return (seq - flight->unshrunk.first) % flight->unshrunk.count == rec->first_index;
	return seq >= flight->encrypted_first &&
	       seq < flight->encrypted_base + flight->encrypted_count &&
	       (seq - flight->encrypted_first) % flight->encrypted_count == index;
}

static bool acknowledge(struct kdtls_hs_flight *flight, u64 seq)
{
	unsigned int index = 0;
	bool is_news = false;

	for (struct kdtls_hs_flight_record *rec = flight->records; rec; rec = rec->next) {
		if (rec->epoch != KDTLS_EPOCH_HANDSHAKE || !is_number_of(flight, rec, index++, seq))
			continue;
		is_news |= !rec->acked;
		rec->acked = true;
	}
	return is_news;
}

bool kdtls_hs_flight_process_ack(struct kdtls_hs_flight *flight, const u8 *ack, size_t len)
{
	int count = flight->encrypted_count ? kdtls_ack_parse(ack, len) : 0;
	bool is_news = false;

	for (int i = 0; i < count; i++) {
		struct kdtls_record_number number = kdtls_ack_number(ack, i);

		if (number.epoch == KDTLS_EPOCH_HANDSHAKE)
			is_news |= acknowledge(flight, number.seq);
	}
	return is_news;
}

bool kdtls_hs_flight_acked(const struct kdtls_hs_flight *flight)
{
	for (const struct kdtls_hs_flight_record *rec = flight->records; rec; rec = rec->next) {
		if (rec->epoch == KDTLS_EPOCH_HANDSHAKE && !rec->acked)
			return false;
	}
	return flight->encrypted_count;
}
