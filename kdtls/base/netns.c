// SPDX-License-Identifier: GPL-2.0-only
/* What the module keeps for each network namespace. */
#include <net/netns/generic.h>

#include "base/netns.h"

unsigned int kdtls_net_id __read_mostly;

struct kdtls_net *kdtls_net(const struct net *net)
{
	return net_generic(net, kdtls_net_id);
}

void kdtls_net_sum(const struct kdtls_net *knet, struct kdtls_stats *sum)
{
	int cpu, i;

	memset(sum, 0, sizeof(*sum));
	for_each_possible_cpu(cpu) {
		for (i = 0; i < __DTLS_STAT_COUNT; i++)
			sum->counters[i] += READ_ONCE(per_cpu_ptr(knet->stats, cpu)->counters[i]);
	}
	/* This counter also decreases, and the sum can see a decrement before its increment. */
	sum->counters[DTLS_STAT_RX_LOST] = max_t(s64, sum->counters[DTLS_STAT_RX_LOST], 0);
}
