// SPDX-License-Identifier: GPL-2.0-only
/* ICMP errors: reported as UDP reports them, to the connection that they quote. */
#include <linux/errqueue.h>
#include <linux/icmpv6.h>
#include <net/icmp.h>
#include <net/ip6_route.h>

#include "base/state.h"
#include "sock.h"
#include "udp/flow_table.h"
#include "udp/icmp.h"
#include "udp/output.h"
#include "udp/port.h"
#include "upcalls.h"

static void kdtls_icmp_read_quoted_flow(struct sk_buff *skb, struct kdtls_flow *flow)
{
	const struct sock_exterr_skb *error = SKB_EXT_ERR(skb);
	/* In either version the quoted source lies just before this destination. */
	const void *destination = skb_network_header(skb) + error->addr_offset;

	if (error->ee.ee_origin == SO_EE_ORIGIN_ICMP) {
		const __be32 *peer = destination;

		ipv6_addr_set_v4mapped(peer[-1], &flow->local);
		ipv6_addr_set_v4mapped(peer[0], &flow->peer);
	} else {
		const struct in6_addr *peer = destination;

		flow->local = peer[-1];
		flow->peer = peer[0];
		flow->scope = ipv6_iface_scope_id(peer, IP6CB(skb)->iif);
	}
	flow->peer_port = error->port;
}

static bool kdtls_icmp_is_hard(const struct sock_extended_err *error)
{
	int unused;

	if (error->ee_errno == EMSGSIZE)
		return true;
	if (error->ee_origin == SO_EE_ORIGIN_ICMP6)
		return icmpv6_err_convert(error->ee_type, error->ee_code, &unused);
	if (error->ee_type == ICMP_DEST_UNREACH)
		return error->ee_code <= NR_ICMP_UNREACH && icmp_err_convert[error->ee_code].fatal;
	return error->ee_type == ICMP_PARAMETERPROB;
}

/* Updates the path MTU, and returns whether to report the error to the application. */
static bool kdtls_icmp_packet_too_big(struct kdtls_sock *dsk, bool v4, u32 mtu)
{
	struct sock *sk = &dsk->inet.sk;
	bool accepted = v4 ? ip_sk_accept_pmtu(sk) : ip6_sk_accept_pmtu(sk);

	if (accepted)
		kdtls_route_lower_mtu(dsk, mtu);
	if (kdtls_is_attached(dsk)) {
		kdtls_device_path_changed(dsk);
		return false;
	}
	if (v4)
		return dsk->inet.pmtudisc != IP_PMTUDISC_DONT;
	return accepted && kdtls_inet6(dsk)->pmtudisc != IPV6_PMTUDISC_DONT;
}

static void kdtls_icmp_report(struct kdtls_sock *dsk, struct sk_buff *skb)
{
	const struct sock_extended_err *error = &SKB_EXT_ERR(skb)->ee;
	bool v4 = error->ee_origin == SO_EE_ORIGIN_ICMP;
	struct sock *sk = &dsk->inet.sk;
	struct sk_buff *clone;

	if (kdtls_sk_failure(dsk) || v4 != kdtls_flow_is_v4(&dsk->entry.flow))
		return;
	kdtls_stats_add(dsk, DTLS_STAT_ICMP_ERRORS, 1);
	/*
	 * Our reply to close_notify often draws "port unreachable", which must not hide unread
	 * data.
	 */
	if (kdtls_test_flag(dsk, KDTLS_PEER_CLOSED) && kdtls_test_flag(dsk, KDTLS_SHUT_WR))
		return;
	if (error->ee_errno == EMSGSIZE && !kdtls_icmp_packet_too_big(dsk, v4, error->ee_info))
		return;

	/* The agent decides what the error means; the owner sees only the handshake's result. */
	if (kdtls_is_delegated(dsk)) {
		if (kdtls_icmp_is_hard(error)) {
			WRITE_ONCE(dsk->agent_error, error->ee_errno);
			kdtls_sk_wake(dsk, EPOLLERR);
		}
		return;
	}

	if (v4 ? kdtls_inet_recverr(sk) : kdtls_inet6_recverr(sk)) {
		clone = skb_clone(skb, GFP_ATOMIC);
		if (clone && sock_queue_err_skb(sk, clone))
			kfree_skb(clone);
	} else if (!kdtls_icmp_is_hard(error)) {
		return;
	}
	WRITE_ONCE(sk->sk_err, error->ee_errno);
	sk_error_report(sk);
}

void kdtls_icmp_error(struct kdtls_port *port, struct sk_buff *skb)
{
	struct sock_extended_err *error = &SKB_EXT_ERR(skb)->ee;
	struct kdtls_flow flow = { .port = port };
	struct kdtls_flow_entry *entry;

	if (error->ee_origin == SO_EE_ORIGIN_ICMP || error->ee_origin == SO_EE_ORIGIN_ICMP6) {
		/* On this socket EPROTO is final, and only an authenticated peer may cause it. */
		if (error->ee_errno == EPROTO)
			error->ee_errno = EHOSTUNREACH;
		kdtls_icmp_read_quoted_flow(skb, &flow);
		if (!flow.scope && kdtls_port_separates_vrf(port, skb, kdtls_flow_is_v4(&flow)))
			flow.scope = skb->skb_iif;
		spin_lock(&port->lock);
		for (entry = kdtls_flow_first(KDTLS_CONNECTIONS, &flow); entry;
		     entry = kdtls_flow_next(entry))
			kdtls_icmp_report(kdtls_entry_sk(entry), skb);
		spin_unlock(&port->lock);
	}
	consume_skb(skb);
}

/* Returns -EMSGSIZE for a send that exceeds @route, and queues that as ip_local_error() does. */
int kdtls_icmp_too_big_here(struct kdtls_sock *dsk, const struct kdtls_route *route)
{
	bool v4 = kdtls_flow_is_v4(route->flow);
	unsigned int header = v4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
	struct sock *sk = &dsk->inet.sk;
	struct sock_exterr_skb *error;
	struct sk_buff *skb;

	if (!(v4 ? kdtls_inet_recverr(sk) : kdtls_inet6_recverr(sk)))
		return -EMSGSIZE;
	skb = alloc_skb(header, GFP_KERNEL);
	if (!skb)
		return -EMSGSIZE;

	skb_reset_network_header(skb);
	skb_put_zero(skb, header);
	__skb_pull(skb, header);
	skb_reset_transport_header(skb);
	error = SKB_EXT_ERR(skb);
	if (v4) {
		ip_hdr(skb)->daddr = kdtls_addr_v4(&route->flow->peer);
		error->addr_offset = offsetof(struct iphdr, daddr);
	} else {
		skb->protocol = htons(ETH_P_IPV6);
		ipv6_hdr(skb)->daddr = route->flow->peer;
		error->addr_offset = offsetof(struct ipv6hdr, daddr);
	}
	error->port = route->flow->peer_port;
	error->ee.ee_errno = EMSGSIZE;
	error->ee.ee_origin = SO_EE_ORIGIN_LOCAL;
	error->ee.ee_info = route->room + sizeof(struct udphdr) + header;
	if (sock_queue_err_skb(sk, skb))
		kfree_skb(skb);
	return -EMSGSIZE;
}
