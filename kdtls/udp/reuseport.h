/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_UDP_REUSEPORT_H
#define _KDTLS_UDP_REUSEPORT_H

#include "sock.h"

void kdtls_reuseport_join(struct kdtls_sock *dsk, enum kdtls_reuseport_group group);
void kdtls_reuseport_leave(struct kdtls_sock *dsk);
struct kdtls_sock *kdtls_reuseport_select(const struct kdtls_flow *flow,
					  enum kdtls_reuseport_group group);

#endif /* _KDTLS_UDP_REUSEPORT_H */
