/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_CONN_INIT_H
#define _KDTLS_CONN_INIT_H

int kdtls_sk_init(struct sock *sk);

#endif /* _KDTLS_CONN_INIT_H */
