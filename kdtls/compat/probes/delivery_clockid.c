// SPDX-License-Identifier: GPL-2.0-only
#include <linux/skbuff.h>

void (*const set)(struct sk_buff *, ktime_t, clockid_t) = skb_set_delivery_type_by_clockid;
