// SPDX-License-Identifier: GPL-2.0-only
#include <net/sock.h>

void (*const setup)(struct sk_buff *, const struct sockcm_cookie *) = skb_setup_tx_timestamp;
