// SPDX-License-Identifier: GPL-2.0-only
/* Control messages, to and from the application. */
#include <net/ip.h>
#include <net/route.h>

#include "base/cmsg.h"
#include "sock.h"

static int kdtls_cmsg_get_int(const struct cmsghdr *cmsg, int lowest, int highest, int *value)
{
	if (cmsg->cmsg_len != CMSG_LEN(sizeof(int)))
		return -EINVAL;
	*value = *(const int *)CMSG_DATA(cmsg);
	return *value < lowest || *value > highest ? -EINVAL : 0;
}

static int kdtls_cmsg_parse_segment(const struct cmsghdr *cmsg, struct kdtls_send_options *options)
{
	if (cmsg->cmsg_len != CMSG_LEN(sizeof(u16)))
		return -EINVAL;
	options->segment = *(const u16 *)CMSG_DATA(cmsg);
	return options->segment > DTLS_MAX_RECORD ? -EINVAL : 0;
}

static int kdtls_cmsg_parse_dtls(const struct cmsghdr *cmsg, struct kdtls_send_options *options)
{
	int kind = 0, err;

	switch (cmsg->cmsg_type) {
	case DTLS_SEGMENT:
		return kdtls_cmsg_parse_segment(cmsg, options);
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
		ipcm->tos_sets_priority = true;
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

static bool kdtls_cmsg_is_pktinfo(const struct sock *sk, const struct cmsghdr *cmsg, bool v4)
{
	if (cmsg->cmsg_level == SOL_IP)
		return cmsg->cmsg_type == IP_PKTINFO && v4;
	return cmsg->cmsg_level == SOL_IPV6 && cmsg->cmsg_type == IPV6_PKTINFO &&
	       sk->sk_family == AF_INET6;
}

static int kdtls_cmsg_parse_pktinfo(const struct cmsghdr *cmsg, struct kdtls_send_options *options)
{
	const struct in6_pktinfo *v6 = CMSG_DATA(cmsg);
	const struct in_pktinfo *v4 = CMSG_DATA(cmsg);
	bool is_v4 = cmsg->cmsg_level == SOL_IP;

	if (cmsg->cmsg_len != CMSG_LEN(is_v4 ? sizeof(*v4) : sizeof(*v6)))
		return -EINVAL;
	if (is_v4)
		ipv6_addr_set_v4mapped(v4->ipi_spec_dst.s_addr, &options->source);
	else
		options->source = v6->ipi6_addr;
	if (ipv6_addr_v4mapped(&options->source) && !kdtls_addr_v4(&options->source))
		options->source = in6addr_any;
	options->extra.oif = is_v4 ? v4->ipi_ifindex : v6->ipi6_ifindex;
	return 0;
}

/* IPv6 keeps a socket to its device, or to the devices of its VRF. IPv4 does not. */
static int kdtls_cmsg_check_oif_v6(struct sock *sk, int oif)
{
	int err = 0;

	rcu_read_lock();
	if (!sk_dev_equal_l3scope(sk, oif))
		err = -EINVAL;
	else if (!dev_get_by_index_rcu(sock_net(sk), oif))
		err = -ENODEV;
	rcu_read_unlock();
	return err;
}

static int kdtls_cmsg_check_pktinfo(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
				    const struct kdtls_send_options *options)
{
	/* From another address, the peer would take a record for a move, or drop it. */
	if (!kdtls_is_cleartext(dsk) && !ipv6_addr_any(&options->source) &&
	    !ipv6_addr_equal(&options->source, &flow->local))
		return -EINVAL;
	if (!options->extra.oif || kdtls_flow_is_v4(flow))
		return 0;
	/* On another link, a link-local address is another host's. */
	if (flow->scope && flow->scope != options->extra.oif &&
	    flow->scope != READ_ONCE(dsk->inet.sk.sk_bound_dev_if))
		return -EINVAL;
	return kdtls_cmsg_check_oif_v6(&dsk->inet.sk, options->extra.oif);
}

/* Messages with extra options cannot share a GSO packet, so attach those only if they matter. */
static void kdtls_cmsg_attach_extra(const struct sock *sk, struct kdtls_send_options *options)
{
	struct kdtls_ipcm_extra *extra = &options->extra;
	u32 priority = READ_ONCE(sk->sk_priority);
	bool has_priority;

	extra->priority = kdtls_sockcm_priority(&extra->cookie, priority);
	has_priority = extra->priority != priority;
	if (!has_priority && options->ipcm.tos_sets_priority)
		extra->priority = rt_tos2priority(options->ipcm.tos);

	if (has_priority || extra->oif || extra->on_link || extra->confirm ||
	    extra->cookie.transmit_time || sock_flag(sk, SOCK_WIFI_STATUS) ||
	    (extra->cookie.tsflags & SOF_TIMESTAMPING_TX_RECORD_MASK))
		options->ipcm.extra = extra;
}

/*
 * Reads a send's control messages and routing flags. As in UDP, messages of other levels are
 * ignored, and so are the other IP version's.
 */
int kdtls_cmsg_parse(struct kdtls_sock *dsk, struct msghdr *msg, const struct kdtls_flow *flow,
		     struct kdtls_send_options *options)
{
	bool v4 = kdtls_flow_is_v4(flow), cleartext = kdtls_is_cleartext(dsk);
	struct kdtls_ipcm_extra *extra = &options->extra;
	struct sock *sk = &dsk->inet.sk;
	unsigned int count = 0;
	struct cmsghdr *cmsg;
	int err;

	options->source = in6addr_any;
	/* An earlier part of the message may have left some. */
	if (!options->ipcm.extra) {
		*extra = (struct kdtls_ipcm_extra){};
		sockcm_init(&extra->cookie, sk);
	}
	extra->on_link |= v4 && (msg->msg_flags & MSG_DONTROUTE);
	extra->confirm |= !!(msg->msg_flags & MSG_CONFIRM);
	extra->cookie.mark = options->ipcm.mark;
	err = sock_cmsg_send(sk, msg, &extra->cookie);
	if (err)
		return err;
	options->ipcm.mark = extra->cookie.mark;

	for_each_cmsghdr(cmsg, msg) {
		if (!CMSG_OK(msg, cmsg))
			return -EINVAL;
		if (cmsg->cmsg_level == SOL_DTLS)
			err = cleartext ? -EINVAL : kdtls_cmsg_parse_dtls(cmsg, options);
		else if (cmsg->cmsg_level == SOL_UDP)
			err = cleartext || cmsg->cmsg_type != UDP_SEGMENT ?
				      -EINVAL :
				      kdtls_cmsg_parse_segment(cmsg, options);
		else if (kdtls_cmsg_is_pktinfo(sk, cmsg, v4))
			err = kdtls_cmsg_parse_pktinfo(cmsg, options) ?:
				      kdtls_cmsg_check_pktinfo(dsk, flow, options);
		else if (cmsg->cmsg_level == SOL_IP && v4)
			err = kdtls_cmsg_parse_ip(cmsg, &options->ipcm);
		else if (cmsg->cmsg_level == SOL_IPV6 && !v4)
			err = kdtls_cmsg_parse_ipv6(cmsg, &options->ipcm);
		if (err)
			return err;
		count++;
	}
	/* A handshake's datagrams have the socket's own options. */
	if (options->handshake && count > 1)
		return -EINVAL;
	kdtls_cmsg_attach_extra(sk, options);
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
	skb->priority = meta->priority;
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

	/* Otherwise note the time for SIOCGSTAMP, as sock_recv_cmsgs() does. */
	if ((sk->sk_flags & KDTLS_SOCKET_CMSG_FLAGS) ||
	    (READ_ONCE(sk->sk_tsflags) & SOF_TIMESTAMPING_SOFTWARE))
		kdtls_cmsg_put_socket(sk, msg, &meta);
	else if (sock_flag(sk, SOCK_TIMESTAMP))
		sock_write_timestamp(sk, meta.stamp);
	else if (sock_read_timestamp(sk) == SK_DEFAULT_STAMP)
		sock_write_timestamp(sk, 0);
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
