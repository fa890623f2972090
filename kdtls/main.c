// SPDX-License-Identifier: GPL-2.0-only
/* Loading and unloading, and the set-up of each network namespace. */
#include <linux/module.h>

#include "agent/agent.h"
#include "base/scratch.h"
#include "base/state.h"
#include "crypto/backend.h"
#include "device/device.h"
#include "rx/idle_timer.h"
#include "rx/verdict.h"
#include "socket/netlink.h"
#include "socket/proto.h"
#include "tx/page_ring.h"
#include "udp/cid_table.h"
#include "udp/flow_table.h"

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
	.id = &kdtls_net_id,
	.size = sizeof(struct kdtls_net),
};

static int __init kdtls_init(void)
{
	int err;

	/* Unbound, so that decrypting a backlog does not compete with the CPU that receives it. */
	kdtls_workqueue = alloc_workqueue("kdtls", WQ_UNBOUND, 0);
	if (!kdtls_workqueue) {
		pr_err("cannot create the workqueue\n");
		return -ENOMEM;
	}
	kdtls_pool_init();
	err = kdtls_backends_init();
	if (err) {
		pr_err("cannot set up the ciphers: %pe\n", ERR_PTR(err));
		goto destroy_workqueue;
	}
	err = kdtls_flow_tables_init();
	if (err) {
		pr_err("cannot create the flow tables: %pe\n", ERR_PTR(err));
		goto destroy_backends;
	}
	err = kdtls_cid_table_init();
	if (err) {
		pr_err("cannot create the connection ID table: %pe\n", ERR_PTR(err));
		goto destroy_tables;
	}
	kdtls_idle_timers_init();
	err = register_pernet_subsys(&net_ops);
	if (err) {
		pr_err("cannot set up the network namespaces: %pe\n", ERR_PTR(err));
		goto destroy_cid_table;
	}
	err = kdtls_agents_init(&kdtls_family);
	if (err)
		goto unregister_net;
	err = kdtls_netlink_register();
	if (err) {
		pr_err("cannot register the netlink family kdtls: %pe\n", ERR_PTR(err));
		goto exit_agents;
	}
	err = kdtls_device_register();
	if (err)
		goto unregister_netlink;
	err = kdtls_protocols_register();
	if (err) {
		pr_err("cannot register the socket protocol: %pe\n", ERR_PTR(err));
		goto unregister_device;
	}
	return 0;

unregister_device:
	kdtls_device_unregister();
unregister_netlink:
	kdtls_netlink_unregister();
exit_agents:
	kdtls_agents_exit();
unregister_net:
	unregister_pernet_subsys(&net_ops);
destroy_cid_table:
	kdtls_cid_table_destroy();
destroy_tables:
	kdtls_flow_tables_destroy();
destroy_backends:
	kdtls_backends_destroy();
destroy_workqueue:
	destroy_workqueue(kdtls_workqueue);
	/* Another module has one of our names. modprobe would report -EEXIST as success. */
	return err == -EEXIST ? -EBUSY : err;
}

static void __exit kdtls_exit(void)
{
	/* This waits for an RCU grace period, and so for the last callbacks of the UDP sockets. */
	kdtls_protocols_unregister();
	kdtls_verdict_exit();
	kdtls_device_unregister();
	kdtls_netlink_unregister();
	kdtls_agents_exit();
	unregister_pernet_subsys(&net_ops);
	kdtls_idle_timers_destroy();
	kdtls_cid_table_destroy();
	kdtls_flow_tables_destroy();
	kdtls_pool_destroy();
	destroy_workqueue(kdtls_workqueue);
	kdtls_scratch_free_all();
	kdtls_page_rings_destroy();
	kdtls_backends_destroy();
}

module_init(kdtls_init);
module_exit(kdtls_exit);

MODULE_DESCRIPTION("DTLS sockets");
MODULE_LICENSE("GPL");
MODULE_VERSION(KDTLS_VERSION);
/* An alias is built from its arguments' spelling, so SOCK_DGRAM has to be a 2. */
MODULE_ALIAS_NET_PF_PROTO_TYPE(PF_INET, IPPROTO_DTLS, 2);
MODULE_ALIAS_NET_PF_PROTO_TYPE(PF_INET6, IPPROTO_DTLS, 2);
