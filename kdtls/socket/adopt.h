/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_SOCKET_ADOPT_H
#define _KDTLS_SOCKET_ADOPT_H

#include "sock.h"

int kdtls_sockopt_adopt(struct kdtls_sock *dsk, sockptr_t value, unsigned int len);

#endif /* _KDTLS_SOCKET_ADOPT_H */
