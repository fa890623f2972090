/* SPDX-License-Identifier: GPL-2.0-only */
/* One direction's key for one epoch. */
#ifndef _KDTLS_KEY_H
#define _KDTLS_KEY_H

#include "core/replay.h"
#include "core/schedule.h"
#include "engine.h"

struct crypto_aead;

/**
 * struct kdtls_opened - what a receive key has met
 * @forgeries: failed decryptions
 * @trials: those of them that searched for a lost sequence number
 * @stuck_at: @replay.next at the last vain search
 * @searches: vain searches since that last changed
 * @replay: the window
 */
struct kdtls_opened {
	u64 forgeries;
	u64 trials;
	u64 stuck_at;
	unsigned int searches;
	struct kdtls_replay replay;
};

/**
 * struct kdtls_key - belongs to the sending or the receiving side, under its lock
 * @cipher: the AEAD
 * @epoch: the full number
 * @aead: its own, or NULL if it borrows an engine's
 * @keys: all that protects a record
 * @secret: wiped as soon as nothing more will be derived from it
 * @serial: spreads keys over the engines
 * @cid_len: of the ID in each of its DTLS 1.2 records, or 0
 * @opens: whether it has @opened
 * @seq: sending: the next sequence number
 * @expires: receiving: when a replaced key is dropped, in jiffies, or 0
 * @opened: one or none
 */
struct kdtls_key {
	const struct kdtls_cipher *cipher;
	u64 epoch;
	struct crypto_aead *aead;
	struct kdtls_keys keys;
	u8 secret[KDTLS_MAX_SECRET_LEN];
	u8 serial;
	u8 cid_len;
	bool opens;
	u64 seq;
	unsigned long expires;
	struct kdtls_opened opened[];
};

int kdtls_key_list_ciphers(struct dtls_ciphers *ciphers);
struct kdtls_key *kdtls_key_new(const struct kdtls_cipher *cipher, u64 epoch, const u8 *secret,
				unsigned int secret_len, bool opens);
struct kdtls_key *kdtls_key_next(struct kdtls_key *key);
int kdtls_key_make_opener(struct kdtls_key **key);
void kdtls_key_free(struct kdtls_key *key);

#endif /* _KDTLS_KEY_H */
