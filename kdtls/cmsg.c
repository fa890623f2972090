// SPDX-License-Identifier: GPL-2.0-only
#include <net/ip.h>

#include "cmsg.h"

static int cmsg_int(const struct cmsghdr *cmsg, int lowest, int highest, int *value)
{
	if (cmsg->cmsg_len != CMSG_LEN(sizeof(int)))
		return -EINVAL;
	*value = *(const int *)CMSG_DATA(cmsg);
	return *value < lowest || *value > highest ? -EINVAL : 0;
}

static int parse_dtls_cmsg(const struct cmsghdr *cmsg, struct kdtls_send_options *options)
{
	int kind = 0, err;

	switch (cmsg->cmsg_type) {
	case DTLS_SEGMENT:
		if (cmsg->cmsg_len != CMSG_LEN(sizeof(u16)))
			return -EINVAL;
		options->segment = *(const u16 *)CMSG_DATA(cmsg);
		return options->segment > DTLS_MAX_RECORD ? -EINVAL : 0;
	case DTLS_HANDSHAKE:
		err = cmsg_int(cmsg, DTLS_HANDSHAKE_DATAGRAM, DTLS_HANDSHAKE_TICKET, &kind);
		options->handshake = true;
		options->kind = kind;
		return err;
	default:
		return -EINVAL;
	}
}

static int parse_ip_cmsg(const struct cmsghdr *cmsg, struct kdtls_marks *marks)
{
	int value = 0, err = 0;

	switch (cmsg->cmsg_type) {
	case IP_TOS:
		if (cmsg->cmsg_len == CMSG_LEN(sizeof(u8)))
			value = *(const u8 *)CMSG_DATA(cmsg);
		else
			err = cmsg_int(cmsg, 0, U8_MAX, &value);
		marks->tos = value;
		return err;
	case IP_TTL:
		err = cmsg_int(cmsg, 1, U8_MAX, &value);
		marks->ttl = value;
		return err;
	default:
		return -EINVAL;
	}
}

static int parse_ipv6_cmsg(const struct cmsghdr *cmsg, struct kdtls_marks *marks)
{
	int value, err;

	if (cmsg->cmsg_type != IPV6_TCLASS && cmsg->cmsg_type != IPV6_HOPLIMIT)
		return -EINVAL;
	err = cmsg_int(cmsg, -1, U8_MAX, &value);
	/* -1 asks for the socket's own value. */
	if (err || value < 0)
		return err;
	if (cmsg->cmsg_type == IPV6_TCLASS)
		marks->tos = value;
	else
		marks->ttl = value;
	return 0;
}

static bool is_source(const struct cmsghdr *cmsg)
{
	return (cmsg->cmsg_level == SOL_IP && cmsg->cmsg_type == IP_PKTINFO) ||
	       (cmsg->cmsg_level == SOL_IPV6 && cmsg->cmsg_type == IPV6_PKTINFO);
}

/* The interface is not used: programs hand back what they received, and the route knows best. */
static int parse_source(const struct cmsghdr *cmsg, struct in6_addr *source)
{
	const struct in6_pktinfo *v6 = CMSG_DATA(cmsg);
	const struct in_pktinfo *v4 = CMSG_DATA(cmsg);

	if (cmsg->cmsg_len != CMSG_LEN(cmsg->cmsg_level == SOL_IP ? sizeof(*v4) : sizeof(*v6)))
		return -EINVAL;
	if (cmsg->cmsg_level == SOL_IPV6)
		*source = v6->ipi6_addr;
	else if (v4->ipi_spec_dst.s_addr)
		ipv6_addr_set_v4mapped(v4->ipi_spec_dst.s_addr, source);
	return 0;
}

/* As in UDP, messages of other levels are ignored, and so are the other IP version's. */
int kdtls_parse_cmsgs(struct kdtls_sock *dsk, struct msghdr *msg, const struct kdtls_flow *flow,
		      struct kdtls_send_options *options)
{
	struct sockcm_cookie cookie = { .mark = options->marks.mark };
	bool v4 = kdtls_flow_is_v4(flow), cleartext = kdtls_is_cleartext(dsk);
	struct cmsghdr *cmsg;
	int err;

