// SPDX-License-Identifier: GPL-2.0-only
/* Opening one record: its key, its number, its tag and the replay window. */
#include "sock.h"
#include "trace.h"

/* One segment lifetime, for records that a new key has overtaken */
#define OLD_KEY_LIFETIME (120 * HZ)

/* The longest run of lost records after which the sequence number is found again */
#define SEARCH_GAP BIT(20)
/* Longer runs take longer: after this many vain searches, each also tries one more stretch. */
#define NEAR_SEARCHES 16
#define FAR_STRETCHES 1024
#define TRIAL_COST (NSEC_PER_SEC / 250)
#define SEARCH_OVERDRAFT NSEC_PER_SEC
#define SEARCH_SHARE 16

static struct kdtls_key **key_slot(struct kdtls_rx *rx, u64 epoch)
{
	return &rx->keys[epoch & KDTLS_UNIFIED_EPOCH_MASK];
}

/* A KeyUpdate alone does not replace a key: the peer goes on using it until it has our ACK. */
static bool is_replaced(const struct kdtls_key *key)
{
	return key->expires;
}

static void drop_key(struct kdtls_key **slot)
{
	kdtls_key_free(*slot);
	*slot = NULL;
}

void kdtls_rx_free_keys(struct kdtls_rx *rx)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(rx->keys); i++)
		drop_key(&rx->keys[i]);
}

void kdtls_rx_note_expiry(struct kdtls_rx *rx, unsigned long expires)
{
	if (!rx->next_expiry || time_before(expires, rx->next_expiry))
		rx->next_expiry = expires;
}

void kdtls_rx_expire_key_later(struct kdtls_rx *rx, struct kdtls_key *key, unsigned long lifetime)
{
	key->expires = (jiffies + lifetime) | 1;
	kdtls_key_put_own_aead(key);
	kdtls_rx_note_expiry(rx, key->expires);
}

void kdtls_rx_expire_keys(struct kdtls_rx *rx)
{
	struct kdtls_key **slot;

	rx->next_expiry = 0;
	for (slot = rx->keys; slot < rx->keys + ARRAY_SIZE(rx->keys); slot++) {
		if (!*slot || !is_replaced(*slot))
			continue;
		if (time_after(jiffies, (*slot)->expires))
			drop_key(slot);
		else
			kdtls_rx_note_expiry(rx, (*slot)->expires);
	}
}

static int derive_successor(struct kdtls_rx *rx)
{
	struct kdtls_key **slot = key_slot(rx, rx->epoch + 1);
	struct kdtls_key *next;

	/* It is kept from now on, and so is its count of forgeries. */
	if (*slot)
		return 0;
	next = kdtls_key_next(*key_slot(rx, rx->epoch));
	if (IS_ERR(next))
		return PTR_ERR(next);
	*slot = next;
	return 0;
}

/* Makes the successor the newest key. The old one stays until the peer has moved on. */
int kdtls_rx_next_epoch(struct kdtls_sock *dsk)
{
	struct kdtls_rx *rx = &dsk->rx;
	int err = derive_successor(rx);

	lockdep_assert_held(&rx->lock);

	if (err)
		return err;
	WRITE_ONCE(rx->epoch, rx->epoch + 1);
	drop_key(key_slot(rx, rx->epoch + 1));
	kdtls_reassembly_abandon(dsk);
	clear_bit(KDTLS_PEER_ASKED, &dsk->flags);
	kdtls_count(dsk, DTLS_STAT_RX_REKEYS, 1);
	if (trace_kdtls_rekey_enabled())
		trace_kdtls_rekey(&dsk->inet.sk, sock_i_ino(&dsk->inet.sk), false, rx->epoch);
	return 0;
}

static struct kdtls_key *find_key(struct kdtls_rx *rx, unsigned int epoch_bits)
{
	struct kdtls_key **slot = key_slot(rx, epoch_bits);

	if (likely(slot == key_slot(rx, rx->epoch)))
		return *slot;
	if (slot == key_slot(rx, rx->epoch + 1))
		return derive_successor(rx) ? NULL : *slot;

