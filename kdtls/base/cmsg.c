// SPDX-License-Identifier: GPL-2.0-only
/* Control messages, to and from the application. */
#include <net/ip.h>

#include "base/cmsg.h"
#include "sock.h"

static int kdtls_cmsg_get_int(const struct cmsghdr *cmsg, int lowest, int highest, int *value)
{
	if (cmsg->cmsg_len != CMSG_LEN(sizeof(int)))
		return -EINVAL;
	*value = *(const int *)CMSG_DATA(cmsg);
	return *value < lowest || *value > highest ? -EINVAL : 0;
}

static int kdtls_cmsg_parse_dtls(const struct cmsghdr *cmsg, struct kdtls_send_options *options)
{
	int kind = 0, err;

	switch (cmsg->cmsg_type) {
	case DTLS_SEGMENT:
		if (cmsg->cmsg_len != CMSG_LEN(sizeof(u16)))
			return -EINVAL;
		options->segment = *(const u16 *)CMSG_DATA(cmsg);
		return options->segment > DTLS_MAX_RECORD ? -EINVAL : 0;
	case DTLS_HANDSHAKE:
		err = kdtls_cmsg_get_int(cmsg, DTLS_HANDSHAKE_DATAGRAM, DTLS_HANDSHAKE_TICKET,
					 &kind);
		options->handshake = true;
		options->kind = kind;
		return err;
	default:
		return -EINVAL;
	}
}

static int kdtls_cmsg_parse_ip(const struct cmsghdr *cmsg, struct kdtls_ipcm *ipcm)
{
	int value = 0, err = 0;

	switch (cmsg->cmsg_type) {
	case IP_TOS:
		if (cmsg->cmsg_len == CMSG_LEN(sizeof(u8)))
			value = *(const u8 *)CMSG_DATA(cmsg);
		else
			err = kdtls_cmsg_get_int(cmsg, 0, U8_MAX, &value);
		ipcm->tos = value;
		return err;
	case IP_TTL:
		err = kdtls_cmsg_get_int(cmsg, 1, U8_MAX, &value);
		ipcm->ttl = value;
		return err;
	default:
		return -EINVAL;
	}
}

static int kdtls_cmsg_parse_ipv6(const struct cmsghdr *cmsg, struct kdtls_ipcm *ipcm)
{
	int value, err;

	if (cmsg->cmsg_type != IPV6_TCLASS && cmsg->cmsg_type != IPV6_HOPLIMIT)
		return -EINVAL;
	err = kdtls_cmsg_get_int(cmsg, -1, U8_MAX, &value);
	/* -1 asks for the socket's own value. */
	if (err || value < 0)
		return err;
	if (cmsg->cmsg_type == IPV6_TCLASS)
		ipcm->tos = value;
	else
		ipcm->ttl = value;
	return 0;
}

static bool kdtls_cmsg_is_pktinfo(const struct cmsghdr *cmsg)
{
	return (cmsg->cmsg_level == SOL_IP && cmsg->cmsg_type == IP_PKTINFO) ||
	       (cmsg->cmsg_level == SOL_IPV6 && cmsg->cmsg_type == IPV6_PKTINFO);
}

/*
 * Ignore the interface: programs echo the pktinfo that they received, and routing picks the
 * device.
 */
static int kdtls_cmsg_parse_pktinfo(const struct cmsghdr *cmsg, struct in6_addr *source)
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
int kdtls_cmsg_parse(struct kdtls_sock *dsk, struct msghdr *msg, const struct kdtls_flow *flow,
		     struct kdtls_send_options *options)
{
	struct sockcm_cookie cookie = { .mark = options->ipcm.mark };
	bool v4 = kdtls_flow_is_v4(flow), cleartext = kdtls_is_cleartext(dsk);
	struct cmsghdr *cmsg;
	int err;

	err = sock_cmsg_send(&dsk->inet.sk, msg, &cookie);
	if (err)
		return err;
	options->ipcm.mark = cookie.mark;

