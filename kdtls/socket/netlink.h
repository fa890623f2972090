/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_SOCKET_NETLINK_H
#define _KDTLS_SOCKET_NETLINK_H

#include <net/genetlink.h>

extern struct genl_family kdtls_family;
int kdtls_netlink_register(void);
void kdtls_netlink_unregister(void);

#endif /* _KDTLS_SOCKET_NETLINK_H */
