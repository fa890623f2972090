// SPDX-License-Identifier: GPL-2.0-only
/* Sealing: the one place where a sequence number is taken. */
#include "sock.h"

/* Whether records hide their type behind the content, where padding may follow. */
bool kdtls_has_inner_type(const struct kdtls_sock *dsk)
{
	return kdtls_is_1_3(dsk) || dsk->tx.cid_len;
}

/* Never 0, however small the MTU. */
unsigned int kdtls_max_payload(const struct kdtls_sock *dsk, const struct kdtls_route *route)
{
	int limit = KDTLS_SAFE_RECORD;
	int room = route->room;

	if (dsk->tx.key) {
		room -= dsk->tx.overhead;
		limit = min_t(int, limit, dsk->tx.record_limit);
	}
	return clamp(room, 1, limit);
}

int kdtls_query_max_payload(struct kdtls_sock *dsk)
{
	struct kdtls_route route;
	struct kdtls_marks marks;
	int ret;

	lockdep_assert_held(&dsk->tx.lock);

	if (!kdtls_is_connected(dsk))
		return -ENOTCONN;
	kdtls_marks_init(dsk, &dsk->tx.flow, &marks);
	ret = kdtls_route_get(dsk, &dsk->tx.flow, &marks, &route);
	if (ret)
		return ret;
	ret = kdtls_max_payload(dsk, &route);
	kdtls_route_put(&route);
	return ret;
}

static int seal_1_3(struct kdtls_tx *tx, u64 seq, u8 *record, unsigned int len)
{
	struct kdtls_key *key = tx->key;
	u8 mask[2];
	int err;

	kdtls_unified_write(record, tx->cid_len ? tx->cid->id : NULL, tx->cid_len, key->epoch, seq,
			    len + key->cipher->tag_len);
	err = kdtls_key_encrypt(key, seq, record, tx->content_offset, len, mask);
	if (unlikely(err))
		return err;
	kdtls_unified_mask(record, tx->cid_len, mask);
	return 0;
}

/* The AAD borrows the bytes before the content, and the header then replaces it. */
static int seal_1_2(struct kdtls_tx *tx, u64 seq, u8 *record, u8 type, unsigned int len)
{
	const struct kdtls_cipher *cipher = tx->key->cipher;
	unsigned int header_len = KDTLS_CLASSIC_HEADER_LEN + tx->cid_len;
	unsigned int body_len = cipher->explicit_len + len + cipher->tag_len;
	u64 number = kdtls_number_1_2(KDTLS_EPOCH_1_2, seq);
	u8 *aad = record + cipher->explicit_len;
	int err;

	BUILD_BUG_ON(KDTLS_AAD_1_2_LEN != KDTLS_CLASSIC_HEADER_LEN);
	if (tx->cid_len)
		kdtls_classic_write_cid(aad, tx->cid->id, tx->cid_len, number, len);
	else
		kdtls_aad_1_2(aad, number, type, DTLS_PROTOCOL_1_2, len);
	err = kdtls_key_encrypt(tx->key, number, aad, header_len, len, NULL);
	if (unlikely(err))
		return err;

	if (tx->cid_len)
		kdtls_classic_write_cid(record, tx->cid->id, tx->cid_len, number, body_len);
	else
		kdtls_classic_write(record, type, KDTLS_EPOCH_1_2, seq, body_len);
	if (cipher->explicit_len)
		put_unaligned_be64(number, record + header_len);
	return 0;
}

/*
 * Seals in place the @len bytes at tx.content_offset in @record. The number
 * is spent whether or not this succeeds, and whether or not the record is sent.
 */
int kdtls_seal(struct kdtls_sock *dsk, u8 *record, u8 type, unsigned int len, unsigned int padding)
{
	struct kdtls_tx *tx = &dsk->tx;
	struct kdtls_key *key = tx->key;
	u64 blocks, seq;

	lockdep_assert_held(&tx->lock);

	if (kdtls_has_inner_type(dsk)) {
		record[tx->content_offset + len++] = type;
		if (unlikely(padding))
			memset(record + tx->content_offset + len, 0, padding);
		len += padding;
	}

	blocks = tx->blocks + kdtls_cipher_blocks(len);
	if (unlikely(blocks > key->cipher->block_limit))
		return -EKEYEXPIRED;
	WRITE_ONCE(tx->blocks, blocks);
	seq = key->seq++;

	if (kdtls_is_1_3(dsk))
		return seal_1_3(tx, seq, record, len);
	return seal_1_2(tx, seq, record, type, len);
}

