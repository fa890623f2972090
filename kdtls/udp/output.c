// SPDX-License-Identifier: GPL-2.0-only
/*
 * Routing, and the UDP and IP headers of outgoing packets. They go straight to the IP layer,
 * owned by the DTLS socket. Unlike a send on the UDP socket, that keeps the socket's own
 * options, send buffer and cgroup, and GSO works on devices without checksum offload.
 */
#include <linux/security.h>
#include <net/inet_ecn.h>
#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/ip6_route.h>
#include <net/route.h>
#include <net/udp.h>

#include "base/drop.h"
#include "sock.h"
#include "udp/flow_table.h"
#include "udp/hold.h"
#include "udp/output.h"

/* Changes where the connection sends. */
void kdtls_route_set_flow(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	dsk->tx.flow = *flow;
	sk_dst_reset(&dsk->inet.sk);
	sk_set_txhash(&dsk->inet.sk);
}

static int kdtls_route_oif(const struct sock *sk, const struct kdtls_flow *flow,
			   const struct kdtls_ipcm *ipcm)
{
	if (ipcm->extra && ipcm->extra->oif)
		return ipcm->extra->oif;
	return flow->scope ?: READ_ONCE(sk->sk_bound_dev_if);
}

static struct dst_entry *kdtls_route_lookup_v4(struct sock *sk, struct kdtls_flow *flow,
					       const struct kdtls_ipcm *ipcm)
{
	bool on_link = sock_flag(sk, SOCK_LOCALROUTE) || (ipcm->extra && ipcm->extra->on_link);
	u8 scope = on_link ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE;
	struct flowi4 fl4;
	struct rtable *rt;

	flowi4_init_output(&fl4, kdtls_route_oif(sk, flow, ipcm), ipcm->mark,
			   ipcm->tos & ~INET_ECN_MASK, scope, IPPROTO_UDP, 0,
			   kdtls_addr_v4(&flow->peer), kdtls_addr_v4(&flow->local), flow->peer_port,
			   inet_sk(sk)->inet_sport, sk->sk_uid);
	security_sk_classify_flow(sk, flowi4_to_flowi_common(&fl4));
	rt = ip_route_output_flow(sock_net(sk), &fl4, sk);
	if (IS_ERR(rt))
		return ERR_CAST(rt);
	if (rt->rt_flags & (RTCF_BROADCAST | RTCF_MULTICAST)) {
		ip_rt_put(rt);
		return ERR_PTR(-ENETUNREACH);
	}
	ipv6_addr_set_v4mapped(fl4.saddr, &flow->local);
	ipv6_addr_set_v4mapped(fl4.daddr, &flow->peer);
	return &rt->dst;
}

static struct dst_entry *kdtls_route_lookup_v6(struct sock *sk, struct kdtls_flow *flow,
					       const struct kdtls_ipcm *ipcm)
{
	struct flowi6 fl6 = {
		.flowi6_oif = kdtls_route_oif(sk, flow, ipcm),
		.flowi6_mark = ipcm->mark,
		.flowi6_proto = IPPROTO_UDP,
		.flowi6_uid = sk->sk_uid,
		.daddr = flow->peer,
		.saddr = flow->local,
		.flowlabel = ip6_make_flowinfo(ipcm->tos, 0),
		.fl6_dport = flow->peer_port,
		.fl6_sport = inet_sk(sk)->inet_sport,
	};
	struct dst_entry *dst;

	security_sk_classify_flow(sk, flowi6_to_flowi_common(&fl6));
	dst = ip6_dst_lookup_flow(sock_net(sk), sk, &fl6, NULL);
	flow->local = fl6.saddr;
	return dst;
}

/* Also fills in the addresses of @flow that are wildcards. */
static struct dst_entry *kdtls_route_lookup(struct kdtls_sock *dsk, struct kdtls_flow *flow,
					    const struct kdtls_ipcm *ipcm)
{
	if (kdtls_flow_is_v4(flow))
		return kdtls_route_lookup_v4(&dsk->inet.sk, flow, ipcm);
	return kdtls_route_lookup_v6(&dsk->inet.sk, flow, ipcm);
}

