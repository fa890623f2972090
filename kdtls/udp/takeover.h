/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_UDP_TAKEOVER_H
#define _KDTLS_UDP_TAKEOVER_H

#include "sock.h"

int kdtls_takeover_check(const struct kdtls_sock *dsk, const struct sock *old);
int kdtls_takeover_prepare(struct kdtls_sock *dsk, struct sock *old);
int kdtls_takeover_commit(struct kdtls_sock *dsk, struct sock *old);
void kdtls_takeover_resume(struct kdtls_sock *dsk);

#endif /* _KDTLS_UDP_TAKEOVER_H */