	if (*slot && is_replaced(*slot) && time_after(jiffies, (*slot)->expires))
		drop_key(slot);
	/* The handshake's key is rarely needed, so it has no window until then. */
	if (*slot && !(*slot)->opens && kdtls_key_make_opener(slot))
		return NULL;
	return *slot;
}

static void ask_for_new_key(struct kdtls_sock *dsk)
{
	if (!kdtls_is_1_3(dsk) || kdtls_test(dsk, KDTLS_LAST_KEY))
		kdtls_control_warn_expiring(dsk);
	else if (!kdtls_test_any(dsk, BIT(KDTLS_PEER_ASKED) | BIT(KDTLS_WANT_PEER_UPDATE)))
		kdtls_control_want_update(dsk, true);
}

/* RFC 9147 4.5.3. Returns whether @key is still there. */
static bool count_forgery(struct kdtls_sock *dsk, struct kdtls_key *key,
			  const struct kdtls_reader *reader)
{
	u64 limit = READ_ONCE(dsk->options.limits.forgeries);
	struct kdtls_rx *rx = &dsk->rx;

	kdtls_rx_drop(dsk, reader, DTLS_STAT_RX_FORGERIES);
	if (++key->opened->forgeries >= limit) {
		if (is_replaced(key))
			drop_key(key_slot(rx, key->epoch));
		else
			kdtls_control_abort(dsk, EBADMSG, KDTLS_ALERT_BAD_RECORD_MAC);
		return false;
	}

	/* A new key renews the allowance for searches too. */
	if ((key->opened->forgeries >= limit / 2 ||
	     key->opened->trials > limit / SEARCH_SHARE / 2) &&
	    key->epoch >= rx->epoch)
		ask_for_new_key(dsk);
	return true;
}

/* Where the ciphertext is if it has not been copied, given its @offset in the record. */
static const u8 *sealed_text(const struct kdtls_reader *reader, unsigned int offset)
{
	return reader->in_packet ? reader->in_packet + offset : NULL;
}

static int decrypt_1_3(struct kdtls_key *key, struct kdtls_reader *reader, u64 seq)
{
	const struct kdtls_header *header = &reader->header;

	return kdtls_key_decrypt(key, seq, reader->scratch, header->len,
				 header->body_len - key->cipher->tag_len,
				 sealed_text(reader, header->len));
}

static bool may_search(struct kdtls_sock *dsk, const struct kdtls_key *key,
		       const struct kdtls_header *header)
{
	struct kdtls_rx *rx = &dsk->rx;
	u64 now = ktime_get_ns();

	/* A search over 8 bits is 256 times as long: not for junk that merely claims them. */
	if (is_replaced(key) || (header->seq_len == 1 && !rx->short_seq))
		return false;
	rx->search_paid = max(rx->search_paid, now);
	return rx->search_paid < now + SEARCH_OVERDRAFT;
}

/* Tries the numbers after *@seq that have its low bits. Returns 1 if one opens the record. */
static int try_numbers(struct kdtls_sock *dsk, struct kdtls_key *key, struct kdtls_reader *reader,
		       u64 *seq, u64 last)
{
	u64 allowance = READ_ONCE(dsk->options.limits.forgeries) / SEARCH_SHARE;
	const struct kdtls_header *header = &reader->header;
	u64 span = 1ULL << 8 * header->seq_len;
	struct kdtls_rx *rx = &dsk->rx;

	while (*seq + span <= last && key->opened->trials < allowance) {
		*seq += span;
		rx->search_paid += TRIAL_COST;
		reader->budget--;
		/* Each attempt overwrites a copy of the ciphertext. */
		if (!reader->in_packet &&
		    skb_copy_bits(rx->skb, reader->offset + header->len,
				  reader->scratch + header->len, header->body_len))
			return -EBADMSG;
		if (!decrypt_1_3(key, reader, *seq)) {
			kdtls_count(dsk, DTLS_STAT_RX_RESYNCS, 1);
			return 1;
		}
		key->opened->trials++;
		if (!count_forgery(dsk, key, reader))
			return -ENOKEY;
		cond_resched();
	}
	return 0;
}

