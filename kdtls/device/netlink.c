// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family of uapi/kdtls-device.yaml. */
#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <linux/file.h>
#include <linux/module.h>
#include <net/genetlink.h>

#include "device.h"

/* The longest wait for a socket's reader, which may have stalled, and would stall netlink */
#define READER_WAIT (2 * HZ)

/**
 * struct request - what a command names
 * @info: the command
 * @device: its net_device is held
 * @sock: held, or NULL if it gave no descriptor
 * @list: NULL if it needs none, and once a peer has it
 */
struct request {
	struct genl_info *info;
	struct kdtls_device *device;
	struct socket *sock;
	struct kdtls_allowed_list *list;
};

static const u16 families[KDTLS_ADDRESS_KINDS] = {
	[KDTLS_ADDRESS_IPV4] = AF_INET,
	[KDTLS_ADDRESS_IPV6] = AF_INET6,
	[KDTLS_ADDRESS_MAC] = AF_PACKET,
};

static const struct nla_policy allowed_policy[KDTLS_DEVICE_A_ALLOWED_MAX + 1] = {
	[KDTLS_DEVICE_A_ALLOWED_FAMILY] = { .type = NLA_U16 },
	[KDTLS_DEVICE_A_ALLOWED_ADDRESS] = { .type = NLA_BINARY, .len = KDTLS_ADDRESS_BYTES },
	[KDTLS_DEVICE_A_ALLOWED_PREFIX_LEN] = { .type = NLA_U8 },
};

static const struct nla_policy add_policy[] = {
	[KDTLS_DEVICE_A_PEER_IFINDEX] = { .type = NLA_U32 },
	[KDTLS_DEVICE_A_PEER_FD] = { .type = NLA_S32 },
	[KDTLS_DEVICE_A_PEER_ALLOWED] = NLA_POLICY_NESTED(allowed_policy),
	[KDTLS_DEVICE_A_PEER_DATA_TYPE] = { .type = NLA_U8 },
	[KDTLS_DEVICE_A_PEER_REPLACES] = { .type = NLA_U64 },
};

static const struct nla_policy set_policy[] = {
	[KDTLS_DEVICE_A_PEER_IFINDEX] = { .type = NLA_U32 },
	[KDTLS_DEVICE_A_PEER_ID] = { .type = NLA_U64 },
	[KDTLS_DEVICE_A_PEER_FD] = { .type = NLA_S32 },
	[KDTLS_DEVICE_A_PEER_ALLOWED] = NLA_POLICY_NESTED(allowed_policy),
};

static const struct nla_policy name_policy[] = {
	[KDTLS_DEVICE_A_PEER_IFINDEX] = { .type = NLA_U32 },
	[KDTLS_DEVICE_A_PEER_ID] = { .type = NLA_U64 },
	[KDTLS_DEVICE_A_PEER_FD] = { .type = NLA_S32 },
};

#define PATH_POLICY NLA_POLICY_RANGE(NLA_U32, DTLS_LINK_MIN_PATH, DTLS_MAX_RECORD)

static const struct nla_policy path_policy[] = {
	[KDTLS_DEVICE_A_PEER_IFINDEX] = { .type = NLA_U32 },
	[KDTLS_DEVICE_A_PEER_ID] = { .type = NLA_U64 },
	[KDTLS_DEVICE_A_PEER_FD] = { .type = NLA_S32 },
	[KDTLS_DEVICE_A_PEER_PATH_CONFIRMED] = PATH_POLICY,
	[KDTLS_DEVICE_A_PEER_PATH_LIMIT] = PATH_POLICY,
};

static const struct nla_policy reserve_policy[] = {
	[KDTLS_DEVICE_A_PEER_IFINDEX] = { .type = NLA_U32 },
	[KDTLS_DEVICE_A_PEER_ALLOWED] = NLA_POLICY_NESTED(allowed_policy),
	[KDTLS_DEVICE_A_PEER_APPEND] = { .type = NLA_FLAG },
};

static const struct nla_policy lock_policy[] = {
	[KDTLS_DEVICE_A_PEER_IFINDEX] = { .type = NLA_U32 },
};

static struct genl_family family;

