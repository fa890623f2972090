// SPDX-License-Identifier: GPL-2.0-only
/*
 * Packets go straight to the IP layer, owned by the DTLS socket. Unlike a send on
 * the tunnel's UDP socket, that keeps the socket's own options, send buffer and
 * cgroup, and its GSO works on devices without checksum offload.
 */
#include <linux/security.h>
#include <net/inet_ecn.h>
#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/ip6_route.h>
#include <net/route.h>
#include <net/udp.h>

#include "device/hooks.h"
#include "sock.h"

void kdtls_marks_init(const struct kdtls_sock *dsk, const struct kdtls_flow *flow,
		      struct kdtls_marks *marks)
{
	bool v4 = kdtls_flow_is_v4(flow);

	marks->mark = READ_ONCE(dsk->inet.sk.sk_mark);
	marks->ttl = v4 ? READ_ONCE(dsk->inet.uc_ttl) : dsk->inet6.hop_limit;
	marks->tos = v4 ? READ_ONCE(dsk->inet.tos) : dsk->inet6.tclass;
}

/* Changes where the connection sends. */
void kdtls_route_set_flow(struct kdtls_sock *dsk, const struct kdtls_flow *flow)
{
	dsk->tx.flow = *flow;
	sk_dst_reset(&dsk->inet.sk);
	sk_set_txhash(&dsk->inet.sk);
}