int kdtls_route_complete(struct kdtls_sock *dsk, struct kdtls_flow *flow)
{
	struct kdtls_ipcm ipcm;
	struct dst_entry *dst;

	kdtls_ipcm_init(dsk, flow, &ipcm);
	dst = kdtls_route_lookup(dsk, flow, &ipcm);
	if (IS_ERR(dst))
		return PTR_ERR(dst);
	dst_release(dst);
	return 0;
}

/* The socket caches one route, together with the mark and DSCP that it was looked up for. */
static noinline struct dst_entry *kdtls_route_renew(struct kdtls_sock *dsk,
						    const struct kdtls_ipcm *ipcm)
{
	struct kdtls_tx *tx = &dsk->tx;
	struct kdtls_flow flow = tx->flow;
	struct dst_entry *dst;

	dst = kdtls_route_lookup(dsk, &flow, ipcm);
	if (IS_ERR(dst))
		return dst;

	tx->dst_mark = ipcm->mark;
	tx->dst_dscp = ipcm->tos & ~INET_ECN_MASK;
	WRITE_ONCE(tx->dst_cookie, kdtls_flow_is_v4(&flow) ?
					   0 :
					   rt6_get_cookie(container_of(dst, struct rt6_info, dst)));
	sk_dst_set(&dsk->inet.sk, dst_clone(dst));
	return dst;
}

static struct dst_entry *kdtls_route_get_dst(struct kdtls_sock *dsk, const struct kdtls_ipcm *ipcm)
{
	struct kdtls_tx *tx = &dsk->tx;
	struct dst_entry *dst = NULL;

	if (likely(tx->dst_mark == ipcm->mark && tx->dst_dscp == (ipcm->tos & ~INET_ECN_MASK)))
		dst = sk_dst_check(&dsk->inet.sk, tx->dst_cookie);
	return likely(dst) ? dst : kdtls_route_renew(dsk, ipcm);
}

static unsigned int kdtls_route_device_mtu(const struct dst_entry *dst)
{
	unsigned int mtu;

	rcu_read_lock();
	mtu = READ_ONCE(READ_ONCE(dst->dev)->mtu);
	rcu_read_unlock();
	return mtu;
}

static bool kdtls_route_is_cached(const struct kdtls_sock *dsk, const struct kdtls_flow *flow,
				  const struct kdtls_ipcm *ipcm)
{
	const struct kdtls_ipcm_extra *extra = ipcm->extra;

	return flow == &dsk->tx.flow && (likely(!extra) || !(extra->oif || extra->on_link));
}

/* For any @flow but tx.flow, nothing is cached and a wildcard source is filled in. */
int kdtls_route_get(struct kdtls_sock *dsk, struct kdtls_flow *flow, const struct kdtls_ipcm *ipcm,
		    struct kdtls_route *route)
{
	struct sock *sk = &dsk->inet.sk;
	struct dst_entry *dst;
	bool use_path_mtu;
	int room;

	kdtls_assert_owned(&dsk->tx);

	dst = likely(kdtls_route_is_cached(dsk, flow, ipcm)) ? kdtls_route_get_dst(dsk, ipcm) :
							       kdtls_route_lookup(dsk, flow, ipcm);
	if (IS_ERR(dst))
		return PTR_ERR(dst);

	if (kdtls_flow_is_v4(flow)) {
		use_path_mtu = ip_sk_use_pmtu(sk);
		route->may_fragment = ip_sk_ignore_df(sk);
		room = -(int)sizeof(struct iphdr);
	} else {
		use_path_mtu = kdtls_inet6(dsk)->pmtudisc < IPV6_PMTUDISC_PROBE;
		route->may_fragment = ip6_sk_ignore_df(sk) && !kdtls_inet6_dontfrag(sk);
		room = -(int)sizeof(struct ipv6hdr);
	}
	room += (use_path_mtu ? dst_mtu(dst) : kdtls_route_device_mtu(dst)) - sizeof(struct udphdr);
	route->room = clamp_t(int, room, 0, KDTLS_MAX_UDP_PAYLOAD);
	route->ipcm = *ipcm;
	route->flow = flow;
	route->dst = dst;
	return 0;
}

/* UDP has updated its own socket's route, but a mark or a bound device may make ours differ. */
void kdtls_route_lower_mtu(struct kdtls_sock *dsk, u32 mtu)
{
	struct sock *sk = &dsk->inet.sk;
	struct dst_entry *dst = sk_dst_check(sk, READ_ONCE(dsk->tx.dst_cookie));

	if (dst)
		dst->ops->update_pmtu(dst, sk, NULL, mtu, true);
	dst_release(dst);
}

