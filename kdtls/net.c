// SPDX-License-Identifier: GPL-2.0-only
#include <net/netns/generic.h>

#include "net.h"

static unsigned int net_id __read_mostly;

struct kdtls_net *kdtls_net(const struct net *net)
{
	return net_generic(net, net_id);
}

void kdtls_net_sum(const struct kdtls_net *knet, struct kdtls_stats *sum)
{
	int cpu, i;

	memset(sum, 0, sizeof(*sum));
	for_each_possible_cpu(cpu) {
		for (i = 0; i < __DTLS_STAT_COUNT; i++)
			sum->counters[i] += READ_ONCE(per_cpu_ptr(knet->stats, cpu)->counters[i]);
	}
	/* This one also falls, and the sum may have seen a fall without the rise on another CPU. */
	sum->counters[DTLS_STAT_RX_LOST] = max_t(s64, sum->counters[DTLS_STAT_RX_LOST], 0);
}

static int __net_init kdtls_net_init(struct net *net)
{
	struct kdtls_net *knet = kdtls_net(net);

	xa_init_flags(&knet->sockets, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	mutex_init(&knet->port_lock);
	INIT_LIST_HEAD(&knet->joinable_ports);
	kdtls_agent_init(&knet->agent, net);
	knet->stats = alloc_percpu(struct kdtls_stats);
	return knet->stats ? 0 : -ENOMEM;
}

static void __net_exit kdtls_net_exit(struct net *net)
{
	struct kdtls_net *knet = kdtls_net(net);

	WARN_ON_ONCE(!xa_empty(&knet->sockets) || !list_empty(&knet->joinable_ports));
	xa_destroy(&knet->sockets);
	free_percpu(knet->stats);
}

static struct pernet_operations net_ops = {
	.init = kdtls_net_init,
	.exit = kdtls_net_exit,
	.id = &net_id,
	.size = sizeof(struct kdtls_net),
};

int __init kdtls_net_register(void)
{
	return register_pernet_subsys(&net_ops);
}

void kdtls_net_unregister(void)
{
	unregister_pernet_subsys(&net_ops);
}
