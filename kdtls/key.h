/* SPDX-License-Identifier: GPL-2.0-only */
/* One direction's key for one epoch, on the kernel's crypto API. */
#ifndef _KDTLS_KEY_H
#define _KDTLS_KEY_H

#include <crypto/aead.h>
#include <linux/scatterlist.h>

#include "core/record.h"
#include "core/replay.h"
#include "core/schedule.h"
#include "mask.h"

/**
 * struct kdtls_key - belongs to the sending or the receiving side, under its lock
 * @cipher: the AEAD
 * @epoch: the full number
 * @request: reused for every record; NULL until kdtls_key_prepare()
 * @mask: for the record numbers of DTLS 1.3
 * @iv: the static part of the nonce
 * @nonce: of the record in @request, in the form that the driver wants
 * @has_aad_prefix: whether it has a DTLS 1.2 connection ID
 * @aad_prefix: the part of its AAD for which there is then no room before it
 * @wait: for a driver that finishes @request later
 * @secret: wiped as soon as nothing more will be derived from it
 * @seq: sending: the next sequence number
 * @forgeries: receiving: failed decryptions
 * @trials: receiving: those of them that searched for a lost sequence number
 * @stuck_at: receiving: @replay.next at the last vain search
 * @searches: receiving: vain searches since that last changed
 * @expires: receiving: when a replaced key is dropped, in jiffies, or 0
 * @replay: receiving: the window
 */
struct kdtls_key {
	const struct kdtls_cipher *cipher;
	u64 epoch;
	struct aead_request *request;
	struct kdtls_mask mask;
	u8 iv[KDTLS_NONCE_LEN];
	u8 nonce[16];
	bool has_aad_prefix;
	u8 aad_prefix[KDTLS_AAD_PREFIX_LEN];
	struct crypto_wait wait;
	u8 secret[KDTLS_MAX_SECRET_LEN];
	u64 seq;
	u64 forgeries;
	u64 trials;
	u64 stuck_at;
	unsigned int searches;
	unsigned long expires;
	struct kdtls_replay replay;
};

struct kdtls_key *kdtls_key_new(const struct kdtls_cipher *cipher, u64 epoch, const u8 *secret,
				unsigned int secret_len);
int kdtls_key_prepare(struct kdtls_key *key);
struct kdtls_key *kdtls_key_next(struct kdtls_key *key);
void kdtls_key_free(struct kdtls_key *key);
const char *kdtls_key_driver(const struct kdtls_key *key);
void kdtls_key_set_cid_len(struct kdtls_key *key, u8 cid_len);

/* In place: @aad_len bytes at @aad, then @len bytes of text, then the tag. */
int kdtls_key_encrypt(struct kdtls_key *key, u64 number, u8 *aad, unsigned int aad_len,
		      unsigned int len);
int kdtls_key_decrypt(struct kdtls_key *key, u64 number, u8 *aad, unsigned int aad_len,
		      unsigned int len);

#endif /* _KDTLS_KEY_H */