static void lay_out_records(struct kdtls_sock *dsk)
{
	struct kdtls_tx *tx = &dsk->tx;

	if (!tx->key)
		return;
	tx->content_offset = tx->cid_len;
	if (kdtls_is_1_3(dsk)) {
		tx->content_offset += KDTLS_UNIFIED_HEADER_LEN;
	} else {
		tx->content_offset += KDTLS_CLASSIC_HEADER_LEN + tx->key->cipher->explicit_len;
		tx->key->cid_len = tx->cid_len;
	}
	WRITE_ONCE(tx->overhead,
		   tx->content_offset + kdtls_has_inner_type(dsk) + tx->key->cipher->tag_len);
}

/* Takes over @cid, which may be NULL. No batch may be unfinished. */
void kdtls_set_record_cid(struct kdtls_sock *dsk, struct kdtls_peer_cid *cid)
{
	struct kdtls_tx *tx = &dsk->tx;

	lockdep_assert_held(&tx->lock);

	kfree(tx->cid);
	tx->cid = cid;
	WRITE_ONCE(tx->cid_len, cid ? cid->len : 0);
	lay_out_records(dsk);
}

void kdtls_set_tx_key(struct kdtls_sock *dsk, struct kdtls_key *key)
{
	struct kdtls_tx *tx = &dsk->tx;

	lockdep_assert_held(&tx->lock);

	kdtls_key_free(tx->key);
	tx->key = key;
	if (key) {
		kdtls_key_get_own_aead(key);
		WRITE_ONCE(tx->epoch, key->epoch);
		WRITE_ONCE(tx->blocks, 0);
	}
	lay_out_records(dsk);
}

/* A datagram of handshake or control records, which unlike a batch may hold several. */
struct sk_buff *kdtls_datagram_new(unsigned int size)
{
	struct sk_buff *skb = alloc_skb(KDTLS_HEADROOM + size, GFP_KERNEL);

	if (skb)
		skb_reserve(skb, KDTLS_HEADROOM);
	return skb;
}

static int append_record(struct kdtls_sock *dsk, struct sk_buff *skb, u8 type, const u8 *content,
			 unsigned int len, unsigned int padding)
{
	u8 *record = skb_put(skb, len + padding + dsk->tx.overhead);

	memcpy(record + dsk->tx.content_offset, content, len);
	return kdtls_seal(dsk, record, type, len, padding);
}

/* After a failure @skb may hold plaintext, and must not be sent. */
int kdtls_datagram_seal(struct kdtls_sock *dsk, struct sk_buff *skb, u8 type, const u8 *content,
			unsigned int len)
{
	return append_record(dsk, skb, type, content, len, 0);
}

static bool spend_credit(struct kdtls_sock *dsk, unsigned int len)
{
	if (!kdtls_test(dsk, KDTLS_UNVALIDATED))
		return true;
	/* Only the holder of tx.lock subtracts. */
	if (atomic64_read(&dsk->credit) < len)
		return false;
	atomic64_sub(len, &dsk->credit);
	return true;
}

/*
 * The send buffer may be overdrawn, but not without bound. A listener's answers are bounded
 * by the IP layer alone, as TCP's are: those that await ARP must not hold up all the others.
 */
static bool has_room_for_datagram(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;

	return sk_wmem_alloc_get(sk) - SZ_256K < READ_ONCE(sk->sk_sndbuf) ||
	       READ_ONCE(dsk->state) == DTLS_STATE_LISTENING;
}

/* Consumes @skb, and never waits. */
int kdtls_datagram_send(struct kdtls_sock *dsk, struct kdtls_flow *flow, struct sk_buff *skb)
{
	struct kdtls_marks marks;

	/* Data that was sealed earlier leaves earlier. */
	kdtls_batch_end(dsk);

	if (!has_room_for_datagram(dsk)) {
		kdtls_drop_packet(dsk, DTLS_STAT_TX_ERRORS, skb);
		return -ENOBUFS;
	}
	if (!spend_credit(dsk, skb->len)) {
		kdtls_drop_packet(dsk, DTLS_STAT_TX_UNPROVED, skb);
		return -EDQUOT;
	}
	kdtls_marks_init(dsk, flow, &marks);
	return kdtls_route_send_to(dsk, flow, &marks, skb);
}

/* Sends one record of the kernel's own in a datagram to itself. @padding needs an inner type. */
void kdtls_record_send(struct kdtls_sock *dsk, struct kdtls_flow *flow, u8 type, const u8 *content,
		       unsigned int len, unsigned int padding)
{
	struct sk_buff *skb = kdtls_datagram_new(len + padding + dsk->tx.overhead);

	if (!skb || append_record(dsk, skb, type, content, len, padding)) {
		kdtls_drop(dsk, DTLS_STAT_TX_ERRORS, len);
		kfree_skb(skb);
		return;
	}
	kdtls_datagram_send(dsk, flow, skb);
}