static struct udphdr *kdtls_xmit_push_udp(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
					  struct sk_buff *skb)
{
	struct udphdr *udp = __skb_push(skb, sizeof(*udp));

	skb_reset_transport_header(skb);
	udp->source = dsk->inet.inet_sport;
	udp->dest = flow->peer_port;
	udp->len = htons(skb->len);
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_transport_header(skb) - skb->head;
	skb->csum_offset = offsetof(struct udphdr, check);
	return udp;
}

static int kdtls_xmit_v4(struct kdtls_sock *dsk, const struct kdtls_route *route,
			 struct sk_buff *skb, bool fits)
{
	const struct kdtls_flow *flow = route->flow;
	struct udphdr *udp = kdtls_xmit_push_udp(dsk, flow, skb);
	struct sock *sk = &dsk->inet.sk;
	bool dont_fragment;
	struct iphdr *ip;

	udp->check = ~udp_v4_check(skb->len, kdtls_addr_v4(&flow->local),
				   kdtls_addr_v4(&flow->peer), 0);
	if (unlikely(sk->sk_no_check_tx) && !skb_is_gso(skb)) {
		udp->check = 0;
		skb->ip_summed = CHECKSUM_NONE;
	}
	dont_fragment = fits && (READ_ONCE(dsk->inet.pmtudisc) == IP_PMTUDISC_PROBE ||
				 ip_dont_fragment(sk, route->dst));

	ip = __skb_push(skb, sizeof(*ip));
	skb_reset_network_header(skb);
	ip->version = 4;
	ip->ihl = sizeof(*ip) / 4;
	ip->tos = route->ipcm.tos;
	ip->id = htons(dsk->tx.ip_id);
	ip->frag_off = dont_fragment ? htons(IP_DF) : 0;
	ip->ttl = route->ipcm.ttl < 0 ? ip4_dst_hoplimit(route->dst) : route->ipcm.ttl;
	ip->protocol = IPPROTO_UDP;
	ip->saddr = kdtls_addr_v4(&flow->local);
	ip->daddr = kdtls_addr_v4(&flow->peer);
	dsk->tx.ip_id += skb_shinfo(skb)->gso_segs ?: 1;
	return ip_local_out(sock_net(sk), sk, skb);
}

static noinline int kdtls_xmit_v6(struct kdtls_sock *dsk, const struct kdtls_route *route,
				  struct sk_buff *skb)
{
	const struct kdtls_flow *flow = route->flow;
	struct udphdr *udp = kdtls_xmit_push_udp(dsk, flow, skb);
	struct sock *sk = &dsk->inet.sk;
	struct net *net = sock_net(sk);
	struct ipv6hdr *ip;
	__be32 label;

	udp->check = ~udp_v6_check(skb->len, &flow->local, &flow->peer, 0);
	/* The skb already has a hash, so the flowi6 argument is not read. */
	label = ip6_make_flowlabel(net, skb, 0, ip6_default_np_autolabel(net),
				   &dsk->inet.cork.fl.u.ip6);
	/* A device's packet has the hash of its inner flow, which must not show on the wire. */
	if (unlikely(kdtls_is_attached(dsk)) && label) {
		label = (__force __be32)kdtls_flow_hash(flow) & IPV6_FLOWLABEL_MASK;
		if (net->ipv6.sysctl.flowlabel_state_ranges)
			label |= IPV6_FLOWLABEL_STATELESS_FLAG;
	}

	ip = __skb_push(skb, sizeof(*ip));
	skb_reset_network_header(skb);
	ip6_flow_hdr(ip, route->ipcm.tos, label);
	ip->nexthdr = IPPROTO_UDP;
	ip->hop_limit = route->ipcm.ttl < 0 ? ip6_dst_hoplimit(route->dst) : route->ipcm.ttl;
	ip->saddr = flow->local;
	ip->daddr = flow->peer;
	return ip6_local_out(net, sk, skb);
}

