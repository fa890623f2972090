/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_UDP_CID_TABLE_H
#define _KDTLS_UDP_CID_TABLE_H

#include "sock.h"

struct kdtls_sock *kdtls_cid_owner(struct kdtls_port *port, const u8 *id, u8 len);
struct kdtls_own_cid *kdtls_cid_find(struct kdtls_sock *dsk, const u8 *id);
struct kdtls_own_cid *kdtls_cid_reserve(struct kdtls_sock *dsk, struct kdtls_port *port,
					const u8 *id, u8 len, u8 random_len);
void kdtls_cid_release(struct kdtls_own_cid *cid);
int kdtls_cid_table_init(void);
void kdtls_cid_table_destroy(void);

#endif /* _KDTLS_UDP_CID_TABLE_H */
