/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_BASE_NETNS_H
#define _KDTLS_BASE_NETNS_H

#include <linux/kdtls.h>
#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/xarray.h>
#include <net/net_namespace.h>

#include "agent/types.h"

struct kdtls_stats {
	u64 counters[__DTLS_STAT_COUNT];
};

/**
 * struct kdtls_net - per-namespace state; every socket holds a reference to the namespace
 * @stats: the sum over all sockets, past and present
 * @sockets: every socket, for netlink; read under RCU
 * @socket_count: the number of @sockets
 * @port_lock: covers @joinable_ports and each port's UDP sockets. Nests inside a DTLS socket's
 *	mutexes and outside a UDP socket's lock
 * @joinable_ports: ports that another bind may share or take over
 * @agent: the handshake agent and its requests; agent.lock
 */
struct kdtls_net {
	struct kdtls_stats __percpu *stats;
	struct xarray sockets;
	atomic_t socket_count;
	struct mutex port_lock; /* never taken on the data path */
	struct list_head joinable_ports;
	struct kdtls_agent agent;
};

static inline void kdtls_net_stats_add(struct kdtls_net *knet, enum dtls_stat stat, s64 amount)
{
	this_cpu_add(knet->stats->counters[stat], amount);
}

extern unsigned int kdtls_net_id;
struct kdtls_net *kdtls_net(const struct net *net);
void kdtls_net_sum(const struct kdtls_net *knet, struct kdtls_stats *sum);

#endif /* _KDTLS_BASE_NETNS_H */
