/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_TX_CID_H
#define _KDTLS_TX_CID_H

#include "sock.h"

struct kdtls_peer_cid *kdtls_peer_cid_new(const u8 *id, u8 len);
void kdtls_cids_switch(struct kdtls_sock *dsk, bool on_new_path);
void kdtls_cids_free_spares(struct kdtls_cid_state *cids);
int kdtls_cids_add_messages(struct kdtls_sock *dsk);

#endif /* _KDTLS_TX_CID_H */