	err = sock_cmsg_send(&dsk->inet.sk, msg, &cookie);
	if (err)
		return err;
	options->marks.mark = cookie.mark;

	for_each_cmsghdr(cmsg, msg) {
		if (!CMSG_OK(msg, cmsg))
			return -EINVAL;
		if (cmsg->cmsg_level == SOL_DTLS)
			err = cleartext ? -EINVAL : parse_dtls_cmsg(cmsg, options);
		else if (cleartext && is_source(cmsg))
			err = parse_source(cmsg, &options->source);
		else if (cmsg->cmsg_level == SOL_IP && v4)
			err = parse_ip_cmsg(cmsg, &options->marks);
		else if (cmsg->cmsg_level == SOL_IPV6 && !v4)
			err = parse_ipv6_cmsg(cmsg, &options->marks);
		if (err)
			return err;
	}
	return 0;
}

/* The socket layer makes these from a packet, and a record no longer has one. */
static void put_socket_cmsgs(struct sock *sk, struct msghdr *msg, const struct kdtls_origin *origin)
{
	struct sk_buff *skb = alloc_skb(0, GFP_KERNEL);

	if (!skb) {
		msg->msg_flags |= MSG_CTRUNC;
		return;
	}
	skb->tstamp = origin->stamp;
	skb->mark = origin->mark;
	sock_skb_set_dropcount(sk, skb);
	sock_recv_cmsgs(msg, sk, skb);
	consume_skb(skb);
}

void kdtls_put_int_cmsg(struct msghdr *msg, int level, int type, int value)
{
	put_cmsg(msg, level, type, sizeof(value), &value);
}

static void put_ip_cmsgs(struct kdtls_sock *dsk, struct msghdr *msg, const struct kdtls_flow *flow,
			 struct kdtls_origin *origin)
{
	unsigned long wanted = kdtls_inet_cmsg_flags(&dsk->inet.sk);
	struct in_pktinfo info = { .ipi_ifindex = origin->ifindex };

	if (wanted & IP_CMSG_PKTINFO) {
		info.ipi_addr.s_addr = kdtls_v4(&flow->local);
		info.ipi_spec_dst = info.ipi_addr;
		put_cmsg(msg, SOL_IP, IP_PKTINFO, sizeof(info), &info);
	}
	if (wanted & IP_CMSG_TTL)
		kdtls_put_int_cmsg(msg, SOL_IP, IP_TTL, origin->ttl);
	if (wanted & IP_CMSG_TOS)
		put_cmsg(msg, SOL_IP, IP_TOS, sizeof(origin->tos), &origin->tos);
}

void kdtls_put_cmsgs(struct kdtls_sock *dsk, struct msghdr *msg, const struct kdtls_flow *flow,
		     struct kdtls_origin origin)
{
	struct in6_pktinfo info = { flow->local, origin.ifindex };
	struct sock *sk = &dsk->inet.sk;

	if (sk->sk_flags & KDTLS_SOCKET_CMSG_FLAGS)
		put_socket_cmsgs(sk, msg, &origin);
	if (dsk->inet6.rxopt.bits.rxinfo)
		put_cmsg(msg, SOL_IPV6, IPV6_PKTINFO, sizeof(info), &info);

	if (kdtls_flow_is_v4(flow)) {
		put_ip_cmsgs(dsk, msg, flow, &origin);
		return;
	}
	if (dsk->inet6.rxopt.bits.rxhlim)
		kdtls_put_int_cmsg(msg, SOL_IPV6, IPV6_HOPLIMIT, origin.ttl);
	if (dsk->inet6.rxopt.bits.rxtclass)
		kdtls_put_int_cmsg(msg, SOL_IPV6, IPV6_TCLASS, origin.tos);
}

bool kdtls_has_handshake_cmsg(struct msghdr *msg)
{
	struct cmsghdr *cmsg;

	for_each_cmsghdr(cmsg, msg) {
		if (!CMSG_OK(msg, cmsg))
			break;
		if (cmsg->cmsg_level == SOL_DTLS && cmsg->cmsg_type == DTLS_HANDSHAKE)
			return true;
	}
	return false;
}
