/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_CONN_FACTS_H
#define _KDTLS_CONN_FACTS_H

#include <linux/sockptr.h>

struct kdtls_sock;

bool kdtls_is_fact_option(int name);

/* Under the socket lock. @name must be a fact's option. */
int kdtls_fact_set(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len);
const char *kdtls_fact_find(struct kdtls_sock *dsk, int name, unsigned int *len);

#endif /* _KDTLS_CONN_FACTS_H */
