/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_KEYS_H
#define _KDTLS_RX_KEYS_H

#include "crypto/key.h"
#include "sock.h"

/* Resynchronisation may spend this fraction of a key's limit on forgeries. */
#define KDTLS_RESYNC_SHARE 16

static inline struct kdtls_key **kdtls_rx_key_slot(struct kdtls_rx *rx, u64 epoch)
{
	return &rx->keys[epoch & KDTLS_UNIFIED_EPOCH_MASK];
}

/* A KeyUpdate alone does not retire a key: the peer keeps using it until it has our ACK. */
static inline bool kdtls_rx_key_is_retired(const struct kdtls_key *key)
{
	return key->expires;
}

/* Whether the two epoch bits of epoch 2 still mean that epoch, and not epoch 6. */
static inline bool kdtls_rx_handshake_epoch_is_valid(const struct kdtls_rx *rx)
{
	return rx->epoch + 1 < KDTLS_EPOCH_HANDSHAKE + ARRAY_SIZE(rx->keys);
}

static inline bool kdtls_rx_expiry_is_due(const struct kdtls_rx *rx)
{
	return unlikely(rx->next_expiry) && time_after(jiffies, rx->next_expiry);
}

void kdtls_rx_free_keys(struct kdtls_rx *rx);
void kdtls_rx_schedule_expiry(struct kdtls_rx *rx, unsigned long expires);
void kdtls_rx_retire_key(struct kdtls_rx *rx, struct kdtls_key *key, unsigned long lifetime);
void kdtls_rx_expire_keys(struct kdtls_rx *rx);
int kdtls_rx_next_epoch(struct kdtls_sock *dsk);
struct kdtls_key *kdtls_rx_find_other_key(struct kdtls_rx *rx, unsigned int epoch_bits);
void kdtls_rx_key_first_use(struct kdtls_sock *dsk, struct kdtls_key *key);
bool kdtls_rx_count_forgery(struct kdtls_sock *dsk, struct kdtls_key *key, unsigned int bytes);

/* Returns the newest key if a record with @epoch_bits is of its epoch, or else NULL. */
static inline struct kdtls_key *kdtls_rx_newest_key(struct kdtls_rx *rx, unsigned int epoch_bits)
{
	struct kdtls_key **slot = kdtls_rx_key_slot(rx, epoch_bits);

	return likely(slot == kdtls_rx_key_slot(rx, rx->epoch)) ? *slot : NULL;
}

#endif /* _KDTLS_RX_KEYS_H */
