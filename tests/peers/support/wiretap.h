/* SPDX-License-Identifier: MIT */
/*
 * Reads a connection with the help of its key log. Every record of an audited
 * side must open, and must have a key and nonce that no other record had.
 */
#ifndef PEERS_WIRETAP_H
#define PEERS_WIRETAP_H

#include "unseal.h"

#define WIRETAP_EPOCHS (KDTLS_UNIFIED_EPOCH_MASK + 1)

/**
 * struct wiretap - all zeros but @keylog and @audited to begin with
 * @keylog: the file's name
 * @audited: by side
 * @cid_lens: of the connection ID that each side must put in its sealed records
 * @nonces: a tree of the keys and nonces that the audited sides have used
 * @nonce_count: how many
 * @connection: what is known of the present connection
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
