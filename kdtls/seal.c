// SPDX-License-Identifier: GPL-2.0-only
/* Sealing: the one place where a sequence number is taken. */
#include "sock.h"

unsigned int kdtls_content_offset(const struct kdtls_sock *dsk)
{
	if (kdtls_is_1_3(dsk))
		return KDTLS_UNIFIED_HEADER_LEN;
	return KDTLS_CLASSIC_HEADER_LEN + dsk->suite.cipher->explicit_len;
}

/* What a record without padding adds to its content. */
unsigned int kdtls_record_overhead(const struct kdtls_sock *dsk)
{
	unsigned int inner_type = kdtls_is_1_3(dsk) ? 1 : 0;

	return kdtls_content_offset(dsk) + inner_type + dsk->suite.cipher->tag_len;
}

/* Never 0, however small the MTU, and never 16,384, which is fatal to OpenSSL 4.1.0. */
unsigned int kdtls_max_payload(const struct kdtls_sock *dsk, const struct kdtls_route *route)
{
	int limit = DTLS_MAX_RECORD - 1;
	int room = route->room;

	if (dsk->tx.key) {
		room -= kdtls_record_overhead(dsk);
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

	if (READ_ONCE(dsk->state) < DTLS_STATE_HANDSHAKE)
		return -ENOTCONN;
	kdtls_marks_init(dsk, &marks);
	ret = kdtls_route_get(dsk, &marks, &route);
	if (ret)
		return ret;
	ret = kdtls_max_payload(dsk, &route);
	kdtls_route_put(&route);
	return ret;
}

static int seal_1_3(struct kdtls_key *key, u64 seq, u8 *record, u8 type, unsigned int len,
		    unsigned int padding)
{
	u8 *inner = record + KDTLS_UNIFIED_HEADER_LEN;
	unsigned int inner_len = len + 1 + padding;
	u8 mask[2];
	int err;

	inner[len] = type;
	if (padding)
		memset(inner + len + 1, 0, padding);
	kdtls_unified_write(record, NULL, 0, key->epoch, seq, inner_len + key->cipher->tag_len);
	err = kdtls_key_encrypt(key, seq, record, KDTLS_UNIFIED_HEADER_LEN, inner_len);
	if (unlikely(err))
		return err;
	kdtls_key_mask(key, inner, mask);
	kdtls_unified_mask(record, 0, mask);
	return 0;
}

static int seal_1_2(struct kdtls_key *key, u64 seq, u8 *record, u8 type, unsigned int len)
{
	const struct kdtls_cipher *cipher = key->cipher;
	u64 number = kdtls_number_1_2(KDTLS_EPOCH_1_2, seq);
	/* The AAD borrows the bytes before the content, and the header then replaces it. */
	u8 *aad = record + cipher->explicit_len;
	int err;

	BUILD_BUG_ON(KDTLS_AAD_1_2_LEN != KDTLS_CLASSIC_HEADER_LEN);
	kdtls_aad_1_2(aad, number, type, DTLS_PROTOCOL_1_2, len);
	err = kdtls_key_encrypt(key, number, aad, KDTLS_AAD_1_2_LEN, len);
	if (unlikely(err))
		return err;
	kdtls_classic_write(record, type, KDTLS_EPOCH_1_2, seq,
			    cipher->explicit_len + len + cipher->tag_len);
	if (cipher->explicit_len)
		put_unaligned_be64(number, record + KDTLS_CLASSIC_HEADER_LEN);
	return 0;
}

/*
 * Seals in place the @len bytes at kdtls_content_offset() in @record. The number
 * is spent whether or not this succeeds, and whether or not the record is sent.
 */
int kdtls_seal(struct kdtls_sock *dsk, u8 *record, u8 type, unsigned int len, unsigned int padding)
{
	struct kdtls_tx *tx = &dsk->tx;
	struct kdtls_key *key = tx->key;
	bool is_1_3 = kdtls_is_1_3(dsk);
	u64 blocks, seq;

	lockdep_assert_held(&tx->lock);

	blocks = tx->blocks + kdtls_cipher_blocks(len + is_1_3 + padding);
	if (unlikely(blocks > key->cipher->block_limit))
		return -EKEYEXPIRED;
	WRITE_ONCE(tx->blocks, blocks);
	seq = key->seq++;

	if (is_1_3)
		return seal_1_3(key, seq, record, type, len, padding);
	return seal_1_2(key, seq, record, type, len);
}

void kdtls_set_tx_key(struct kdtls_sock *dsk, struct kdtls_key *key)
{
	struct kdtls_tx *tx = &dsk->tx;

	lockdep_assert_held(&tx->lock);

	kdtls_key_free(tx->key);
	tx->key = key;
	if (key) {
		WRITE_ONCE(tx->epoch, key->epoch);
		WRITE_ONCE(tx->blocks, 0);
	}
}

/* A datagram of handshake or control records, which unlike a batch may hold several. */
struct sk_buff *kdtls_datagram_new(unsigned int size)
{
	struct sk_buff *skb = alloc_skb(KDTLS_HEADROOM + size, GFP_KERNEL);

	if (skb)
		skb_reserve(skb, KDTLS_HEADROOM);
	return skb;
}

/* After a failure @skb may hold plaintext, and must not be sent. */
int kdtls_datagram_seal(struct kdtls_sock *dsk, struct sk_buff *skb, u8 type, const u8 *content,
			unsigned int len)
{
	u8 *record = skb_put(skb, len + kdtls_record_overhead(dsk));

	memcpy(record + kdtls_content_offset(dsk), content, len);
	return kdtls_seal(dsk, record, type, len, 0);
}

static int spend_credit(struct kdtls_sock *dsk, unsigned int len)
{
	if (!kdtls_test(dsk, KDTLS_UNVALIDATED))
		return 0;
	/* Only the holder of tx.lock subtracts. */
	if (atomic64_read(&dsk->credit) < len)
		return -EDQUOT;
	atomic64_sub(len, &dsk->credit);
	return 0;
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
int kdtls_datagram_send(struct kdtls_sock *dsk, struct sk_buff *skb)
{
	struct kdtls_route route;
	struct kdtls_marks marks;
	int err = -ENOBUFS;

	/* Data that was sealed earlier leaves earlier. */
	kdtls_batch_end(dsk);

	kdtls_marks_init(dsk, &marks);
	if (has_room_for_datagram(dsk))
		err = spend_credit(dsk, skb->len) ?: kdtls_route_get(dsk, &marks, &route);
	if (err) {
		kfree_skb(skb);
		return err;
	}
	err = kdtls_route_send(dsk, &route, skb);
	kdtls_route_put(&route);
	return err;
}
