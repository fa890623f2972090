// SPDX-License-Identifier: GPL-2.0-only
/* Converting a flow from packets, and to the forms that user space sees. */
#include <linux/ip.h>
#include <linux/udp.h>

#include "base/flow.h"

struct dtls_path kdtls_flow_to_path(const struct kdtls_flow *flow)
{
	struct dtls_path path = { .scope = flow->scope, .peer_port = flow->peer_port };

	memcpy(path.local, &flow->local, sizeof(path.local));
	memcpy(path.peer, &flow->peer, sizeof(path.peer));
	return path;
}

int kdtls_sockaddr_fill(const struct sock *sk, const struct in6_addr *address, __be16 port,
			int scope, void *name)
{
	if (sk->sk_family == AF_INET) {
		*(struct sockaddr_in *)name = (struct sockaddr_in){
			.sin_family = AF_INET,
			.sin_port = port,
			.sin_addr.s_addr = kdtls_addr_v4(address),
		};
		return sizeof(struct sockaddr_in);
	}
	*(struct sockaddr_in6 *)name = (struct sockaddr_in6){
		.sin6_family = AF_INET6,
		.sin6_port = port,
		.sin6_addr = *address,
		.sin6_scope_id = ipv6_iface_scope_id(address, scope),
	};
	return sizeof(struct sockaddr_in6);
}

/* Returns the length of @name. */
int kdtls_flow_peer_sockaddr(const struct sock *sk, const struct kdtls_flow *flow, void *name)
{
	return kdtls_sockaddr_fill(sk, &flow->peer, flow->peer_port, flow->scope, name);
}
