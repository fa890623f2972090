/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_SOCKET_PROTO_H
#define _KDTLS_SOCKET_PROTO_H

int kdtls_protocols_register(void);
void kdtls_protocols_unregister(void);

#endif /* _KDTLS_SOCKET_PROTO_H */
