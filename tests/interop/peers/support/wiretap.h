/* SPDX-License-Identifier: MIT */
/*
 * Decrypts a connection with the help of its key log. Every record of an audited side must
 * decrypt, and no two may use the same key and nonce.
 */
#ifndef PEERS_WIRETAP_H
#define PEERS_WIRETAP_H

#include "decrypt.h"

#define WIRETAP_EPOCHS (KDTLS_UNIFIED_EPOCH_MASK + 1)

/**
 * struct wiretap - the state of the tap; set @keylog and @audited, and zero the rest
 * @keylog: the path of the key log
 * @audited: for each side, whether its records are checked
 * @cid_lens: the length of the connection ID that each side must put in its encrypted
 *	records
 * @nonces: a tree of the keys and nonces that the audited sides have used
 * @nonce_count: the number of entries in @nonces
 * @connection: what is known of the current connection
 */
struct wiretap {
	const char *keylog;
	bool audited[2];
	u8 cid_lens[2];
	void *nonces;
	long nonce_count;
	struct tapped_connection {
		const struct suite *suite;
		u8 randoms[2][KDTLS_RANDOM_LEN];
		bool fragmented_hello;
		struct tapped_side {
			struct epoch_keys handshake;
			/* The latest epochs, by their low bits */
			struct epoch_keys traffic[WIRETAP_EPOCHS];
			u64 epoch;
			u64 data_epoch;
			u64 data_cid;
			int challenges;
		} sides[2];
	} connection;
};

/* Fills in the records of @datagram. Returns NULL, or what an audited side did wrong. */
const char *wiretap_read(struct wiretap *tap, struct datagram *datagram);
/* Expects a new connection and empties the key log, but remembers the nonces. */
void wiretap_restart(struct wiretap *tap);
void wiretap_end(struct wiretap *tap);

#endif /* PEERS_WIRETAP_H */
