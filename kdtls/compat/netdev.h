/* SPDX-License-Identifier: GPL-2.0-only */
/* Wrappers for the network device interfaces that differ between kernels. */
#ifndef _KDTLS_COMPAT_NETDEV_H
#define _KDTLS_COMPAT_NETDEV_H

#include <linux/netdevice.h>
#include <net/rtnetlink.h>

#include "probed.h"

static inline void kdtls_netdev_set_lltx(struct net_device *dev)
{
#ifdef KDTLS_HAVE_NETDEV_LLTX
	dev->lltx = true;
#else
	dev->features |= NETIF_F_LLTX;
#endif
}

/* Defines fn_op(), the newlink operation that calls fn(dev, tb, data, extack). */
#ifdef KDTLS_HAVE_NEWLINK_PARAMS
#define KDTLS_DEFINE_NEWLINK_OP(fn)                                                    \
	static int fn##_op(struct net_device *dev, struct rtnl_newlink_params *params, \
			   struct netlink_ext_ack *extack)                             \
	{                                                                              \
		return fn(dev, params->tb, params->data, extack);                      \
	}
#else
#define KDTLS_DEFINE_NEWLINK_OP(fn)                                                      \
	static int fn##_op(struct net *net, struct net_device *dev, struct nlattr *tb[], \
			   struct nlattr *data[], struct netlink_ext_ack *extack)        \
	{                                                                                \
		return fn(dev, tb, data, extack);                                        \
	}
#endif

#endif /* _KDTLS_COMPAT_NETDEV_H */
