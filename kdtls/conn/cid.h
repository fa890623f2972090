/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_CONN_CID_H
#define _KDTLS_CONN_CID_H

#include "sock.h"

void kdtls_cids_init(struct kdtls_sock *dsk);
int kdtls_cids_set_rx(struct kdtls_sock *dsk, const struct dtls_cid *desc);
int kdtls_cids_set_tx(struct kdtls_sock *dsk, const struct dtls_cid *desc);
void kdtls_cids_get_rx(struct kdtls_sock *dsk, struct dtls_cid *desc);
void kdtls_cids_get_tx(struct kdtls_sock *dsk, struct dtls_cid *desc);
void kdtls_cids_drop_unnegotiated(struct kdtls_sock *dsk);
int kdtls_cids_change_port(struct kdtls_sock *dsk, struct kdtls_port *port);
void kdtls_cids_purge(struct kdtls_sock *dsk);
int kdtls_cids_issue(struct kdtls_sock *dsk, const struct dtls_cid *desc);
int kdtls_cids_request(struct kdtls_sock *dsk, int count);

#endif /* _KDTLS_CONN_CID_H */
