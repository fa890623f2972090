/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_BASE_OPTVAL_H
#define _KDTLS_BASE_OPTVAL_H

#include <linux/sockptr.h>

int kdtls_optval_copy_struct(void *to, unsigned int size, sockptr_t from, unsigned int len);
int kdtls_optval_copy_int(int *number, sockptr_t value, unsigned int len);

#endif /* _KDTLS_BASE_OPTVAL_H */
