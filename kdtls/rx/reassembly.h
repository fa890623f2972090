/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_RX_REASSEMBLY_H
#define _KDTLS_RX_REASSEMBLY_H

#include "sock.h"

void kdtls_reassembly_abandon(struct kdtls_sock *dsk);
bool kdtls_reassembly_add(struct kdtls_sock *dsk, const struct kdtls_fragment *fragment);

#endif /* _KDTLS_RX_REASSEMBLY_H */
