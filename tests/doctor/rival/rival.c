// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>
#include <net/inet_common.h>
#include <net/protocol.h>
#include <net/udp.h>

static struct inet_protosw protosw = {
	.type = SOCK_DGRAM,
	.protocol = 254,
	.prot = &udp_prot,
	.ops = &inet_dgram_ops,
};

static int __init rival_init(void)
{
	inet_register_protosw(&protosw);
	return 0;
}

static void __exit rival_exit(void)
{
	inet_unregister_protosw(&protosw);
}

module_init(rival_init);
module_exit(rival_exit);

MODULE_DESCRIPTION("Takes the protocol number of kdtls, for a test");
MODULE_LICENSE("GPL");
