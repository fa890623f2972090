/* SPDX-License-Identifier: GPL-2.0-only */
/* What the module keeps for each network namespace. */
#ifndef _KDTLS_NET_H
#define _KDTLS_NET_H

#include <linux/kdtls.h>
#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/xarray.h>
#include <net/net_namespace.h>

#include "agent/agent.h"

struct kdtls_stats {
	u64 counters[__DTLS_STAT_COUNT];
};

/**
 * struct kdtls_net - lives as long as its namespace, which every socket holds
 * @stats: the sum over all sockets, past and present
 * @sockets: every socket, for netlink; read under RCU
 * @socket_count: how many that is
 * @port_lock: covers @joinable_ports and each port's tunnels. Nests inside a DTLS
 *	socket's mutexes and outside a UDP socket's lock
 * @joinable_ports: those that a bind may share or take over
 * @agent: see the struct
 */
struct kdtls_net {
	struct kdtls_stats __percpu *stats;
	struct xarray sockets;
	atomic_t socket_count;
	struct mutex port_lock; /* never taken on the data path */
	struct list_head joinable_ports;
	struct kdtls_agent agent;
};

extern struct genl_family kdtls_family;

static inline void kdtls_net_count(struct kdtls_net *knet, enum dtls_stat stat, s64 amount)
{
	this_cpu_add(knet->stats->counters[stat], amount);
}

void kdtls_net_drop(struct kdtls_net *knet, enum dtls_stat reason, unsigned int bytes);
struct kdtls_net *kdtls_net(const struct net *net);
void kdtls_net_sum(const struct kdtls_net *knet, struct kdtls_stats *sum);

int kdtls_net_register(void);
void kdtls_net_unregister(void);
int kdtls_netlink_register(void);
void kdtls_netlink_unregister(void);

#endif /* _KDTLS_NET_H */
