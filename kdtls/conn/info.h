/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_CONN_INFO_H
#define _KDTLS_CONN_INFO_H

#include "sock.h"

void kdtls_info_get(struct kdtls_sock *dsk, struct dtls_info *info);
void kdtls_stats_get(struct kdtls_sock *dsk, u64 *stats);

#endif /* _KDTLS_CONN_INFO_H */
