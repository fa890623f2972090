/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_TX_ENCRYPT_H
#define _KDTLS_TX_ENCRYPT_H

#include "crypto/key.h"
#include "sock.h"

/* The most that the kernel itself puts in a record: one byte more is fatal to OpenSSL 4.1.0. */
#define KDTLS_SAFE_RECORD (DTLS_MAX_RECORD - 1)

/* Whether records carry a DTLSInnerPlaintext, which has the content type and any padding. */
static inline bool kdtls_tx_has_inner_type(const struct kdtls_sock *dsk)
{
	return kdtls_is_1_3(dsk) || dsk->tx.cid_len;
}

unsigned int kdtls_tx_max_payload(const struct kdtls_sock *dsk, const struct kdtls_route *route);
int kdtls_tx_query_max_payload(struct kdtls_sock *dsk);
int kdtls_encrypt_record(struct kdtls_sock *dsk, u8 *record, u8 type, unsigned int len,
			 unsigned int padding);
int kdtls_encrypt_run(struct kdtls_sock *dsk, struct kdtls_tx_run *run);
int kdtls_encrypt_later(struct kdtls_sock *dsk, u8 *record, unsigned int len, unsigned int padding);
void kdtls_encrypt_deferred(struct kdtls_sock *dsk);
void kdtls_tx_set_cid(struct kdtls_sock *dsk, struct kdtls_peer_cid *cid);
void kdtls_tx_set_key(struct kdtls_sock *dsk, struct kdtls_key *key);

#endif /* _KDTLS_TX_ENCRYPT_H */
