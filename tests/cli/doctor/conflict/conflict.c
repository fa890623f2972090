// SPDX-License-Identifier: GPL-2.0-only
#include <linux/key-type.h>
#include <linux/module.h>
#include <net/genetlink.h>
#include <net/inet_common.h>
#include <net/protocol.h>
#include <net/rtnetlink.h>
#include <net/udp.h>

static char *key, *family, *link;
module_param(key, charp, 0);
MODULE_PARM_DESC(key, "a key type to take instead");
module_param(family, charp, 0);
MODULE_PARM_DESC(family, "a generic netlink family to take instead");
module_param(link, charp, 0);
MODULE_PARM_DESC(link, "a link kind to take instead");

static struct key_type key_type;
static struct genl_family genl_family = { .module = THIS_MODULE };
static struct rtnl_link_ops link_ops;
static struct inet_protosw protosw = {
	.type = SOCK_DGRAM,
	.protocol = 254,
	.prot = &udp_prot,
	.ops = &inet_dgram_ops,
};

static int __init conflict_init(void)
{
	if (key) {
		key_type.name = key;
		return register_key_type(&key_type);
	}
	if (family) {
		strscpy(genl_family.name, family, sizeof(genl_family.name));
		return genl_register_family(&genl_family);
	}
	if (link) {
		link_ops.kind = link;
		return rtnl_link_register(&link_ops);
	}
	inet_register_protosw(&protosw);
	return 0;
}

static void __exit conflict_exit(void)
{
	if (key)
		unregister_key_type(&key_type);
	else if (family)
		genl_unregister_family(&genl_family);
	else if (link)
		rtnl_link_unregister(&link_ops);
	else
		inet_unregister_protosw(&protosw);
}

module_init(conflict_init);
module_exit(conflict_exit);

MODULE_DESCRIPTION("Takes the protocol number of kdtls, or one of its names, for a test");
MODULE_LICENSE("GPL");