/* Returns how far beyond SEARCH_GAP to look as well: further each time, while nothing opens. */
static u64 far_distance(struct kdtls_key *key)
{
	if (key->opened->stuck_at != key->opened->replay.next) {
		key->opened->stuck_at = key->opened->replay.next;
		key->opened->searches = 0;
	}
	if (++key->opened->searches <= NEAR_SEARCHES)
		return 0;
	return (u64)((key->opened->searches - NEAR_SEARCHES) % FAR_STRETCHES) * SEARCH_GAP;
}

/*
 * After a long enough gap, the nearest number with the right low bits is too small.
 * Tries the larger ones, and returns whether one has opened the record.
 */
static noinline bool search(struct kdtls_sock *dsk, struct kdtls_key *key,
			    struct kdtls_reader *reader, u64 *seq)
{
	u64 last = key->opened->replay.next + SEARCH_GAP, nearest = *seq, distance;
	int ret;

	if (!count_forgery(dsk, key, reader) || !may_search(dsk, key, &reader->header))
		return false;
	ret = try_numbers(dsk, key, reader, seq, last);
	if (ret || reader->header.seq_len == 1)
		return ret > 0;

	distance = far_distance(key);
	*seq = nearest + distance;
	return distance && try_numbers(dsk, key, reader, seq, *seq + SEARCH_GAP) > 0;
}

static bool drop(struct kdtls_sock *dsk, const struct kdtls_reader *reader, enum dtls_stat reason)
{
	kdtls_rx_drop(dsk, reader, reason);
	return false;
}

/* First: another connection's record voids its datagram, and is no forgery (RFC 9147 4). */
inline bool kdtls_has_our_cid(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	const u8 *record = reader->scratch;

	reader->cid = NULL;
	if (!dsk->cids.len)
		return true;
	if (reader->header.cid_len)
		reader->cid = kdtls_cid_find(dsk, record + kdtls_cid_offset(record[0]));
	if (likely(reader->cid))
		return true;
	kdtls_rx_skip_datagram(&dsk->rx, reader);
	return drop(dsk, reader, DTLS_STAT_RX_UNKNOWN_CID);
}

/* Sets the reader's type and content from plaintext that has the type behind it. */
static bool read_inner(struct kdtls_sock *dsk, struct kdtls_reader *reader, const u8 *inner,
		       unsigned int inner_len)
{
	int len = kdtls_inner_parse(inner, inner_len, &reader->type);

	if (unlikely(len < 0))
		return drop(dsk, reader, DTLS_STAT_RX_INVALID);
	reader->record.data = inner;
	reader->record.len = len;
	return true;
}

/* Only now, with the tag checked, so that a forger neither moves the window nor probes it. */
static bool accept_number(struct kdtls_sock *dsk, struct kdtls_key *key,
			  struct kdtls_reader *reader, u64 seq)
{
	u64 expected = key->opened->replay.next;

	if (unlikely(!kdtls_replay_accept(&key->opened->replay, seq)))
		return drop(dsk, reader, DTLS_STAT_RX_REPLAYS);
	if (reader->cid) {
		reader->is_newest = seq + 1 == key->opened->replay.next && !is_replaced(key);
		if (reader->is_newest)
			dsk->cids.used = reader->cid;
	}
	reader->number.epoch = key->epoch;
	reader->number.seq = seq;
	if (unlikely(seq != expected))
		kdtls_loss_note_gap(dsk, reader, expected);
	WRITE_ONCE(dsk->rx.last_record, jiffies);
	return true;
}

static noinline void first_use(struct kdtls_sock *dsk, struct kdtls_key *key)
{
	struct kdtls_rx *rx = &dsk->rx;
	unsigned int i;

	/*
	 * OpenSSL changes its key without waiting for our ACK, and may never resend a
	 * KeyUpdate that was lost. A record under the next key proves that there was one.
	 */
	if (key->epoch > rx->epoch && !kdtls_rx_next_epoch(dsk)) {
		rx->message_seq++;
		rx->update_skipped = true;
	}

	if (!is_replaced(key))
		kdtls_key_get_own_aead(key);
	for (i = 0; i < ARRAY_SIZE(rx->keys); i++) {
		struct kdtls_key *old = rx->keys[i];

		if (old && old->epoch < key->epoch && !is_replaced(old))
			kdtls_rx_expire_key_later(rx, old, OLD_KEY_LIFETIME);
	}
}

