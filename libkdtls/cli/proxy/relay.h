/* SPDX-License-Identifier: MIT */
/* Carries a flow's datagrams, in batches. Any of these may close the flow. */
#ifndef KDTLS_PROXY_RELAY_H
#define KDTLS_PROXY_RELAY_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

#include "proxy/flow.h"
#include "proxy/proxy.h"

/* Starts to watch the connection of an established flow, and sends what has waited for it. */
void relay_start(struct proxy *proxy, struct flow *flow);
/* Sends each of the datagrams as a record, or keeps it for later, or counts it as dropped. */
void relay_datagrams(struct proxy *proxy, struct flow *flow, struct iovec *datagrams,
		     unsigned int count);
/* Counts and returns true if no record can hold a datagram of @len bytes from @peer. */
bool relay_refuses(struct proxy *proxy, size_t len, const char *peer);

#endif /* KDTLS_PROXY_RELAY_H */
