/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_TX_PATH_H
#define _KDTLS_TX_PATH_H

#include "sock.h"

void kdtls_path_end_check(struct kdtls_sock *dsk);
void kdtls_path_announce(struct kdtls_sock *dsk);
void kdtls_path_update(struct kdtls_sock *dsk);
void kdtls_paths_purge(struct kdtls_sock *dsk);

#endif /* _KDTLS_TX_PATH_H */
