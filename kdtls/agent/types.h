/* SPDX-License-Identifier: GPL-2.0-only */
/* A network namespace's handshake agent. */
#ifndef _KDTLS_AGENT_TYPES_H
#define _KDTLS_AGENT_TYPES_H

#include <linux/mutex.h>
#include <linux/xarray.h>

/**
 * struct kdtls_agent - per network namespace, whether or not a process has registered
 * @lock: protects all fields, and the links between requests, handles and listeners. Nests inside a
 *     socket's locks, and is never held across anything that a user can block
 * @net: the namespace
 * @portid: of the agent's netlink socket, or 0; while it is set, a module reference is held
 * @version: of the message by which it registered
 * @notified: REQUEST_READY has been sent, and the agent has not found @waiting empty since
 * @waiting: requests without a handle, oldest first
 * @taken: requests with a handle. The connections of a listener are in neither list
 * @count: requests in both lists, plus their cancelled handles that are still open
 * @uid_counts: the same count for each uid that has any
 */
struct kdtls_agent {
	struct mutex lock; /* inside a socket's locks */
	struct net *net;
	u32 portid;
	u8 version;
	bool notified;
	struct list_head waiting;
	struct list_head taken;
	unsigned int count;
	struct xarray uid_counts;
};

#endif /* _KDTLS_AGENT_TYPES_H */