	for_each_cmsghdr(cmsg, msg) {
		if (!CMSG_OK(msg, cmsg))
			return -EINVAL;
		if (cmsg->cmsg_level == SOL_DTLS)
			err = cleartext ? -EINVAL : kdtls_cmsg_parse_dtls(cmsg, options);
		else if (cleartext && kdtls_cmsg_is_pktinfo(cmsg))
			err = kdtls_cmsg_parse_pktinfo(cmsg, &options->source);
		else if (cmsg->cmsg_level == SOL_IP && v4)
			err = kdtls_cmsg_parse_ip(cmsg, &options->ipcm);
		else if (cmsg->cmsg_level == SOL_IPV6 && !v4)
			err = kdtls_cmsg_parse_ipv6(cmsg, &options->ipcm);
		if (err)
			return err;
	}
	return 0;
}

/* sock_recv_cmsgs() needs an skb, which a decrypted record no longer has, so build an empty one. */
static void kdtls_cmsg_put_socket(struct sock *sk, struct msghdr *msg,
				  const struct kdtls_rx_meta *meta)
{
	struct sk_buff *skb = alloc_skb(0, GFP_KERNEL);

	if (!skb) {
		msg->msg_flags |= MSG_CTRUNC;
		return;
	}
	skb->tstamp = meta->stamp;
	skb->mark = meta->mark;
	sock_skb_set_dropcount(sk, skb);
	sock_recv_cmsgs(msg, sk, skb);
	consume_skb(skb);
}

void kdtls_cmsg_put_int(struct msghdr *msg, int level, int type, int value)
{
	put_cmsg(msg, level, type, sizeof(value), &value);
}

static void kdtls_cmsg_put_ip(struct kdtls_sock *dsk, struct msghdr *msg,
			      const struct kdtls_flow *flow, struct kdtls_rx_meta *meta)
{
	unsigned long wanted = kdtls_inet_cmsg_flags(&dsk->inet.sk);
	struct in_pktinfo info = { .ipi_ifindex = meta->ifindex };

	if (wanted & IP_CMSG_PKTINFO) {
		info.ipi_addr.s_addr = kdtls_addr_v4(&flow->local);
		info.ipi_spec_dst = info.ipi_addr;
		put_cmsg(msg, SOL_IP, IP_PKTINFO, sizeof(info), &info);
	}
	if (wanted & IP_CMSG_TTL)
		kdtls_cmsg_put_int(msg, SOL_IP, IP_TTL, meta->ttl);
	if (wanted & IP_CMSG_TOS)
		put_cmsg(msg, SOL_IP, IP_TOS, sizeof(meta->tos), &meta->tos);
}

void kdtls_cmsg_put_all(struct kdtls_sock *dsk, struct msghdr *msg, const struct kdtls_flow *flow,
			struct kdtls_rx_meta meta)
{
	struct in6_pktinfo info = { flow->local, meta.ifindex };
	struct sock *sk = &dsk->inet.sk;

	if (sk->sk_flags & KDTLS_SOCKET_CMSG_FLAGS)
		kdtls_cmsg_put_socket(sk, msg, &meta);
	if (kdtls_inet6(dsk)->rxopt.bits.rxinfo)
		put_cmsg(msg, SOL_IPV6, IPV6_PKTINFO, sizeof(info), &info);

	if (kdtls_flow_is_v4(flow)) {
		kdtls_cmsg_put_ip(dsk, msg, flow, &meta);
		return;
	}
	if (kdtls_inet6(dsk)->rxopt.bits.rxhlim)
		kdtls_cmsg_put_int(msg, SOL_IPV6, IPV6_HOPLIMIT, meta.ttl);
	if (kdtls_inet6(dsk)->rxopt.bits.rxtclass)
		kdtls_cmsg_put_int(msg, SOL_IPV6, IPV6_TCLASS, meta.tos);
}

bool kdtls_cmsg_has_handshake(struct msghdr *msg)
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