static struct dst_entry *look_up_v4(struct sock *sk, struct kdtls_flow *flow,
				    const struct kdtls_marks *marks)
{
	u8 scope = sock_flag(sk, SOCK_LOCALROUTE) ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE;
	struct flowi4 fl4;
	struct rtable *rt;

	flowi4_init_output(&fl4, READ_ONCE(sk->sk_bound_dev_if), marks->mark,
			   marks->tos & ~INET_ECN_MASK, scope, IPPROTO_UDP, 0,
			   kdtls_v4(&flow->peer), kdtls_v4(&flow->local), flow->peer_port,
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

static struct dst_entry *look_up_v6(struct sock *sk, struct kdtls_flow *flow,
				    const struct kdtls_marks *marks)
{
	struct flowi6 fl6 = {
		.flowi6_oif = flow->scope ?: READ_ONCE(sk->sk_bound_dev_if),
		.flowi6_mark = marks->mark,
		.flowi6_proto = IPPROTO_UDP,
		.flowi6_uid = sk->sk_uid,
		.daddr = flow->peer,
		.saddr = flow->local,
		.flowlabel = ip6_make_flowinfo(marks->tos, 0),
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
static struct dst_entry *look_up(struct kdtls_sock *dsk, struct kdtls_flow *flow,
				 const struct kdtls_marks *marks)
{
	if (kdtls_flow_is_v4(flow))
		return look_up_v4(&dsk->inet.sk, flow, marks);
	return look_up_v6(&dsk->inet.sk, flow, marks);
}

int kdtls_route_complete(struct kdtls_sock *dsk, struct kdtls_flow *flow)
{
	struct kdtls_marks marks;
	struct dst_entry *dst;

	kdtls_marks_init(dsk, flow, &marks);
	dst = look_up(dsk, flow, &marks);
	if (IS_ERR(dst))
		return PTR_ERR(dst);
	dst_release(dst);
	return 0;
}

/* The socket caches the last route, whatever marks it was for. */
static struct dst_entry *get_dst(struct kdtls_sock *dsk, const struct kdtls_marks *marks)
{
	u8 dscp = marks->tos & ~INET_ECN_MASK;
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_tx *tx = &dsk->tx;
	struct kdtls_flow flow;
	struct dst_entry *dst;

	if (likely(tx->dst_mark == marks->mark && tx->dst_dscp == dscp)) {
		dst = sk_dst_check(sk, tx->dst_cookie);
		if (likely(dst))
			return dst;
	}

	flow = tx->flow;
	dst = look_up(dsk, &flow, marks);
	if (IS_ERR(dst))
		return dst;

	tx->dst_mark = marks->mark;
	tx->dst_dscp = dscp;
	WRITE_ONCE(tx->dst_cookie, kdtls_flow_is_v4(&flow) ?
					   0 :
					   rt6_get_cookie(container_of(dst, struct rt6_info, dst)));
	sk_dst_set(sk, dst_clone(dst));
	return dst;
}

static unsigned int device_mtu(const struct dst_entry *dst)
{
	unsigned int mtu;

	rcu_read_lock();
	mtu = READ_ONCE(READ_ONCE(dst->dev)->mtu);
	rcu_read_unlock();
	return mtu;
}

/* For any @flow but tx.flow, nothing is cached and a wildcard source is filled in. */
int kdtls_route_get(struct kdtls_sock *dsk, struct kdtls_flow *flow,
		    const struct kdtls_marks *marks, struct kdtls_route *route)
{
	struct sock *sk = &dsk->inet.sk;
	struct dst_entry *dst;
	bool use_path_mtu;
	int room;

	lockdep_assert_held(&dsk->tx.lock);

	dst = likely(flow == &dsk->tx.flow) ? get_dst(dsk, marks) : look_up(dsk, flow, marks);
	if (IS_ERR(dst))
		return PTR_ERR(dst);

	if (kdtls_flow_is_v4(flow)) {
		use_path_mtu = ip_sk_use_pmtu(sk);
		route->may_fragment = ip_sk_ignore_df(sk);
		room = -(int)sizeof(struct iphdr);
	} else {
		use_path_mtu = dsk->inet6.pmtudisc < IPV6_PMTUDISC_PROBE;
		route->may_fragment = ip6_sk_ignore_df(sk) && !kdtls_inet6_dontfrag(sk);
		room = -(int)sizeof(struct ipv6hdr);
	}
	room += (use_path_mtu ? dst_mtu(dst) : device_mtu(dst)) - sizeof(struct udphdr);
	route->room = clamp_t(int, room, 0, KDTLS_MAX_UDP_PAYLOAD);
	route->marks = *marks;
	route->flow = flow;
	route->dst = dst;
	return 0;
}

void kdtls_route_put(struct kdtls_route *route)
{
	dst_release(route->dst);
	route->dst = NULL;
}

/* UDP has done this for the tunnel's route, but a mark or a device may make ours another. */
void kdtls_route_lower_mtu(struct kdtls_sock *dsk, u32 mtu)
{
	struct sock *sk = &dsk->inet.sk;
	struct dst_entry *dst = sk_dst_check(sk, READ_ONCE(dsk->tx.dst_cookie));

	if (dst)
		dst->ops->update_pmtu(dst, sk, NULL, mtu, true);
	dst_release(dst);
}

static struct udphdr *push_udp(struct kdtls_sock *dsk, const struct kdtls_flow *flow,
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

static int send_v4(struct kdtls_sock *dsk, const struct kdtls_route *route, struct sk_buff *skb,
		   bool fits)
{
	const struct kdtls_flow *flow = route->flow;
	struct udphdr *udp = push_udp(dsk, flow, skb);
	struct sock *sk = &dsk->inet.sk;
	bool dont_fragment;
	struct iphdr *ip;

	udp->check = ~udp_v4_check(skb->len, kdtls_v4(&flow->local), kdtls_v4(&flow->peer), 0);
	dont_fragment = fits && (READ_ONCE(dsk->inet.pmtudisc) == IP_PMTUDISC_PROBE ||
				 ip_dont_fragment(sk, route->dst));

	ip = __skb_push(skb, sizeof(*ip));
	skb_reset_network_header(skb);
	ip->version = 4;
	ip->ihl = sizeof(*ip) / 4;
	ip->tos = route->marks.tos;
	ip->id = htons(dsk->tx.ip_id);
	ip->frag_off = dont_fragment ? htons(IP_DF) : 0;
	ip->ttl = route->marks.ttl < 0 ? ip4_dst_hoplimit(route->dst) : route->marks.ttl;
	ip->protocol = IPPROTO_UDP;
	ip->saddr = kdtls_v4(&flow->local);
	ip->daddr = kdtls_v4(&flow->peer);
	dsk->tx.ip_id += skb_shinfo(skb)->gso_segs ?: 1;
	return ip_local_out(sock_net(sk), sk, skb);
}

static int send_v6(struct kdtls_sock *dsk, const struct kdtls_route *route, struct sk_buff *skb)
{
	const struct kdtls_flow *flow = route->flow;
	struct udphdr *udp = push_udp(dsk, flow, skb);
	struct sock *sk = &dsk->inet.sk;
	struct net *net = sock_net(sk);
	struct ipv6hdr *ip;
	__be32 label;

	udp->check = ~udp_v6_check(skb->len, &flow->local, &flow->peer, 0);
	/* The socket has given the packet its hash, so the flow in its cork is not read. */
	label = ip6_make_flowlabel(net, skb, 0, ip6_default_np_autolabel(net),
				   &dsk->inet.cork.fl.u.ip6);
	/* That hash is then mostly the mark against loops, which all peers have in common. */
	if (unlikely(kdtls_is_attached(dsk)) && label)
		label ^= (__force __be32)kdtls_flow_hash(flow) & IPV6_FLOWLABEL_MASK &
			 ~IPV6_FLOWLABEL_STATELESS_FLAG;

	ip = __skb_push(skb, sizeof(*ip));
	skb_reset_network_header(skb);
	ip6_flow_hdr(ip, route->marks.tos, label);
	ip->nexthdr = IPPROTO_UDP;
	ip->hop_limit = route->marks.ttl < 0 ? ip6_dst_hoplimit(route->dst) : route->marks.ttl;
	ip->saddr = flow->local;
	ip->daddr = flow->peer;
	return ip6_local_out(net, sk, skb);
}

/* A device may have lowered the room to what probes have shown, which the route does not know. */
static void kdtls_route_allow_fragments(const struct kdtls_sock *dsk,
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

/*
 * Consumes @skb, a UDP payload with KDTLS_HEADROOM. If that is more than the
 * route has room for, it leaves in fragments. A full device queue is reported
 * only with IP_RECVERR, as in UDP.
 */
int kdtls_route_send(struct kdtls_sock *dsk, const struct kdtls_route *route, struct sk_buff *skb)
{
	bool fits = skb_is_gso(skb) || skb->len <= route->room;
	bool v4 = kdtls_flow_is_v4(route->flow);
	struct sock *sk = &dsk->inet.sk;
	unsigned int len = skb->len;
	int err;

	lockdep_assert_held(&dsk->tx.lock);

	skb_set_owner_w(skb, sk);
	if (unlikely(route->flow != &dsk->tx.flow)) {
		/* Neither may tell one peer of another. */
		skb_set_hash(skb, kdtls_flow_hash(route->flow), PKT_HASH_TYPE_L4);
		dsk->tx.ip_id = get_random_u16();
	} else if (unlikely(dsk->paths.holding)) {
		kdtls_path_hold(dsk, route, skb);
		return 0;
	}
	skb_dst_set(skb, dst_clone(route->dst));
	skb->mark = route->marks.mark;
	skb->priority = READ_ONCE(sk->sk_priority);
	skb->ignore_df = route->may_fragment;
	if (unlikely(!fits))
		kdtls_route_allow_fragments(dsk, route, skb);

	rcu_read_lock();
	err = v4 ? send_v4(dsk, route, skb, fits) : send_v6(dsk, route, skb);
	rcu_read_unlock();
	if (err > 0)
		err = net_xmit_errno(err);
	if (likely(!err))
		return 0;

	kdtls_drop(dsk, DTLS_STAT_TX_ERRORS, len);
	if (err == -ENOBUFS && !(v4 ? kdtls_inet_recverr(sk) : kdtls_inet6_recverr(sk)))
		return 0;
	return err;
}

/* The same, for a packet that has no route yet. */
int kdtls_route_send_to(struct kdtls_sock *dsk, struct kdtls_flow *flow,
			const struct kdtls_marks *marks, struct sk_buff *skb)
{
	struct kdtls_route route;
	int err = kdtls_route_get(dsk, flow, marks, &route);

	if (err) {
		kdtls_drop_packet(dsk, DTLS_STAT_TX_ERRORS, skb);
		return err;
	}
	err = kdtls_route_send(dsk, &route, skb);
	kdtls_route_put(&route);
	return err;
}
