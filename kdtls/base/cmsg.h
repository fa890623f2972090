/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_BASE_CMSG_H
#define _KDTLS_BASE_CMSG_H

#include <linux/net_tstamp.h>

#include "sock.h"

/**
 * struct kdtls_send_options - the options of one send, from the socket and its control messages
 * @ipcm: mark, TTL and TOS of its packets
 * @extra: what @ipcm points to, if it does
 * @segment: the record size, or 0 for a single record
 * @handshake: whether it has the DTLS_HANDSHAKE control message
 * @kind: that message's value
 * @source: the address that a control message names, or all zeros
 */
struct kdtls_send_options {
	struct kdtls_ipcm ipcm;
	struct kdtls_ipcm_extra extra;
	unsigned int segment;
	bool handshake;
	u32 kind;
	struct in6_addr source;
};

#define KDTLS_SOCKET_CMSG_FLAGS \
	(BIT(SOCK_RCVTSTAMP) | BIT(SOCK_RXQ_OVFL) | BIT(SOCK_RCVMARK) | KDTLS_RCVPRIORITY_FLAG)
#define KDTLS_REFUSED_SEND_FLAGS (MSG_OOB | MSG_PROBE)

int kdtls_cmsg_parse(struct kdtls_sock *dsk, struct msghdr *msg, const struct kdtls_flow *flow,
		     struct kdtls_send_options *options);
void kdtls_cmsg_put_int(struct msghdr *msg, int level, int type, int value);
void kdtls_cmsg_put_all(struct kdtls_sock *dsk, struct msghdr *msg, const struct kdtls_flow *flow,
			struct kdtls_rx_meta meta);
bool kdtls_cmsg_has_handshake(struct msghdr *msg);

/* Whether a send may need more than kdtls_ipcm_init() gives it. */
static inline bool kdtls_cmsg_needs_parsing(const struct sock *sk, const struct msghdr *msg)
{
	return msg->msg_controllen || (msg->msg_flags & (MSG_DONTROUTE | MSG_CONFIRM)) ||
	       READ_ONCE(sk->sk_tsflags) || sock_flag(sk, SOCK_WIFI_STATUS);
}

static inline void kdtls_send_options_copy(struct kdtls_send_options *to,
					   const struct kdtls_send_options *from)
{
	to->segment = from->segment;
	to->ipcm = from->ipcm;
	if (from->ipcm.extra) {
		to->extra = from->extra;
		to->ipcm.extra = &to->extra;
	}
}

/* Fills in the sender's address and the control messages that the application has enabled. */
static inline void kdtls_cmsg_recv(struct kdtls_sock *dsk, struct msghdr *msg,
				   const struct kdtls_flow *flow, const struct kdtls_rx_meta *meta)
{
	struct sock *sk = &dsk->inet.sk;

	if (msg->msg_name)
		msg->msg_namelen = kdtls_flow_peer_sockaddr(sk, flow, msg->msg_name);
	if (unlikely((sk->sk_flags & (KDTLS_SOCKET_CMSG_FLAGS | BIT(SOCK_TIMESTAMP))) ||
		     READ_ONCE(sk->sk_tsflags) || sock_read_timestamp(sk) == SK_DEFAULT_STAMP ||
		     kdtls_inet_cmsg_flags(sk) || kdtls_inet6(dsk)->rxopt.all))
		kdtls_cmsg_put_all(dsk, msg, flow, *meta);
}

#endif /* _KDTLS_BASE_CMSG_H */
