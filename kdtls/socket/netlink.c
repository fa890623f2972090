// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family of uapi/kdtls.yaml. */
#include <linux/kdtls_netlink.h>
#include <linux/module.h>
#include <net/genetlink.h>

#include "agent/agent.h"
#include "conn/info.h"
#include "sock.h"
#include "socket/netlink.h"

static int kdtls_nl_put_endpoint(struct sk_buff *skb, const struct sock *sk, int address_type,
				 __be32 v4, const struct in6_addr *v6, int port_type, __be16 port)
{
	int err = sk->sk_family == AF_INET ? nla_put_in_addr(skb, address_type, v4) :
					     nla_put_in6_addr(skb, address_type, v6);

	return err ?: nla_put_be16(skb, port_type, port);
}

static int kdtls_nl_put_endpoints(struct sk_buff *skb, struct sock *sk)
{
	int err;

	spin_lock_bh(&sk->sk_receive_queue.lock);
	err = kdtls_nl_put_endpoint(skb, sk, KDTLS_A_SOCKET_LOCAL_ADDRESS, sk->sk_rcv_saddr,
				    &sk->sk_v6_rcv_saddr, KDTLS_A_SOCKET_LOCAL_PORT,
				    READ_ONCE(inet_sk(sk)->inet_sport));
	if (!err && sk->sk_dport)
		err = kdtls_nl_put_endpoint(skb, sk, KDTLS_A_SOCKET_PEER_ADDRESS, sk->sk_daddr,
					    &sk->sk_v6_daddr, KDTLS_A_SOCKET_PEER_PORT,
					    sk->sk_dport);
	spin_unlock_bh(&sk->sk_receive_queue.lock);
	return err;
}

static int kdtls_nl_put_queues(struct sk_buff *skb, struct kdtls_sock *dsk, bool listens)
{
	const struct sock *sk = &dsk->inet.sk;
	unsigned int waiting;

	if (nla_put_u32(skb, KDTLS_A_SOCKET_RX_SEALED, sk_rmem_alloc_get(sk)) ||
	    nla_put_u32(skb, KDTLS_A_SOCKET_RX_OPENED, READ_ONCE(dsk->rx.data.bytes)) ||
	    nla_put_u32(skb, KDTLS_A_SOCKET_TX_QUEUED, max(sk_wmem_alloc_get(sk), 0)))
		return -EMSGSIZE;
	if (!listens)
		return 0;
	waiting = READ_ONCE(dsk->listener.count) + kdtls_agent_server_ready_count(dsk);
	return nla_put_u32(skb, KDTLS_A_SOCKET_WAITING, waiting) ?:
		       nla_put_u32(skb, KDTLS_A_SOCKET_BACKLOG, READ_ONCE(sk->sk_max_ack_backlog));
}

/* A snapshot that takes none of the socket's mutexes, since their holders can stall. */
static int kdtls_nl_put_socket(struct sk_buff *skb, struct kdtls_sock *dsk,
			       struct user_namespace *reader)
{
	struct sock *sk = &dsk->inet.sk;
	int ifindex = READ_ONCE(sk->sk_bound_dev_if);
	struct kdtls_stats stats;
	struct dtls_info info;

	kdtls_info_get(dsk, &info);
	kdtls_stats_get(dsk, stats.counters);
	if (nla_put_u64_64bit(skb, KDTLS_A_SOCKET_INODE, sock_i_ino(sk), KDTLS_A_SOCKET_PAD) ||
	    nla_put_u32(skb, KDTLS_A_SOCKET_UID, from_kuid_munged(reader, sk->sk_uid)) ||
	    nla_put_u16(skb, KDTLS_A_SOCKET_FAMILY, sk->sk_family) ||
	    kdtls_nl_put_endpoints(skb, sk))
		return -EMSGSIZE;
	if (ifindex && nla_put_u32(skb, KDTLS_A_SOCKET_IFINDEX, ifindex))
		return -EMSGSIZE;
	if (nla_put(skb, KDTLS_A_SOCKET_INFO, sizeof(info), &info) ||
	    nla_put(skb, KDTLS_A_SOCKET_COUNTERS, sizeof(stats), &stats))
		return -EMSGSIZE;
	return kdtls_nl_put_queues(skb, dsk, info.state == DTLS_STATE_LISTENING);
}

static int kdtls_nl_dump_sockets(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct kdtls_net *knet = kdtls_net(sock_net(skb->sk));
	struct kdtls_sock *dsk;
	unsigned long id;
	void *header;

	rcu_read_lock();
	xa_for_each_start(&knet->sockets, id, dsk, cb->args[0]) {
		header = genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
				     &kdtls_family, NLM_F_MULTI, KDTLS_CMD_SOCKET_GET);
		if (!header)
			break;
		if (kdtls_nl_put_socket(skb, dsk, sk_user_ns(NETLINK_CB(cb->skb).sk))) {
			genlmsg_cancel(skb, header);
			break;
		}
		genlmsg_end(skb, header);
		cb->args[0] = id + 1;
	}
	rcu_read_unlock();
	return skb->len;
}

static int kdtls_nl_get_stats(struct sk_buff *request, struct genl_info *info)
{
	struct kdtls_net *knet = kdtls_net(genl_info_net(info));
	struct kdtls_stats stats;
	struct sk_buff *reply;
	void *header;

	reply = genlmsg_new(NLMSG_DEFAULT_SIZE, GFP_KERNEL);
	if (!reply)
		return -ENOMEM;

	kdtls_net_sum(knet, &stats);
	header = genlmsg_put_reply(reply, info, &kdtls_family, 0, KDTLS_CMD_STATS_GET);
	if (!header ||
	    nla_put_u32(reply, KDTLS_A_STATS_SOCKETS, atomic_read(&knet->socket_count)) ||
	    nla_put(reply, KDTLS_A_STATS_COUNTERS, sizeof(stats), &stats)) {
		nlmsg_free(reply);
		return -EMSGSIZE;
	}
	genlmsg_end(reply, header);
	return genlmsg_reply(reply, info);
}

static const struct genl_ops ops[] = {
	{ .cmd = KDTLS_CMD_SOCKET_GET, .dumpit = kdtls_nl_dump_sockets },
	{ .cmd = KDTLS_CMD_STATS_GET, .doit = kdtls_nl_get_stats },
	{
		.cmd = KDTLS_CMD_AGENT_REGISTER,
		.doit = kdtls_agent_register_doit,
		.flags = GENL_UNS_ADMIN_PERM,
	},
	{
		.cmd = KDTLS_CMD_REQUEST_TAKE,
		.doit = kdtls_agent_request_take_doit,
		.flags = GENL_UNS_ADMIN_PERM,
	},
};

struct genl_family kdtls_family __ro_after_init = {
	.name = KDTLS_FAMILY_NAME,
	.version = KDTLS_FAMILY_VERSION,
	.netnsok = true,
	.parallel_ops = true,
	.module = THIS_MODULE,
	.ops = ops,
	.n_ops = ARRAY_SIZE(ops),
};

int __init kdtls_netlink_register(void)
{
	return genl_register_family(&kdtls_family);
}

void kdtls_netlink_unregister(void)
{
	genl_unregister_family(&kdtls_family);
}

MODULE_ALIAS_GENL_FAMILY(KDTLS_FAMILY_NAME);
