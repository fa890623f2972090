/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_CONN_OPTIONS_H
#define _KDTLS_CONN_OPTIONS_H

#include "sock.h"

int kdtls_option_set(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len);
int kdtls_option_get_max_payload(struct kdtls_sock *dsk);
int kdtls_option_get(struct kdtls_sock *dsk, int name, sockptr_t value, int *len);

#endif /* _KDTLS_CONN_OPTIONS_H */