static bool open_1_3(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	const struct kdtls_header *header = &reader->header;
	u8 *inner = reader->scratch + header->len;
	struct kdtls_key *key;
	u8 mask[2];
	u64 seq;

	if (unlikely((header->unified || header->cid_len) && !kdtls_has_our_cid(dsk, reader)))
		return false;
	key = header->unified ? find_key(&dsk->rx, header->epoch) : NULL;
	if (unlikely(!key))
		return drop(dsk, reader, DTLS_STAT_RX_NO_KEY);
	if (unlikely(header->body_len <= key->cipher->tag_len))
		return drop(dsk, reader, DTLS_STAT_RX_INVALID);

	kdtls_key_mask(key, inner, mask);
	seq = kdtls_seq_expand(key->opened->replay.next,
			       kdtls_header_unmask(header, reader->scratch, mask), header->seq_len);
	if (unlikely(decrypt_1_3(key, reader, seq)) && !search(dsk, key, reader, &seq))
		return false;

	if (unlikely(!key->opened->replay.next))
		first_use(dsk, key);
	if (unlikely(header->seq_len == 1))
		dsk->rx.short_seq = true;
	return accept_number(dsk, key, reader, seq) &&
	       read_inner(dsk, reader, inner, header->body_len - key->cipher->tag_len);
}

static bool open_1_2(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	struct kdtls_key *key = *key_slot(&dsk->rx, KDTLS_EPOCH_1_2);
	u64 number = kdtls_number_1_2(KDTLS_EPOCH_1_2, reader->header.seq);
	const struct kdtls_header *header = &reader->header;
	const struct kdtls_cipher *cipher = key->cipher;
	int len = header->body_len - cipher->explicit_len - cipher->tag_len;
	u8 *aad = reader->scratch + cipher->explicit_len;
	u64 nonce = number;

	if (unlikely((header->epoch || header->cid_len) && !kdtls_has_our_cid(dsk, reader)))
		return false;
	if (unlikely(header->unified || header->epoch != KDTLS_EPOCH_1_2))
		return drop(dsk, reader, DTLS_STAT_RX_NO_KEY);
	/* Some senders do not count an inner type against the limit. */
	if (unlikely(header->version != DTLS_PROTOCOL_1_2 || len < 0 ||
		     len > DTLS_MAX_RECORD + !!header->cid_len))
		return drop(dsk, reader, DTLS_STAT_RX_INVALID);

	/* The sender is free to choose its explicit nonce, and OpenSSL starts at random. */
	if (cipher->explicit_len)
		nonce = get_unaligned_be64(reader->scratch + header->len);
	if (reader->cid)
		kdtls_classic_write_cid(aad, reader->cid->key.id, header->cid_len, number, len);
	else
		kdtls_aad_1_2(aad, number, header->type, header->version, len);
	if (unlikely(kdtls_key_decrypt(key, nonce, aad, header->len, len,
				       sealed_text(reader, header->len + cipher->explicit_len)))) {
		count_forgery(dsk, key, reader);
		return false;
	}
	if (!accept_number(dsk, key, reader, header->seq))
		return false;
	if (reader->cid)
		return read_inner(dsk, reader, aad + header->len, len);

	reader->type = header->type;
	reader->record.data = aad + header->len;
	reader->record.len = len;
	return true;
}

/* Returns whether the reader's record is authentic and new, and if so fills the reader in. */
bool kdtls_open(struct kdtls_sock *dsk, struct kdtls_reader *reader)
{
	lockdep_assert_held(&dsk->rx.lock);

	return kdtls_is_1_3(dsk) ? open_1_3(dsk, reader) : open_1_2(dsk, reader);
}
