/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_CONN_ADOPT_H
#define _KDTLS_CONN_ADOPT_H

#include "sock.h"

int kdtls_adopt_begin(struct kdtls_sock *dsk, struct sock *old, const struct dtls_adopt *desc);
int kdtls_adopt_data(struct kdtls_sock *dsk, const struct dtls_adopt *desc);
int kdtls_adopt_finish(struct kdtls_sock *dsk, const struct dtls_adopt *desc);

#endif /* _KDTLS_CONN_ADOPT_H */
