/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_AGENT_OPTIONS_H
#define _KDTLS_AGENT_OPTIONS_H

#include "sock.h"

int kdtls_sockopt_get(struct kdtls_sock *dsk, int name, sockptr_t value, int *len);
int kdtls_sockopt_get_user(struct kdtls_sock *dsk, int name, char __user *value,
			   int __user *len_out);

#endif /* _KDTLS_AGENT_OPTIONS_H */
