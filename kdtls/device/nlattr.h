/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_DEVICE_NLATTR_H
#define _KDTLS_DEVICE_NLATTR_H

#include <net/genetlink.h>

#include "device/device.h"

int kdtls_device_nl_parse_list(struct genl_info *info, bool ethernet,
			       struct kdtls_allowed_list **list);
size_t kdtls_device_nl_peer_size(unsigned int entries);
int kdtls_device_nl_put_u64(struct sk_buff *skb, int type, u64 value);
int kdtls_device_nl_put_peer_attrs(struct sk_buff *skb, struct kdtls_device_peer *peer,
				   const struct net *net);

#endif /* _KDTLS_DEVICE_NLATTR_H */
