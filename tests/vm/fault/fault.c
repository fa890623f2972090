// SPDX-License-Identifier: MIT
/* Causes one fault in a guest, to prove that tests/vm/run detects it. */
#include <linux/kdtls.h>
#include <linux/module.h>
#include <linux/net.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

static char *kind = "";
module_param(kind, charp, 0);

/* Many blocks, since a stale copy of a pointer hides one from kmemleak. */
static int leak(void)
{
	for (int i = 0; i < 64; i++) {
		void *block = kmalloc(200, GFP_KERNEL);

		if (!block)
			return -ENOMEM;
		OPTIMIZER_HIDE_VAR(block);
	}
	return 0;
}

static int use_after_free(void)
{
	char *block = kzalloc(1, GFP_KERNEL);
	char *stale = block;

	if (!block)
		return -ENOMEM;
	OPTIMIZER_HIDE_VAR(stale);
	kfree(block);
	pr_info("fault: read %d\n", READ_ONCE(*stale));
	return 0;
}

/* A kernel socket keeps kdtls loaded even after every process has been killed. */
static int pin_kdtls(void)
{
	struct socket *sock;

	return sock_create_kern(&init_net, AF_INET, SOCK_DGRAM, IPPROTO_DTLS, &sock);
}

static int __init fault_init(void)
{
	if (!strcmp(kind, "panic"))
		panic("on request");
	if (!strcmp(kind, "leak"))
		return leak();
	if (!strcmp(kind, "use-after-free"))
		return use_after_free();
	if (!strcmp(kind, "pin"))
		return pin_kdtls();
	return WARN_ON(!strcmp(kind, "warning")) ? 0 : -EINVAL;
}
module_init(fault_init);

MODULE_DESCRIPTION("Causes faults, for the tests of the kdtls test guest");
MODULE_LICENSE("Dual MIT/GPL");
