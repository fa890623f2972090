/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_BASE_CMSG_H
#define _KDTLS_BASE_CMSG_H

#include "sock.h"

/**
 * struct kdtls_send_options - the options of one send, from the socket and its control messages
 * @ipcm: mark, TTL and TOS of its packets
 * @segment: the record size, or 0 for a single record
 * @handshake: whether it has the DTLS_HANDSHAKE control message
 * @kind: that message's value
 * @source: of a cleartext datagram, or all zeros
 */
struct kdtls_send_options {
	struct kdtls_ipcm ipcm;
	unsigned int segment;
	bool handshake;
	u32 kind;
	struct in6_addr source;
};

#define KDTLS_SOCKET_CMSG_FLAGS (BIT(SOCK_RCVTSTAMP) | BIT(SOCK_RXQ_OVFL) | BIT(SOCK_RCVMARK))

int kdtls_cmsg_parse(struct kdtls_sock *dsk, struct msghdr *msg, const struct kdtls_flow *flow,
		     struct kdtls_send_options *options);
void kdtls_cmsg_put_int(struct msghdr *msg, int level, int type, int value);
void kdtls_cmsg_put_all(struct kdtls_sock *dsk, struct msghdr *msg, const struct kdtls_flow *flow,
			struct kdtls_rx_meta meta);
bool kdtls_cmsg_has_handshake(struct msghdr *msg);

/* Fills in the sender's address and the control messages that the application has enabled. */
static inline void kdtls_cmsg_recv(struct kdtls_sock *dsk, struct msghdr *msg,
				   const struct kdtls_flow *flow, const struct kdtls_rx_meta *meta)
{
	struct sock *sk = &dsk->inet.sk;

	if (msg->msg_name)
		msg->msg_namelen = kdtls_flow_peer_sockaddr(sk, flow, msg->msg_name);
	if (unlikely((sk->sk_flags & KDTLS_SOCKET_CMSG_FLAGS) || kdtls_inet_cmsg_flags(sk) ||
		     kdtls_inet6(dsk)->rxopt.all))
		kdtls_cmsg_put_all(dsk, msg, flow, *meta);
}

#endif /* _KDTLS_BASE_CMSG_H */
