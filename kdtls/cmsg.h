/* SPDX-License-Identifier: GPL-2.0-only */
/* Control messages, to and from the application. */
#ifndef _KDTLS_CMSG_H
#define _KDTLS_CMSG_H

#include "sock.h"

/**
 * struct kdtls_send_options - what control messages may say of one send
 * @marks: for its packets
 * @segment: the record size, or 0 for a single record
 * @handshake: whether it has the DTLS_HANDSHAKE control message
 * @kind: that message's value
 * @source: of a cleartext datagram, or all zeros
 */
struct kdtls_send_options {
	struct kdtls_marks marks;
	unsigned int segment;
	bool handshake;
	u32 kind;
	struct in6_addr source;
};

bool kdtls_has_handshake_cmsg(struct msghdr *msg);
int kdtls_parse_cmsgs(struct kdtls_sock *dsk, struct msghdr *msg, const struct kdtls_flow *flow,
		      struct kdtls_send_options *options);
void kdtls_put_int_cmsg(struct msghdr *msg, int level, int type, int value);
void kdtls_put_cmsgs(struct kdtls_sock *dsk, struct msghdr *msg, const struct kdtls_flow *flow,
		     struct kdtls_origin origin);

#define KDTLS_SOCKET_CMSG_FLAGS (BIT(SOCK_RCVTSTAMP) | BIT(SOCK_RXQ_OVFL) | BIT(SOCK_RCVMARK))

/* Tells the application what it has asked to know of a record's packet. */
static inline void kdtls_describe(struct kdtls_sock *dsk, struct msghdr *msg,
				  const struct kdtls_flow *flow, const struct kdtls_origin *origin)
{
	struct sock *sk = &dsk->inet.sk;

	if (msg->msg_name)
		msg->msg_namelen = kdtls_name_peer(sk, flow, msg->msg_name);
	if (unlikely((sk->sk_flags & KDTLS_SOCKET_CMSG_FLAGS) || kdtls_inet_cmsg_flags(sk) ||
		     dsk->inet6.rxopt.all))
		kdtls_put_cmsgs(dsk, msg, flow, *origin);
}

#endif /* _KDTLS_CMSG_H */
