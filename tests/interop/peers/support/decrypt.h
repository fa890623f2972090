/* SPDX-License-Identifier: MIT */
/*
 * The wire tap's cryptography: derives keys from logged secrets and decrypts records, with
 * libcrypto.
 */
#ifndef PEERS_DECRYPT_H
#define PEERS_DECRYPT_H

#include "core/schedule.h"
#include "datagram.h"
#include "suites.h"

/* The keys of one direction in one epoch. @cipher is NULL until they are known. */
struct epoch_keys {
	const struct kdtls_cipher *cipher;
	struct kdtls_keys keys;
	u8 secret[KDTLS_MAX_SECRET_LEN];
	u64 epoch;
	u64 next_seq;
};

struct plaintext {
	u8 type;
	u64 seq;
	u8 nonce[KDTLS_NONCE_LEN];
	int len;
	u8 content[DATAGRAM_SIZE];
};

void keys_from_secret(struct epoch_keys *keys, const struct suite *suite, const u8 *secret,
		      u64 epoch);
void keys_after_update(struct epoch_keys *next, const struct epoch_keys *keys);
void keys_from_master(struct epoch_keys *keys, const struct suite *suite, const u8 *master,
		      const u8 randoms[2][KDTLS_RANDOM_LEN], enum side side);

/* Tells whether @record is authentic under @keys. */
bool decrypt_record(struct epoch_keys *keys, const struct kdtls_header *header, const u8 *record,
		    struct plaintext *plaintext);

#endif /* PEERS_DECRYPT_H */
