/* SPDX-License-Identifier: GPL-2.0-only */
/* The memory in which records are sealed and sent. */
#ifndef _KDTLS_SPACE_H
#define _KDTLS_SPACE_H

#include <linux/mm_types.h>

struct page *kdtls_space_take(unsigned int size, unsigned int align, unsigned int *offset);
void kdtls_spaces_destroy(void);

#endif /* _KDTLS_SPACE_H */