/* The caller ends with dev_put(). */
static struct kdtls_device *get_device_at(struct net *net, const struct nlattr *ifindex,
					  struct netlink_ext_ack *extack)
{
	struct net_device *dev;

	if (!ifindex) {
		NL_SET_ERR_MSG(extack, "No device is named");
		return ERR_PTR(-EINVAL);
	}
	dev = dev_get_by_index(net, nla_get_u32(ifindex));
	if (dev && kdtls_device_of(dev))
		return kdtls_device_of(dev);
	dev_put(dev);
	NL_SET_ERR_MSG_ATTR(extack, ifindex, "There is no dtls device with this index");
	return ERR_PTR(-ENODEV);
}

static int refuse_entry(struct genl_info *info, const struct nlattr *entry, const char *why)
{
	NL_SET_BAD_ATTR(info->extack, entry);
	info->extack->_msg = why;
	return -EINVAL;
}

static int read_prefix(const struct request *request, const struct nlattr *entry,
		       struct kdtls_prefix *prefix)
{
	const struct nlattr *number = nla_find_nested(entry, KDTLS_DEVICE_A_ALLOWED_FAMILY);
	const struct nlattr *address = nla_find_nested(entry, KDTLS_DEVICE_A_ALLOWED_ADDRESS);
	const struct nlattr *given = nla_find_nested(entry, KDTLS_DEVICE_A_ALLOWED_PREFIX_LEN);
	struct genl_info *info = request->info;
	unsigned int kind = 0, bits, len;

	if (!number || !address)
		return refuse_entry(info, entry, "An entry needs a family and an address");
	while (families[kind] != nla_get_u16(number)) {
		if (++kind == KDTLS_ADDRESS_KINDS)
			return refuse_entry(info, number, "Unknown address family");
	}
	if (nla_len(address) != kdtls_address_bytes(kind))
		return refuse_entry(info, address, "The address's length does not fit its family");
	bits = nla_len(address) * BITS_PER_BYTE;
	len = given ? nla_get_u8(given) : bits;
	if (len > bits)
		return refuse_entry(info, given, "The prefix is longer than the address");

	if (kind == KDTLS_ADDRESS_MAC && !request->device->ethernet)
		return refuse_entry(info, entry, "A MAC address needs a device in Ethernet mode");
	if (kind == KDTLS_ADDRESS_MAC && len &&
	    (len < bits || !is_valid_ether_addr(nla_data(address))))
		return refuse_entry(info, entry,
				    "A MAC entry is one unicast address, or /0 for any");
	kdtls_prefix_set(prefix, kind, nla_data(address), len);
	if (memcmp(prefix->address, nla_data(address), nla_len(address)))
		return refuse_entry(info, address, "The address has bits set past the prefix");
	return 0;
}

static int read_list(struct request *request)
{
	struct genl_info *info = request->info;
	const struct nlattr *attr;
	unsigned int count = 0;
	int left, err;

	nlmsg_for_each_attr(attr, info->nlhdr, GENL_HDRLEN, left)
		count += nla_type(attr) == KDTLS_DEVICE_A_PEER_ALLOWED;
	if (!count) {
		GENL_SET_ERR_MSG(info, "A peer needs at least one allowed source");
		return -EINVAL;
	}
	if (count > DTLS_LINK_MAX_ALLOWED) {
		GENL_SET_ERR_MSG(info, "A list has at most " __stringify(
					       DTLS_LINK_MAX_ALLOWED) " entries");
		return -E2BIG;
	}
	request->list = kdtls_allowed_list_new(count);
	if (!request->list)
		return -ENOMEM;

	nlmsg_for_each_attr(attr, info->nlhdr, GENL_HDRLEN, left) {
		if (nla_type(attr) != KDTLS_DEVICE_A_PEER_ALLOWED)
			continue;
		err = read_prefix(request, attr, &request->list->entries[--count].prefix);
		if (err)
			return err;
	}
	return 0;
}

static int read_socket(struct request *request, const struct nlattr *fd)
{
	int err;

	request->sock = sockfd_lookup(nla_get_s32(fd), &err);
	if (request->sock && kdtls_is_socket(request->sock))
		return 0;
	NL_SET_ERR_MSG_ATTR(request->info->extack, fd, "Not the descriptor of a DTLS socket");
	return request->sock ? -EPROTOTYPE : err;
}

