// SPDX-License-Identifier: GPL-2.0-only
/* What the handshake library sends, and the last flight of DTLS 1.2. */
#include "sock.h"
#include "tx/datagram.h"
#include "tx/flight.h"
#include "tx/handshake.h"

#define DATAGRAM_BYTES SZ_32K
/* Enough for LAST_FLIGHT_BYTES in the library's smallest datagrams */
#define LAST_FLIGHT_DATAGRAMS 128
#define LAST_FLIGHT_BYTES SZ_32K

/**
 * struct kdtls_last_flight_datagram - part of the last flight; covered by tx.lock
 * @list: in control.last_flight
 * @len: of @records
 * @records: as the library gave them
 */
struct kdtls_last_flight_datagram {
	struct list_head list;
	unsigned int len;
	u8 records[];
};

/* Returns the size that a record will have on the wire, if the library may send it. */
static int kdtls_handshake_check_record(struct kdtls_sock *dsk, const struct kdtls_header *header)
{
	u8 other_type = kdtls_is_1_3(dsk) ? KDTLS_ACK : KDTLS_HANDSHAKE;

	if (header->unified) {
		if (header->epoch != KDTLS_EPOCH_HANDSHAKE)
			return -EINVAL;
		return header->len + header->body_len;
	}
	if (header->type == KDTLS_APPLICATION_DATA || header->type == KDTLS_PATH_CHECK)
		return -EINVAL;
	if (!header->epoch)
		return header->len + header->body_len;

	if (!dsk->tx.key)
		return -ENOKEY;
	if (header->epoch != dsk->tx.epoch ||
	    (header->type != KDTLS_ALERT && header->type != other_type))
		return -EINVAL;
	if (header->body_len > dsk->tx.record_limit)
		return -EMSGSIZE;
	return header->body_len + dsk->tx.overhead;
}

/* Returns the datagram's size on the wire. */
static int kdtls_handshake_check_datagram(struct kdtls_sock *dsk, const u8 *records,
					  unsigned int len)
{
	struct kdtls_header header;
	unsigned int offset;
	int size, total = 0;

	for (offset = 0; offset < len; offset += header.len + header.body_len) {
		if (kdtls_header_parse(&header, records + offset, len - offset, dsk->tx.cid_len))
			return -EINVAL;
		size = kdtls_handshake_check_record(dsk, &header);
		if (size < 0)
			return size;
		total += size;
	}
	if (total > DATAGRAM_BYTES)
		return -EMSGSIZE;
	return total ?: -EINVAL;
}

static int kdtls_handshake_add_record(struct kdtls_sock *dsk, struct sk_buff *skb, const u8 *record,
				      const struct kdtls_header *header, bool renumber)
{
	u64 *next_seq = &dsk->control.clear_seq;
	u8 *copy;

	if (!header->unified && header->epoch)
		return kdtls_datagram_append(dsk, skb, header->type, record + header->len,
					     header->body_len);

	copy = skb_put_data(skb, record, header->len + header->body_len);
	if (header->unified)
		return 0;
	/* The peer would drop a repeated number as a replay. */
	if (renumber)
		kdtls_classic_write(copy, header->type, 0, (*next_seq)++, header->body_len);
	else
		*next_seq = max(*next_seq, header->seq + 1);
	return 0;
}

static int kdtls_handshake_send_datagram(struct kdtls_sock *dsk, struct kdtls_flow *flow,
					 const u8 *records, unsigned int len, bool renumber)
{
	int size = kdtls_handshake_check_datagram(dsk, records, len);
	struct kdtls_header header;
	struct sk_buff *skb;
	unsigned int offset;
	int err;

	if (size < 0)
		return size;
	skb = kdtls_datagram_new(size);
	if (!skb)
		return -ENOMEM;

	for (offset = 0; offset < len; offset += header.len + header.body_len) {
		err = kdtls_header_parse(&header, records + offset, len - offset, dsk->tx.cid_len);
		if (!err)
			err = kdtls_handshake_add_record(dsk, skb, records + offset, &header,
							 renumber);
		if (err) {
			kfree_skb(skb);
			return err;
		}
		if (renumber)
			kdtls_stats_add(dsk, DTLS_STAT_TX_RETRANSMITS, 1);
	}
	return kdtls_datagram_send(dsk, flow, skb);
}

