// SPDX-License-Identifier: GPL-2.0-only
/*
 * Datagrams that are not DTLS get a socket of their own, which never has a key or a peer.
 * So no descriptor gives both protected and unprotected bytes, and no write() sends any.
 */
#include <linux/ip.h>
#include <linux/udp.h>
#include <net/addrconf.h>

#include "base/cmsg.h"
#include "base/filter.h"
#include "conn/cleartext.h"
#include "rx/input.h"
#include "sock.h"
#include "tx/control.h"
#include "udp/address.h"
#include "udp/icmp.h"
#include "udp/output.h"
#include "udp/port.h"
#include "udp/reuseport.h"
#include "upcalls.h"

/* Takes a reference of its own to the binding's port. */
int kdtls_cleartext_share_port(struct kdtls_sock *dsk, struct kdtls_binding *binding)
{
	struct sock *sk = &dsk->inet.sk;

	sock_owned_by_me(sk);

	if (dsk->port)
		return -EINVAL;
	if (kdtls_test_flag(dsk, KDTLS_ADOPTING))
		return -ECONNABORTED;
	if (!kdtls_port_admit_cleartext(binding->port))
		return -EADDRINUSE;

	dsk->port = kdtls_port_get(binding->port);
	kdtls_addr_set_port(dsk, binding->number);
	kdtls_addr_set_local(dsk, &binding->address);
	sk->sk_ipv6only = binding->v6only;
	if (binding->ifindex)
		WRITE_ONCE(sk->sk_bound_dev_if, binding->ifindex);

	/* Taking rx.lock waits for any receive that saw the socket unconnected. */
	kdtls_rx_lock(dsk);
	/* Pairs with kdtls_is_cleartext(). */
	smp_store_release(&dsk->state, DTLS_STATE_CLEARTEXT);
	kdtls_rx_unlock(dsk);
	kdtls_reuseport_join(dsk, KDTLS_GROUP_CLEARTEXT);
	return 0;
}

/* Consumes @skb, which is one datagram. */
void kdtls_cleartext_enqueue(struct kdtls_sock *dsk, struct sk_buff *skb)
{
	struct sock *sk = &dsk->inet.sk;
	bool queued;

	if (unlikely(kdtls_has_filter(dsk)) && !kdtls_filter_datagram(dsk, skb))
		return;

	spin_lock(&sk->sk_receive_queue.lock);
	queued = kdtls_rx_queue_skb(dsk, skb, DTLS_STAT_RX_CLEARTEXT);
	spin_unlock(&sk->sk_receive_queue.lock);
	if (queued)
		sk->sk_data_ready(sk);
}

int kdtls_cleartext_recvmsg(struct kdtls_sock *dsk, struct msghdr *msg, int flags)
{
	struct sock *sk = &dsk->inet.sk;
	struct kdtls_flow flow = {};
	struct kdtls_rx_meta *meta;
	struct sk_buff *skb;
	unsigned int copied;
	/* With an offset of 0, a second MSG_PEEK would skip an empty datagram. */
	int ret, peek_offset = -1;

	if (flags & MSG_DTLS_HANDSHAKE)
		return -EOPNOTSUPP;
	skb = __skb_recv_datagram(sk, &sk->sk_receive_queue, flags, &peek_offset, &ret);
	if (!skb)
		return ret;

	copied = min_t(size_t, skb->len, msg_data_left(msg));
	ret = skb_copy_datagram_msg(skb, 0, msg, copied);
	if (!ret) {
		meta = &kdtls_skb_cb(skb)->meta;
		kdtls_flow_from_skb(skb, meta->ifindex, &flow);
		kdtls_cmsg_recv(dsk, msg, &flow, meta);
		if (copied < skb->len)
			msg->msg_flags |= MSG_TRUNC;
		ret = flags & MSG_TRUNC ? skb->len : copied;
	}
	consume_skb(skb);
	return ret;
}