static int check_privilege(struct sk_buff *skb, struct genl_info *info, struct kdtls_sock *dsk)
{
	if (netlink_ns_capable(skb, sock_net(&dsk->inet.sk)->user_ns, CAP_NET_ADMIN))
		return 0;
	GENL_SET_ERR_MSG(info, "CAP_NET_ADMIN is needed over the socket's network namespace too");
	return -EPERM;
}

static int put_entry(struct sk_buff *skb, const struct kdtls_prefix *prefix)
{
	struct nlattr *nest = nla_nest_start(skb, KDTLS_DEVICE_A_PEER_ALLOWED);

	if (!nest || nla_put_u16(skb, KDTLS_DEVICE_A_ALLOWED_FAMILY, families[prefix->kind]) ||
	    nla_put(skb, KDTLS_DEVICE_A_ALLOWED_ADDRESS, kdtls_address_bytes(prefix->kind),
		    prefix->address) ||
	    nla_put_u8(skb, KDTLS_DEVICE_A_ALLOWED_PREFIX_LEN, prefix->len))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static size_t peer_size(unsigned int entries)
{
	size_t entry = nla_total_size(nla_total_size(sizeof(u16)) + nla_total_size(sizeof(u8)) +
				      nla_total_size(KDTLS_ADDRESS_BYTES));

	return KDTLS_DEVICE_A_PEER_MAX * nla_total_size_64bit(sizeof(u64)) + entries * entry;
}

static int put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, KDTLS_DEVICE_A_PEER_PAD);
}

static const struct kdtls_allowed_list *list_of(const struct kdtls_peer *peer)
{
	return rcu_dereference_protected(peer->allowed, lockdep_is_held(&kdtls_device_lock));
}

static int put_attributes(struct sk_buff *skb, const struct kdtls_peer *peer, const struct net *net)
{
	const struct kdtls_allowed_list *list = list_of(peer);
	struct sock *sk = &peer->dsk->inet.sk;
	int i, err;

	BUILD_BUG_ON(KDTLS_DEVICE_A_PEER_RX_PACKETS + KDTLS_PEER_TX_DROPPED !=
		     KDTLS_DEVICE_A_PEER_TX_DROPPED);

	err = nla_put_u32(skb, KDTLS_DEVICE_A_PEER_IFINDEX, peer->device->dev->ifindex) ||
	      put_u64(skb, KDTLS_DEVICE_A_PEER_ID, peer->id) ||
	      nla_put_u32(skb, KDTLS_DEVICE_A_PEER_MTU, READ_ONCE(peer->mtu) ?: IPV6_MIN_MTU) ||
	      nla_put_u32(skb, KDTLS_DEVICE_A_PEER_PATH_CONFIRMED, peer->path_confirmed) ||
	      nla_put_u32(skb, KDTLS_DEVICE_A_PEER_PATH_LIMIT, peer->path_limit) ||
	      put_u64(skb, KDTLS_DEVICE_A_PEER_IDLE_MS,
		      jiffies64_to_msecs(jiffies - READ_ONCE(peer->last_heard)));
	if (!err && peer->type_len)
		err = nla_put_u8(skb, KDTLS_DEVICE_A_PEER_DATA_TYPE, peer->data_type);
	if (!err && net_eq(sock_net(sk), net))
		err = put_u64(skb, KDTLS_DEVICE_A_PEER_INODE, sock_i_ino(sk));
	for (i = 0; i < KDTLS_PEER_STATS && !err; i++)
		err = put_u64(skb, KDTLS_DEVICE_A_PEER_RX_PACKETS + i,
			      atomic64_read(&peer->stats[i]));
	for (i = 0; i < list->count && !err; i++)
		err = put_entry(skb, &list->entries[i].prefix);
	return err;
}

