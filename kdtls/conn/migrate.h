/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_CONN_MIGRATE_H
#define _KDTLS_CONN_MIGRATE_H

#include "sock.h"

int kdtls_migrate_local(struct kdtls_sock *dsk, struct kdtls_binding *binding);
int kdtls_migrate_peer(struct kdtls_sock *dsk, const void *addr, int len);
int kdtls_migrate_take_event(struct kdtls_sock *dsk, struct dtls_path *path);

#endif /* _KDTLS_CONN_MIGRATE_H */
