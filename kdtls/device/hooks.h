/* SPDX-License-Identifier: GPL-2.0-only */
/* What the rest of the module calls. A hook does nothing for a socket that is not attached. */
#ifndef _KDTLS_DEVICE_HOOKS_H
#define _KDTLS_DEVICE_HOOKS_H

#include "sock.h"

static inline bool kdtls_is_attached(const struct kdtls_sock *dsk)
{
	return rcu_access_pointer(dsk->peer);
}

/* receive.c */
bool kdtls_device_take(struct kdtls_sock *dsk, const struct kdtls_record *record);
void kdtls_device_deliver(struct kdtls_sock *dsk);

/* peer.c */
void kdtls_device_detach(struct kdtls_sock *dsk);
void kdtls_device_detach_if_ended(struct kdtls_sock *dsk);

/* mtu.c */
void kdtls_device_path_changed(struct kdtls_sock *dsk);

/* link.c */
int kdtls_device_register(void);
void kdtls_device_unregister(void);

#endif /* _KDTLS_DEVICE_HOOKS_H */
