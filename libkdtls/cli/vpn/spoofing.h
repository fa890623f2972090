/* SPDX-License-Identifier: MIT */
/* Reports the packets that the device drops because their peer may not use their source address. */
#ifndef KDTLS_VPN_SPOOFING_H
#define KDTLS_VPN_SPOOFING_H

#include "vpn/channel.h"
#include "vpn/tunnel.h"

typedef void dropped_source_fn(struct channel *channel);

/* Call it at each tick. @notify, unless NULL, learns of each new dropped_source that is logged. */
void spoofing_check(struct tunnel *tunnel, dropped_source_fn *notify);

#endif /* KDTLS_VPN_SPOOFING_H */