static int kdtls_last_flight_check(struct kdtls_sock *dsk,
				   const struct kdtls_last_flight_datagram *datagram)
{
	unsigned int count = 1, bytes = datagram->len;
	struct kdtls_last_flight_datagram *kept;

	if (!dsk->tx.key)
		return -ENOKEY;
	if (kdtls_is_1_3(dsk))
		return -EINVAL;
	list_for_each_entry(kept, &dsk->control.last_flight, list) {
		count++;
		bytes += kept->len;
	}
	if (count > LAST_FLIGHT_DATAGRAMS || bytes > LAST_FLIGHT_BYTES)
		return -ENOBUFS;
	return 0;
}

/* An adopted session's library has sent its last flight, so only the numbers are noted. */
static int kdtls_last_flight_send_first(struct kdtls_sock *dsk, struct kdtls_flow *flow,
					const u8 *records, unsigned int len)
{
	struct kdtls_header header;
	unsigned int offset;
	int size;

	if (!kdtls_test_flag(dsk, KDTLS_ADOPTING))
		return kdtls_handshake_send_datagram(dsk, flow, records, len, false);

	size = kdtls_handshake_check_datagram(dsk, records, len);
	if (size < 0)
		return size;
	for (offset = 0; offset < len; offset += header.len + header.body_len) {
		kdtls_header_parse(&header, records + offset, len - offset, 0);
		if (!header.unified && !header.epoch)
			dsk->control.clear_seq = max(dsk->control.clear_seq, header.seq + 1);
	}
	return 0;
}

int kdtls_handshake_send(struct kdtls_sock *dsk, struct kdtls_flow *flow, u32 kind,
			 struct iov_iter *from)
{
	struct kdtls_last_flight_datagram *datagram;
	size_t len = iov_iter_count(from);
	int err;

	lockdep_assert_held(&dsk->tx.lock);

	if (len > DATAGRAM_BYTES)
		return -EMSGSIZE;
	datagram = kvmalloc(struct_size(datagram, records, len), GFP_KERNEL_ACCOUNT);
	if (!datagram)
		return -ENOMEM;
	datagram->len = len;

	if (!copy_from_iter_full(datagram->records, len, from))
		err = -EFAULT;
	else if (kind == DTLS_HANDSHAKE_TICKET)
		err = kdtls_flight_add_ticket(dsk, datagram->records, len);
	else if (kind == DTLS_HANDSHAKE_LAST_FLIGHT)
		err = kdtls_last_flight_check(dsk, datagram) ?:
			      kdtls_last_flight_send_first(dsk, flow, datagram->records, len);
	else
		err = kdtls_handshake_send_datagram(dsk, flow, datagram->records, len, false);

	if (err || kind != DTLS_HANDSHAKE_LAST_FLIGHT) {
		kvfree(datagram);
		return err;
	}
	list_add_tail(&datagram->list, &dsk->control.last_flight);
	dsk->control.last_flight_expires = (jiffies + KDTLS_LAST_FLIGHT_LIFETIME) | 1;
	return 0;
}

void kdtls_last_flight_resend(struct kdtls_sock *dsk)
{
	struct kdtls_last_flight_datagram *kept;

	lockdep_assert_held(&dsk->tx.lock);

	list_for_each_entry(kept, &dsk->control.last_flight, list)
		kdtls_handshake_send_datagram(dsk, &dsk->tx.flow, kept->records, kept->len, true);
}

void kdtls_last_flight_purge(struct kdtls_sock *dsk)
{
	struct kdtls_last_flight_datagram *kept, *next;

	list_for_each_entry_safe(kept, next, &dsk->control.last_flight, list) {
		list_del(&kept->list);
		kvfree(kept);
	}
}