static int put_peer(struct sk_buff *skb, const struct kdtls_peer *peer, const struct net *net,
		    u32 portid, u32 seq, int flags)
{
	void *header = genlmsg_put(skb, portid, seq, &family, flags, KDTLS_DEVICE_CMD_PEER_GET);

	if (!header || put_attributes(skb, peer, net)) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

static int lock_reader(struct kdtls_sock *dsk, struct genl_info *info)
{
	unsigned long deadline = jiffies + READER_WAIT;

	while (!mutex_trylock(&dsk->rx.lock)) {
		if (time_after(jiffies, deadline)) {
			GENL_SET_ERR_MSG(info, "A receive on the socket is stalled");
			return -EAGAIN;
		}
		usleep_range(100, 1000);
	}
	return 0;
}

/* So that the device's MTU is right when the command returns. Otherwise the worker finds it. */
static int try_max_payload(struct kdtls_sock *dsk)
{
	int ret = -EAGAIN;

	if (kdtls_is_established(dsk) && kdtls_tx_trylock(dsk)) {
		ret = kdtls_query_max_payload(dsk);
		kdtls_tx_unlock(dsk);
	}
	return ret;
}

/* Returns 0 and the new peer's *@id, or an error. */
static int attach(struct request *request, struct kdtls_sock *dsk, u64 *id)
{
	struct genl_info *info = request->info;
	const struct nlattr *type = info->attrs[KDTLS_DEVICE_A_PEER_DATA_TYPE];
	const struct nlattr *replaces = info->attrs[KDTLS_DEVICE_A_PEER_REPLACES];
	struct kdtls_attachment how = {
		.list = request->list,
		.data_type = type ? nla_data(type) : NULL,
		.replaces = replaces ? nla_get_u64(replaces) : 0,
		.max_payload = try_max_payload(dsk),
	};
	int err = lock_reader(dsk, info);
	struct kdtls_peer *peer;

	if (err)
		return err;
	mutex_lock(&kdtls_device_lock);
	peer = kdtls_peer_attach(request->device, dsk, &how, info->extack);
	err = PTR_ERR_OR_ZERO(peer);
	if (!err) {
		request->list = NULL;
		*id = peer->id;
	}
	mutex_unlock(&kdtls_device_lock);
	if (!err)
		kdtls_rx_offer_to_device(dsk);
	kdtls_rx_unlock(dsk);
	return err;
}

static int add_peer(struct sk_buff *skb, struct request *request)
{
	struct genl_info *info = request->info;
	struct sk_buff *reply;
	void *header;
	int err;
	u64 id;

	if (!request->sock) {
		GENL_SET_ERR_MSG(info, "No socket is named");
		return -EINVAL;
	}
	err = check_privilege(skb, info, kdtls_sk(request->sock->sk)) ?: read_list(request);
	if (err)
		return err;

	/* Beforehand, so that a failure leaves no peer. */
	reply = genlmsg_new(nla_total_size_64bit(sizeof(id)), GFP_KERNEL);
	if (!reply)
		return -ENOMEM;
	err = attach(request, kdtls_sk(request->sock->sk), &id);
	if (err) {
		nlmsg_free(reply);
		return err;
	}
	flush_work(&request->device->mtu_work);

	header = genlmsg_put_reply(reply, info, &family, 0, KDTLS_DEVICE_CMD_PEER_ADD);
	put_u64(reply, KDTLS_DEVICE_A_PEER_ID, id);
	genlmsg_end(reply, header);
	return genlmsg_reply(reply, info);
}

static struct kdtls_peer *find_peer(const struct request *request)
{
	const struct nlattr *id = request->info->attrs[KDTLS_DEVICE_A_PEER_ID];
	struct kdtls_peer *peer = NULL;

	if (!id == !request->sock) {
		GENL_SET_ERR_MSG(request->info, "Name the peer by either its ID or its socket");
		return ERR_PTR(-EINVAL);
	}
	if (!id)
		peer = rcu_dereference_protected(kdtls_sk(request->sock->sk)->peer,
						 lockdep_is_held(&kdtls_device_lock));
	else if (nla_get_u64(id) <= request->device->last_id)
		peer = xa_load(&request->device->peers, nla_get_u64(id));
	if (peer && peer->device == request->device)
		return peer;
	GENL_SET_ERR_MSG(request->info, "The device has no such peer");
	return ERR_PTR(-ENOENT);
}

static int set_list(struct request *request, struct kdtls_peer *peer)
{
	int err = read_list(request) ?: kdtls_allowed_replace(peer, request->list);

	if (err)
		return err;
	request->list = NULL;
	kdtls_stations_forget(peer);
	return 0;
}

static int kdtls_device_set_path(struct genl_info *info, struct kdtls_peer *peer)
{
	const struct nlattr *confirmed = info->attrs[KDTLS_DEVICE_A_PEER_PATH_CONFIRMED];
	const struct nlattr *limit = info->attrs[KDTLS_DEVICE_A_PEER_PATH_LIMIT];

	if (!confirmed || !limit || nla_get_u32(confirmed) > nla_get_u32(limit)) {
		GENL_SET_ERR_MSG(info, "A path needs a confirmed size, and a limit no lower");
		return -EINVAL;
	}
	kdtls_mtu_set_path(peer, nla_get_u32(confirmed), nla_get_u32(limit));
	return 0;
}

static int describe(struct genl_info *info, const struct kdtls_peer *peer)
{
	struct sk_buff *reply = genlmsg_new(peer_size(list_of(peer)->count), GFP_KERNEL);

	if (!reply)
		return -ENOMEM;
	if (put_peer(reply, peer, genl_info_net(info), info->snd_portid, info->snd_seq, 0)) {
		nlmsg_free(reply);
		return -EMSGSIZE;
	}
	return genlmsg_reply(reply, info);
}

static int act_on_peer(struct sk_buff *skb, struct request *request)
{
	struct kdtls_peer *peer = find_peer(request);
	struct genl_info *info = request->info;
	int err;

	if (IS_ERR(peer))
		return PTR_ERR(peer);
	if (info->genlhdr->cmd == KDTLS_DEVICE_CMD_PEER_GET)
		return describe(info, peer);
	err = check_privilege(skb, info, peer->dsk);
	if (err)
		return err;
	if (info->genlhdr->cmd == KDTLS_DEVICE_CMD_PEER_SET)
		return set_list(request, peer);
	if (info->genlhdr->cmd == KDTLS_DEVICE_CMD_PATH_SET)
		return kdtls_device_set_path(info, peer);
	kdtls_peer_detach(peer);
	return 0;
}

static int kdtls_device_reserve(struct request *request)
{
	struct genl_info *info = request->info;
	int err = info->attrs[KDTLS_DEVICE_A_PEER_ALLOWED] ? read_list(request) : 0;

	if (err)
		return err;
	err = kdtls_allowed_reserve(&request->device->allowed, request->list,
				    nla_get_flag(info->attrs[KDTLS_DEVICE_A_PEER_APPEND]));
	if (err == -ENOSPC)
		GENL_SET_ERR_MSG(info, "The device has no room for more reserved prefixes");
	if (!err)
		request->list = NULL;
	return err;
}

static int kdtls_device_reply_fd(struct genl_info *info, int fd)
{
	struct sk_buff *reply = genlmsg_new(nla_total_size(sizeof(s32)), GFP_KERNEL);
	void *header;

	if (!reply)
		return -ENOMEM;
	header = genlmsg_put_reply(reply, info, &family, 0, KDTLS_DEVICE_CMD_LOCK);
	nla_put_s32(reply, KDTLS_DEVICE_A_PEER_FD, fd);
	genlmsg_end(reply, header);
	return genlmsg_reply(reply, info);
}

static int kdtls_device_give_lock(struct request *request)
{
	struct file *file = kdtls_link_lock(request->device);
	int fd, err;

	if (file == ERR_PTR(-EBUSY))
		GENL_SET_ERR_MSG(request->info, "The device is locked already");
	if (IS_ERR(file))
		return PTR_ERR(file);
	fd = get_unused_fd_flags(O_CLOEXEC);
	err = fd < 0 ? fd : kdtls_device_reply_fd(request->info, fd);
	if (!err) {
		fd_install(fd, file);
		return 0;
	}
	if (fd >= 0)
		put_unused_fd(fd);
	/* The release, which takes kdtls_device_lock, runs on the way back to user space. */
	fput(file);
	return err;
}

static int kdtls_device_act(struct sk_buff *skb, struct request *request)
{
	u8 command = request->info->genlhdr->cmd;

	lockdep_assert_held(&kdtls_device_lock);

	if (request->device->closed) {
		GENL_SET_ERR_MSG(request->info, "The device is being deleted");
		return -ENODEV;
	}
	if (command == KDTLS_DEVICE_CMD_RESERVE)
		return kdtls_device_reserve(request);
	if (command == KDTLS_DEVICE_CMD_LOCK)
		return kdtls_device_give_lock(request);
	return act_on_peer(skb, request);
}

static int run_command(struct sk_buff *skb, struct genl_info *info)
{
	/* Not from info->attrs, which ends with the last attribute of the command's policy */
	const struct nlattr *fd = nlmsg_find_attr(info->nlhdr, GENL_HDRLEN, KDTLS_DEVICE_A_PEER_FD);
	struct request request = { .info = info };
	int err;

	request.device = get_device_at(genl_info_net(info),
				       info->attrs[KDTLS_DEVICE_A_PEER_IFINDEX], info->extack);
	if (IS_ERR(request.device))
		return PTR_ERR(request.device);

	err = fd ? read_socket(&request, fd) : 0;
	if (!err && info->genlhdr->cmd == KDTLS_DEVICE_CMD_PEER_ADD) {
		err = add_peer(skb, &request);
	} else if (!err) {
		mutex_lock(&kdtls_device_lock);
		err = kdtls_device_act(skb, &request);
		mutex_unlock(&kdtls_device_lock);
	}

	kvfree(request.list);
	if (request.sock)
		sockfd_put(request.sock);
	dev_put(request.device->dev);
	return err;
}

static int start_dump(struct netlink_callback *cb)
{
	cb->min_dump_alloc = nlmsg_total_size(GENL_HDRLEN + peer_size(DTLS_LINK_MAX_ALLOWED));
	return 0;
}

/* The device is looked up for each part, so that a slow reader holds nothing. */
static int dump_peers(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct net *net = sock_net(skb->sk);
	struct kdtls_device *device;
	struct kdtls_peer *peer;
	unsigned long id;

	device = get_device_at(net,
			       nlmsg_find_attr(cb->nlh, GENL_HDRLEN, KDTLS_DEVICE_A_PEER_IFINDEX),
			       cb->extack);
	if (IS_ERR(device))
		return PTR_ERR(device);

	mutex_lock(&kdtls_device_lock);
	xa_for_each_start(&device->peers, id, peer, cb->args[0]) {
		if (put_peer(skb, peer, net, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
			     NLM_F_MULTI))
			break;
		cb->args[0] = id + 1;
	}
	mutex_unlock(&kdtls_device_lock);
	dev_put(device->dev);
	return skb->len;
}

#define COMMAND(name, kind)                                                                \
	.cmd = KDTLS_DEVICE_CMD_##name, .doit = run_command, .flags = GENL_UNS_ADMIN_PERM, \
	.policy = kind##_policy, .maxattr = ARRAY_SIZE(kind##_policy) - 1

static const struct genl_ops ops[] = {
	{ COMMAND(PEER_ADD, add) },
	{ COMMAND(PEER_SET, set) },
	{ COMMAND(PEER_DEL, name) },
	{ COMMAND(PEER_GET, name), .start = start_dump, .dumpit = dump_peers },
	{ COMMAND(PATH_SET, path) },
	{ COMMAND(RESERVE, reserve) },
	{ COMMAND(LOCK, lock) },
};

static struct genl_family family __ro_after_init = {
	.name = KDTLS_DEVICE_FAMILY_NAME,
	.version = KDTLS_DEVICE_FAMILY_VERSION,
	.netnsok = true,
	.parallel_ops = true,
	.module = THIS_MODULE,
	.ops = ops,
	.n_ops = ARRAY_SIZE(ops),
};

int __init kdtls_device_netlink_register(void)
{
	return genl_register_family(&family);
}

void kdtls_device_netlink_unregister(void)
{
	genl_unregister_family(&family);
}

MODULE_ALIAS_GENL_FAMILY(KDTLS_DEVICE_FAMILY_NAME);
