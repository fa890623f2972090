/* SPDX-License-Identifier: GPL-2.0-only */
/* The IP options of one send. */
#ifndef _KDTLS_BASE_IPCM_H
#define _KDTLS_BASE_IPCM_H

#include <linux/types.h>

/**
 * struct kdtls_ipcm - what a control message may change for one send
 * @mark: SO_MARK
 * @ttl: the TTL or hop limit, or -1 for the route's
 * @tos: the TOS or traffic class
 */
struct kdtls_ipcm {
	u32 mark;
	s16 ttl;
	u16 tos;
};

#endif /* _KDTLS_BASE_IPCM_H */
