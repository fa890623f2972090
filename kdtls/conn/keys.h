/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_CONN_KEYS_H
#define _KDTLS_CONN_KEYS_H

#include "sock.h"

void kdtls_conn_set_limits(struct kdtls_sock *dsk, struct dtls_key_limits limits);
struct kdtls_key *kdtls_conn_make_tx_key(struct kdtls_sock *dsk, const struct dtls_key *desc);
void kdtls_conn_use_tx_key(struct kdtls_sock *dsk, const struct dtls_key *desc,
			   struct kdtls_key *key, u64 blocks);
int kdtls_conn_install_tx_key(struct kdtls_sock *dsk, const struct dtls_key *desc);
int kdtls_conn_install_rx_key(struct kdtls_sock *dsk, const struct dtls_key *desc);
void kdtls_conn_supersede(struct kdtls_sock *dsk);
int kdtls_conn_validate_peer(struct kdtls_sock *dsk);
int kdtls_conn_check_keyed(struct kdtls_sock *dsk);
int kdtls_conn_establish(struct kdtls_sock *dsk);

#endif /* _KDTLS_CONN_KEYS_H */