/* A device may have lowered the MTU by probing, below what the route knows. Fragment to that. */
static void kdtls_xmit_allow_fragments(const struct kdtls_sock *dsk,
				       const struct kdtls_route *route, struct sk_buff *skb)
{
	unsigned int size = route->room + sizeof(struct udphdr);

	skb->ignore_df = true;
	if (!kdtls_is_attached(dsk))
		return;
	if (kdtls_flow_is_v4(route->flow))
		IPCB(skb)->frag_max_size = size + sizeof(struct iphdr);
	else
		IP6CB(skb)->frag_max_size = size + sizeof(struct ipv6hdr);
}

/* Returns @skb or a copy, or else NULL after dropping it. */
static noinline struct sk_buff *kdtls_xmit_apply_extra(struct kdtls_sock *dsk,
						       struct kdtls_ipcm_extra *extra,
						       struct sk_buff *skb)
{
	/* A timestamp can keep the packet in the error queue for ever. */
	if (dsk->pool && (extra->cookie.tsflags & SOF_TIMESTAMPING_TX_RECORD_MASK))
		skb = kdtls_hold_copy(dsk, skb);
	if (!skb)
		return NULL;
	skb->priority = extra->priority;
	if (extra->confirm)
		skb_set_dst_pending_confirm(skb, 1);
	if (extra->cookie.transmit_time)
		kdtls_skb_set_txtime(skb, extra->cookie.transmit_time);
	kdtls_skb_request_timestamps(skb, &extra->cookie);
	/* A send has one timestamp ID, even if it takes several packets. */
	extra->cookie.tsflags = 0;
	return skb;
}

/*
 * Consumes @skb, a UDP payload with KDTLS_HEADROOM. If that is more than the
 * route has room for, it leaves in fragments. A full device queue is reported
 * only with IP_RECVERR, as in UDP.
 */
int kdtls_xmit(struct kdtls_sock *dsk, const struct kdtls_route *route, struct sk_buff *skb)
{
	bool fits = skb_is_gso(skb) || skb->len <= route->room;
	bool v4 = kdtls_flow_is_v4(route->flow);
	struct sock *sk = &dsk->inet.sk;
	unsigned int len = skb->len;
	int err;

	kdtls_assert_owned(&dsk->tx);

	skb_set_owner_w(skb, sk);
	if (unlikely(route->ipcm.extra)) {
		skb = kdtls_xmit_apply_extra(dsk, route->ipcm.extra, skb);
		if (!skb)
			return -ENOMEM;
	} else if (unlikely(route->ipcm.tos_sets_priority)) {
		skb->priority = rt_tos2priority(route->ipcm.tos);
	} else {
		skb->priority = READ_ONCE(sk->sk_priority);
	}
	if (unlikely(route->flow != &dsk->tx.flow)) {
		/* Do not let the flow label or the IP ID link one peer's packets to another's. */
		skb_set_hash(skb, kdtls_flow_hash(route->flow), PKT_HASH_TYPE_L4);
		dsk->tx.ip_id = get_random_u16();
	} else if (unlikely(dsk->paths.holding)) {
		kdtls_hold_skb(dsk, route, skb);
		return 0;
	}
	skb->mark = route->ipcm.mark;
	skb->ignore_df = route->may_fragment;
	if (unlikely(!fits))
		kdtls_xmit_allow_fragments(dsk, route, skb);

	rcu_read_lock();
	skb_dst_set_noref(skb, route->dst);
	err = v4 ? kdtls_xmit_v4(dsk, route, skb, fits) : kdtls_xmit_v6(dsk, route, skb);
	rcu_read_unlock();
	if (err > 0)
		err = net_xmit_errno(err);
	if (likely(!err))
		return 0;

	kdtls_drop_count(dsk, DTLS_STAT_TX_ERRORS, len);
	if (err == -ENOBUFS && !(v4 ? kdtls_inet_recverr(sk) : kdtls_inet6_recverr(sk)))
		return 0;
	return err;
}

/* The same, for a packet that has no route yet. */
int kdtls_xmit_to(struct kdtls_sock *dsk, struct kdtls_flow *flow, const struct kdtls_ipcm *ipcm,
		  struct sk_buff *skb)
{
	struct kdtls_route route;
	int err = kdtls_route_get(dsk, flow, ipcm, &route);

	if (err) {
		kdtls_drop_skb(dsk, DTLS_STAT_TX_ERRORS, skb);
		return err;
	}
	err = kdtls_xmit(dsk, &route, skb);
	kdtls_route_put(&route);
	return err;
}
