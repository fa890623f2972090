// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

#include "device/hooks.h"
#include "memory.h"
#include "scratch.h"
#include "sock.h"
#include "space.h"
#include "watch.h"

struct workqueue_struct *kdtls_workqueue __read_mostly;

static int __init kdtls_init(void)
{
	int err;

	/* Unbound, so that opening a backlog does not compete with the CPU that receives it. */
	kdtls_workqueue = alloc_workqueue("kdtls", WQ_UNBOUND, 0);
	if (!kdtls_workqueue)
		return -ENOMEM;
	kdtls_pool_init();
	err = kdtls_flow_tables_init();
	if (err)
		goto destroy_workqueue;
	err = kdtls_cid_table_init();
	if (err)
		goto destroy_tables;
	kdtls_watches_init();
	err = kdtls_net_register();
	if (err)
		goto destroy_cid_table;
	err = kdtls_agents_init();
	if (err)
		goto unregister_net;
	err = kdtls_netlink_register();
	if (err)
		goto exit_agents;
	err = kdtls_device_register();
	if (err)
		goto unregister_netlink;
	err = kdtls_protocols_register();
	if (err)
		goto unregister_device;
	return 0;

unregister_device:
	kdtls_device_unregister();
unregister_netlink:
	kdtls_netlink_unregister();
exit_agents:
	kdtls_agents_exit();
unregister_net:
	kdtls_net_unregister();
destroy_cid_table:
	kdtls_cid_table_destroy();
destroy_tables:
	kdtls_flow_tables_destroy();
destroy_workqueue:
	destroy_workqueue(kdtls_workqueue);
	/* Another module has one of our names. modprobe would take -EEXIST for success. */
	return err == -EEXIST ? -EBUSY : err;
}

static void __exit kdtls_exit(void)
{
	/* This waits for a grace period, and so for the tunnels' last callbacks. */
	kdtls_protocols_unregister();
	kdtls_device_unregister();
	kdtls_netlink_unregister();
	kdtls_agents_exit();
	kdtls_net_unregister();
	kdtls_watches_destroy();
	kdtls_cid_table_destroy();
	kdtls_flow_tables_destroy();
	kdtls_pool_destroy();
	destroy_workqueue(kdtls_workqueue);
	kdtls_scratch_free_all();
	kdtls_spaces_destroy();
	kdtls_engines_destroy();
}

module_init(kdtls_init);
module_exit(kdtls_exit);

MODULE_DESCRIPTION("DTLS sockets");
MODULE_LICENSE("GPL");
MODULE_VERSION(KDTLS_VERSION);
/* An alias is built from its arguments' spelling, so SOCK_DGRAM has to be a 2. */
MODULE_ALIAS_NET_PF_PROTO_TYPE(PF_INET, IPPROTO_DTLS, 2);
MODULE_ALIAS_NET_PF_PROTO_TYPE(PF_INET6, IPPROTO_DTLS, 2);
