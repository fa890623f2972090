/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_CID_H
#define _KDTLS_RX_CID_H

#include "sock.h"

int kdtls_cids_add_own(struct kdtls_sock *dsk, const u8 *id, u8 random_len,
		       enum kdtls_cid_status status, unsigned int most);
bool kdtls_cids_receive_new(struct kdtls_sock *dsk, const u8 *body, unsigned int len);
bool kdtls_cids_receive_request(struct kdtls_sock *dsk, const u8 *body, unsigned int len);

#endif /* _KDTLS_RX_CID_H */
