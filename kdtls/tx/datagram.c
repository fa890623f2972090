// SPDX-License-Identifier: GPL-2.0-only
/* Datagrams of handshake and control records, which are sent outside any batch. */
#include "base/drop.h"
#include "sock.h"
#include "tx/batch.h"
#include "tx/datagram.h"
#include "tx/encrypt.h"
#include "udp/output.h"

/*
 * The most content for a record that shares its datagram with @others bytes. A peer that limits
 * its records may have a buffer to match, so the whole datagram keeps to that limit, unless the
 * record would become too small to be of use.
 */
unsigned int kdtls_datagram_max_content(const struct kdtls_sock *dsk, unsigned int others)
{
	return max_t(int, dsk->tx.record_limit - dsk->tx.overhead - others, KDTLS_MIN_RECORD_LIMIT);
}

/* A datagram of handshake or control records, which unlike a batch may hold several. */
struct sk_buff *kdtls_datagram_new(unsigned int size)
{
	struct sk_buff *skb = alloc_skb(KDTLS_HEADROOM + size, GFP_KERNEL);

	if (skb)
		skb_reserve(skb, KDTLS_HEADROOM);
	return skb;
}

static int kdtls_datagram_append_record(struct kdtls_sock *dsk, struct sk_buff *skb, u8 type,
					const u8 *content, unsigned int len, unsigned int padding)
{
	u8 *record = skb_put(skb, len + padding + dsk->tx.overhead);

	memcpy(record + dsk->tx.content_offset, content, len);
	return kdtls_encrypt_record(dsk, record, type, len, padding);
}

/* After a failure @skb may hold plaintext, and must not be sent. */
int kdtls_datagram_append(struct kdtls_sock *dsk, struct sk_buff *skb, u8 type, const u8 *content,
			  unsigned int len)
{
	return kdtls_datagram_append_record(dsk, skb, type, content, len, 0);
}

static bool kdtls_datagram_spend_credit(struct kdtls_sock *dsk, unsigned int len)
{
	if (!kdtls_test_flag(dsk, KDTLS_UNVALIDATED))
		return true;
	/* Only the holder of tx.lock subtracts. */
	if (atomic64_read(&dsk->credit) < len)
		return false;
	atomic64_sub(len, &dsk->credit);
	return true;
}

/*
 * Control records may exceed the send buffer, by a bounded amount. A listener's replies are
 * bounded only by the IP layer, as TCP's are, so that those that wait for ARP cannot block the
 * rest.
 */
static bool kdtls_datagram_has_room(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;

	return sk_wmem_alloc_get(sk) - SZ_256K < READ_ONCE(sk->sk_sndbuf) ||
	       READ_ONCE(dsk->state) == DTLS_STATE_LISTENING;
}

/* Consumes @skb, and never waits. */
int kdtls_datagram_send(struct kdtls_sock *dsk, struct kdtls_flow *flow, struct sk_buff *skb)
{
	struct kdtls_ipcm ipcm;

	/* Keep the order of the sequence numbers on the wire. */
	kdtls_batch_end(dsk);

	if (!kdtls_datagram_has_room(dsk)) {
		kdtls_drop_skb(dsk, DTLS_STAT_TX_ERRORS, skb);
		return -ENOBUFS;
	}
	if (!kdtls_datagram_spend_credit(dsk, skb->len)) {
		kdtls_drop_skb(dsk, DTLS_STAT_TX_UNPROVED, skb);
		return -EDQUOT;
	}
	kdtls_ipcm_init(dsk, flow, &ipcm);
	return kdtls_xmit_to(dsk, flow, &ipcm, skb);
}

/* Sends one control record in its own datagram. @padding needs an inner content type. */
void kdtls_datagram_send_record(struct kdtls_sock *dsk, struct kdtls_flow *flow, u8 type,
				const u8 *content, unsigned int len, unsigned int padding)
{
	struct sk_buff *skb = kdtls_datagram_new(len + padding + dsk->tx.overhead);

	if (!skb || kdtls_datagram_append_record(dsk, skb, type, content, len, padding)) {
		kdtls_drop_count(dsk, DTLS_STAT_TX_ERRORS, len);
		kfree_skb(skb);
		return;
	}
	kdtls_datagram_send(dsk, flow, skb);
}
