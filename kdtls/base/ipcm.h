/* SPDX-License-Identifier: GPL-2.0-only */
/* The IP options of one send. */
#ifndef _KDTLS_BASE_IPCM_H
#define _KDTLS_BASE_IPCM_H

#include <net/sock.h>

/**
 * struct kdtls_ipcm_extra - options that few sends have
 * @cookie: the send time, and the timestamps that are still to be requested
 * @priority: of its packets
 * @oif: the device that it must leave by, or 0
 * @on_link: MSG_DONTROUTE
 * @confirm: MSG_CONFIRM
 */
struct kdtls_ipcm_extra {
	struct sockcm_cookie cookie;
	u32 priority;
	int oif;
	bool on_link;
	bool confirm;
};

/**
 * struct kdtls_ipcm - what a control message may change for one send; has no hidden padding
 * @mark: SO_MARK
 * @ttl: the TTL or hop limit, or -1 for the route's
 * @tos: the TOS or traffic class
 * @tos_sets_priority: as IP_TOS does in a control message
 * @extra: NULL, or on the sender's stack, so that its packets must leave before it returns
 */
struct kdtls_ipcm {
	u32 mark;
	s16 ttl;
	u8 tos;
	bool tos_sets_priority;
	struct kdtls_ipcm_extra *extra;
};

#endif /* _KDTLS_BASE_IPCM_H */