int kdtls_cleartext_next_len(struct kdtls_sock *dsk)
{
	struct sk_buff_head *queue = &dsk->inet.sk.sk_receive_queue;
	int len;

	spin_lock_bh(&queue->lock);
	len = skb_queue_empty(queue) ? 0 : __skb_peek(queue)->len;
	spin_unlock_bh(&queue->lock);
	return len;
}

/* The route lookup rejects an IPv4 source that is not local, but accepts any IPv6 one. */
static int kdtls_cleartext_choose_source(struct kdtls_sock *dsk,
					 const struct kdtls_send_options *options,
					 struct kdtls_flow *flow)
{
	struct net *net = sock_net(&dsk->inet.sk);

	if (ipv6_addr_any(&options->source))
		return kdtls_addr_get_bound(dsk, flow);

	flow->local = options->source;
	if (kdtls_flow_mixes_families(flow))
		return -EINVAL;
	return kdtls_flow_is_v4(flow) || ipv6_chk_addr(net, &flow->local, NULL, 0) ? 0 : -EINVAL;
}

static int kdtls_cleartext_parse_msg(struct kdtls_sock *dsk, struct msghdr *msg,
				     struct kdtls_flow *flow, struct kdtls_send_options *options)
{
	int err;

	if ((msg->msg_flags & (KDTLS_REFUSED_SEND_FLAGS | MSG_MORE)) || kdtls_msg_is_spliced(msg))
		return -EOPNOTSUPP;
	if (!msg->msg_name || !msg->msg_namelen)
		return -EDESTADDRREQ;

	err = kdtls_addr_read_peer(&dsk->inet.sk, msg->msg_name, msg->msg_namelen, flow);
	if (err)
		return err;
	/* Only IPv4 counts its own header in a packet's 16-bit length. */
	if (msg_data_left(msg) >
	    U16_MAX - sizeof(struct udphdr) - (kdtls_flow_is_v4(flow) ? sizeof(struct iphdr) : 0))
		return -EMSGSIZE;
	kdtls_ipcm_init(dsk, flow, &options->ipcm);
	return kdtls_cmsg_parse(dsk, msg, flow, options) ?:
		       kdtls_cleartext_choose_source(dsk, options, flow);
}

/* Consumes @skb. */
static int kdtls_cleartext_xmit(struct kdtls_sock *dsk, struct kdtls_flow *flow,
				const struct kdtls_ipcm *ipcm, struct sk_buff *skb)
{
	struct kdtls_route route = {};
	int err;

	kdtls_tx_lock(dsk);
	err = kdtls_route_get(dsk, flow, ipcm, &route);
	if (!err && skb->len > route.room && !route.may_fragment)
		err = kdtls_icmp_too_big_here(dsk, &route);
	if (err) {
		kfree_skb(skb);
	} else {
		kdtls_stats_add(dsk, DTLS_STAT_TX_CLEARTEXT, 1);
		err = kdtls_xmit(dsk, &route, skb);
	}
	kdtls_route_put(&route);
	kdtls_tx_unlock(dsk);
	return err;
}

int kdtls_cleartext_sendmsg(struct kdtls_sock *dsk, struct msghdr *msg)
{
	struct kdtls_flow flow = { .port = dsk->port };
	struct kdtls_send_options options = {};
	size_t len = msg_data_left(msg);
	struct sk_buff *skb;
	int err;

	err = kdtls_cleartext_parse_msg(dsk, msg, &flow, &options);
	if (err)
		return err;
	skb = sock_alloc_send_skb(&dsk->inet.sk, KDTLS_HEADROOM + len,
				  msg->msg_flags & MSG_DONTWAIT, &err);
	if (!skb)
		return err;

	skb_reserve(skb, KDTLS_HEADROOM);
	if (!copy_from_iter_full(skb_put(skb, len), len, &msg->msg_iter))
		err = -EFAULT;
	else if (len && kdtls_is_dtls(skb->data[0]))
		err = -EINVAL;
	else
		return kdtls_cleartext_xmit(dsk, &flow, &options.ipcm, skb) ?: len;
	kfree_skb(skb);
	return err;
}
