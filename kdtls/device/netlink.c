// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family of uapi/kdtls-device.yaml. */
#include <linux/delay.h>
#include <linux/file.h>
#include <linux/module.h>
#include <net/genetlink.h>

#include "device/device.h"
#include "device/nlattr.h"
#include "rx/input.h"
#include "socket/io.h"
#include "tx/control.h"
#include "tx/encrypt.h"

/* A reader can block while it holds rx.lock, so netlink waits no longer than this for it. */
#define RX_LOCK_TIMEOUT (2 * HZ)

/**
 * struct kdtls_device_nl_ctx - the objects that one command refers to
 * @info: the command
 * @device: a reference to its net_device is held
 * @sock: a reference, or NULL if the command has no descriptor
 * @list: the parsed prefixes; NULL if there are none, or once the table owns them
 */
struct kdtls_device_nl_ctx {
	struct genl_info *info;
	struct kdtls_device *device;
	struct socket *sock;
	struct kdtls_allowed_list *list;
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
	[KDTLS_DEVICE_A_PEER_APPEND] = { .type = NLA_U64 },
	[KDTLS_DEVICE_A_PEER_MORE] = { .type = NLA_U64 },
};

static const struct nla_policy lock_policy[] = {
	[KDTLS_DEVICE_A_PEER_IFINDEX] = { .type = NLA_U32 },
};

static const struct nla_policy fallback_policy[] = {
	[KDTLS_DEVICE_A_PEER_IFINDEX] = { .type = NLA_U32 },
	[KDTLS_DEVICE_A_PEER_ALLOWED] = NLA_POLICY_NESTED(allowed_policy),
};

static struct genl_family kdtls_device_nl_family;

/* The caller must dev_put() the device. */
static struct kdtls_device *kdtls_device_nl_get_device(struct net *net,
						       const struct nlattr *ifindex,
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

static int kdtls_device_nl_get_socket(struct kdtls_device_nl_ctx *ctx, const struct nlattr *fd)
{
	int err;

	ctx->sock = sockfd_lookup(nla_get_s32(fd), &err);
	if (ctx->sock && kdtls_is_socket(ctx->sock))
		return 0;
	NL_SET_ERR_MSG_ATTR(ctx->info->extack, fd, "Not the descriptor of a DTLS socket");
	return ctx->sock ? -EPROTOTYPE : err;
}

static int kdtls_device_nl_check_privilege(struct sk_buff *skb, struct genl_info *info,
					   struct kdtls_sock *dsk)
{
	if (netlink_ns_capable(skb, sock_net(&dsk->inet.sk)->user_ns, CAP_NET_ADMIN))
		return 0;
	GENL_SET_ERR_MSG(info, "CAP_NET_ADMIN is needed over the socket's network namespace too");
	return -EPERM;
}

static int kdtls_device_nl_put_peer(struct sk_buff *skb, struct kdtls_device_peer *peer,
				    const struct net *net, u32 portid, u32 seq, int flags)
{
	void *header = genlmsg_put(skb, portid, seq, &kdtls_device_nl_family, flags,
				   KDTLS_DEVICE_CMD_PEER_GET);

	if (!header || kdtls_device_nl_put_peer_attrs(skb, peer, net)) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

static int kdtls_device_nl_lock_rx(struct kdtls_sock *dsk, struct genl_info *info)
{
	unsigned long deadline = jiffies + RX_LOCK_TIMEOUT;

	while (!kdtls_rx_trylock(dsk)) {
		if (time_after(jiffies, deadline)) {
			GENL_SET_ERR_MSG(info, "A receive on the socket is stalled");
			return -EAGAIN;
		}
		usleep_range(100, 1000);
	}
	return 0;
}

/* Best effort, so that the MTU is right when the command returns. Otherwise the worker sets it. */
static int kdtls_device_nl_try_max_payload(struct kdtls_sock *dsk)
{
	int ret = -EAGAIN;

	if (kdtls_is_established(dsk) && kdtls_tx_trylock(dsk)) {
		ret = kdtls_tx_query_max_payload(dsk);
		kdtls_tx_unlock(dsk);
	}
	return ret;
}

/* Returns 0 and the new peer's *@id, or an error. */
static int kdtls_device_nl_attach(struct kdtls_device_nl_ctx *ctx, struct kdtls_sock *dsk, u64 *id)
{
	struct genl_info *info = ctx->info;
	const struct nlattr *type = info->attrs[KDTLS_DEVICE_A_PEER_DATA_TYPE];
	const struct nlattr *replaces = info->attrs[KDTLS_DEVICE_A_PEER_REPLACES];
	struct kdtls_peer_config config = {
		.list = ctx->list,
		.data_type = type ? nla_data(type) : NULL,
		.replaces = replaces ? nla_get_u64(replaces) : 0,
		.max_payload = kdtls_device_nl_try_max_payload(dsk),
	};
	int err = kdtls_device_nl_lock_rx(dsk, info);
	struct kdtls_device_peer *peer;

	if (err)
		return err;
	mutex_lock(&kdtls_device_mutex);
	peer = kdtls_peer_attach(ctx->device, dsk, &config, info->extack);
	err = PTR_ERR_OR_ZERO(peer);
	if (!err) {
		ctx->list = NULL;
		*id = peer->id;
	}
	mutex_unlock(&kdtls_device_mutex);
	if (!err)
		kdtls_rx_offer_to_device(dsk);
	kdtls_rx_unlock(dsk);
	return err;
}

static int kdtls_device_nl_peer_add(struct sk_buff *skb, struct kdtls_device_nl_ctx *ctx)
{
	struct genl_info *info = ctx->info;
	struct sk_buff *reply;
	void *header;
	int err;
	u64 id;

	if (!ctx->sock) {
		GENL_SET_ERR_MSG(info, "No socket is named");
		return -EINVAL;
	}
	err = kdtls_device_nl_check_privilege(skb, info, kdtls_sk(ctx->sock->sk)) ?:
		      kdtls_device_nl_parse_list(ctx->info, ctx->device->ethernet, &ctx->list);
	if (err)
		return err;

	/* Allocate the reply first, so that running out of memory leaves no peer attached. */
	reply = genlmsg_new(nla_total_size_64bit(sizeof(id)), GFP_KERNEL);
	if (!reply)
		return -ENOMEM;
	err = kdtls_device_nl_attach(ctx, kdtls_sk(ctx->sock->sk), &id);
	if (err) {
		nlmsg_free(reply);
		return err;
	}
	flush_work(&ctx->device->mtu_work);

	header = genlmsg_put_reply(reply, info, &kdtls_device_nl_family, 0,
				   KDTLS_DEVICE_CMD_PEER_ADD);
	kdtls_device_nl_put_u64(reply, KDTLS_DEVICE_A_PEER_ID, id);
	genlmsg_end(reply, header);
	return genlmsg_reply(reply, info);
}

static struct kdtls_device_peer *kdtls_device_nl_find_peer(const struct kdtls_device_nl_ctx *ctx)
{
	const struct nlattr *id = ctx->info->attrs[KDTLS_DEVICE_A_PEER_ID];
	struct kdtls_device_peer *peer = NULL;

	if (!id == !ctx->sock) {
		GENL_SET_ERR_MSG(ctx->info, "Name the peer by either its ID or its socket");
		return ERR_PTR(-EINVAL);
	}
	if (!id)
		peer = rcu_dereference_protected(kdtls_sk(ctx->sock->sk)->peer,
						 lockdep_is_held(&kdtls_device_mutex));
	else if (nla_get_u64(id) <= ctx->device->last_id)
		peer = xa_load(&ctx->device->peers, nla_get_u64(id));
	if (peer && peer->device == ctx->device)
		return peer;
	GENL_SET_ERR_MSG(ctx->info, "The device has no such peer");
	return ERR_PTR(-ENOENT);
}

static int kdtls_device_nl_peer_set(struct kdtls_device_nl_ctx *ctx, struct kdtls_device_peer *peer)
{
	int err = kdtls_device_nl_parse_list(ctx->info, ctx->device->ethernet, &ctx->list) ?:
			  kdtls_allowed_replace(peer, ctx->list);

	if (err)
		return err;
	ctx->list = NULL;
	kdtls_fdb_flush(peer);
	return 0;
}

static int kdtls_device_nl_path_set(struct genl_info *info, struct kdtls_device_peer *peer)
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

static int kdtls_device_nl_peer_get(struct genl_info *info, struct kdtls_device_peer *peer)
{
	struct sk_buff *reply = genlmsg_new(kdtls_device_nl_peer_size(kdtls_peer_list(peer)->count),
					    GFP_KERNEL);

	if (!reply)
		return -ENOMEM;
	if (kdtls_device_nl_put_peer(reply, peer, genl_info_net(info), info->snd_portid,
				     info->snd_seq, 0)) {
		nlmsg_free(reply);
		return -EMSGSIZE;
	}
	return genlmsg_reply(reply, info);
}

static int kdtls_device_nl_peer_cmd(struct sk_buff *skb, struct kdtls_device_nl_ctx *ctx)
{
	struct kdtls_device_peer *peer = kdtls_device_nl_find_peer(ctx);
	struct genl_info *info = ctx->info;
	int err;

	if (IS_ERR(peer))
		return PTR_ERR(peer);
	if (info->genlhdr->cmd == KDTLS_DEVICE_CMD_PEER_GET)
		return kdtls_device_nl_peer_get(info, peer);
	err = peer->fallback ? 0 : kdtls_device_nl_check_privilege(skb, info, peer->dsk);
	if (err)
		return err;
	if (info->genlhdr->cmd == KDTLS_DEVICE_CMD_PEER_SET)
		return kdtls_device_nl_peer_set(ctx, peer);
	if (info->genlhdr->cmd == KDTLS_DEVICE_CMD_PATH_SET)
		return kdtls_device_nl_path_set(info, peer);
	kdtls_peer_detach(peer);
	return 0;
}

static int kdtls_device_nl_stage(struct kdtls_device_nl_ctx *ctx)
{
	int err = kdtls_device_nl_parse_list(ctx->info, ctx->device->ethernet, &ctx->list) ?:
			  kdtls_allowed_stage(&ctx->device->allowed, ctx->list);

	if (err == -ENOSPC)
		GENL_SET_ERR_MSG(ctx->info, "The device has no room for more reserved prefixes");
	if (!err)
		ctx->list = NULL;
	return err;
}

/* A list may span several messages, and takes effect with the last or not at all. */
static int kdtls_device_nl_reserve(struct kdtls_device_nl_ctx *ctx)
{
	struct genl_info *info = ctx->info;
	const struct nlattr *append = info->attrs[KDTLS_DEVICE_A_PEER_APPEND];
	const struct nlattr *more = info->attrs[KDTLS_DEVICE_A_PEER_MORE];
	struct kdtls_allowed *table = &ctx->device->allowed;
	int err;

	if (!append) {
		kdtls_allowed_discard_staged(table);
	} else if (!table->staged || table->staged_tag != nla_get_u64(append)) {
		GENL_SET_ERR_MSG(info, "The list that this message continues has been discarded");
		return -ESTALE;
	}
	err = more || info->attrs[KDTLS_DEVICE_A_PEER_ALLOWED] ? kdtls_device_nl_stage(ctx) : 0;
	if (err)
		kdtls_allowed_discard_staged(table);
	else if (more)
		table->staged_tag = nla_get_u64(more);
	else
		kdtls_allowed_commit_staged(table);
	return err;
}

/* The reply has a peer's @id too, unless that is 0. */
static int kdtls_device_nl_reply_fd(struct genl_info *info, int fd, u64 id)
{
	struct sk_buff *reply =
		genlmsg_new(nla_total_size(sizeof(s32)) + nla_total_size_64bit(sizeof(id)),
			    GFP_KERNEL);
	void *header;

	if (!reply)
		return -ENOMEM;
	header = genlmsg_put_reply(reply, info, &kdtls_device_nl_family, 0, info->genlhdr->cmd);
	nla_put_s32(reply, KDTLS_DEVICE_A_PEER_FD, fd);
	if (id)
		kdtls_device_nl_put_u64(reply, KDTLS_DEVICE_A_PEER_ID, id);
	genlmsg_end(reply, header);
	return genlmsg_reply(reply, info);
}

/* Consumes @file, and replies with the caller's new descriptor for it. */
static int kdtls_device_nl_give_file(struct genl_info *info, struct file *file, u64 id)
{
	int fd = get_unused_fd_flags(O_CLOEXEC);
	int err = fd < 0 ? fd : kdtls_device_nl_reply_fd(info, fd, id);

	if (!err) {
		fd_install(fd, file);
		return 0;
	}
	if (fd >= 0)
		put_unused_fd(fd);
	/* The release, which takes kdtls_device_mutex, runs on the way back to user space. */
	fput(file);
	return err;
}

static int kdtls_device_nl_lock(struct kdtls_device_nl_ctx *ctx)
{
	struct file *file = kdtls_link_lock(ctx->device);

	if (file == ERR_PTR(-EBUSY))
		GENL_SET_ERR_MSG(ctx->info, "The device is locked already");
	return IS_ERR(file) ? PTR_ERR(file) : kdtls_device_nl_give_file(ctx->info, file, 0);
}

static int kdtls_device_nl_fallback_open(struct sk_buff *skb, struct kdtls_device_nl_ctx *ctx)
{
	struct kdtls_device_peer *peer;
	struct file *file;
	int err;
	u64 id;

	if (ctx->device->ethernet) {
		GENL_SET_ERR_MSG(ctx->info, "A fallback peer needs a device in IP mode");
		return -EOPNOTSUPP;
	}
	err = kdtls_device_nl_parse_list(ctx->info, false, &ctx->list);
	if (err)
		return err;
	file = kdtls_fallback_create(NETLINK_CB(skb).sk);
	if (IS_ERR(file))
		return PTR_ERR(file);

	mutex_lock(&kdtls_device_mutex);
	peer = kdtls_fallback_attach(ctx->device, file, ctx->list, ctx->info->extack);
	id = IS_ERR(peer) ? 0 : peer->id;
	mutex_unlock(&kdtls_device_mutex);
	if (!id) {
		fput(file);
		return PTR_ERR(peer);
	}
	ctx->list = NULL;
	flush_work(&ctx->device->mtu_work);
	return kdtls_device_nl_give_file(ctx->info, file, id);
}

static int kdtls_device_nl_dispatch(struct sk_buff *skb, struct kdtls_device_nl_ctx *ctx)
{
	u8 command = ctx->info->genlhdr->cmd;

	lockdep_assert_held(&kdtls_device_mutex);

	if (ctx->device->closed) {
		GENL_SET_ERR_MSG(ctx->info, "The device is being deleted");
		return -ENODEV;
	}
	if (command == KDTLS_DEVICE_CMD_RESERVE)
		return kdtls_device_nl_reserve(ctx);
	if (command == KDTLS_DEVICE_CMD_LOCK)
		return kdtls_device_nl_lock(ctx);
	return kdtls_device_nl_peer_cmd(skb, ctx);
}

static int kdtls_device_nl_doit(struct sk_buff *skb, struct genl_info *info)
{
	/* Not from info->attrs, which ends at the last attribute of this command's policy. */
	const struct nlattr *fd = nlmsg_find_attr(info->nlhdr, GENL_HDRLEN, KDTLS_DEVICE_A_PEER_FD);
	struct kdtls_device_nl_ctx ctx = { .info = info };
	int err;

	ctx.device = kdtls_device_nl_get_device(genl_info_net(info),
						info->attrs[KDTLS_DEVICE_A_PEER_IFINDEX],
						info->extack);
	if (IS_ERR(ctx.device))
		return PTR_ERR(ctx.device);

	err = fd ? kdtls_device_nl_get_socket(&ctx, fd) : 0;
	if (!err && info->genlhdr->cmd == KDTLS_DEVICE_CMD_PEER_ADD) {
		err = kdtls_device_nl_peer_add(skb, &ctx);
	} else if (!err && info->genlhdr->cmd == KDTLS_DEVICE_CMD_FALLBACK_OPEN) {
		err = kdtls_device_nl_fallback_open(skb, &ctx);
	} else if (!err) {
		mutex_lock(&kdtls_device_mutex);
		err = kdtls_device_nl_dispatch(skb, &ctx);
		mutex_unlock(&kdtls_device_mutex);
	}

	kvfree(ctx.list);
	if (ctx.sock)
		sockfd_put(ctx.sock);
	dev_put(ctx.device->dev);
	return err;
}

static int kdtls_device_nl_dump_start(struct netlink_callback *cb)
{
	cb->min_dump_alloc =
		nlmsg_total_size(GENL_HDRLEN + kdtls_device_nl_peer_size(DTLS_LINK_MAX_ALLOWED));
	return 0;
}

/* Looks up the device again for each part of the dump, so that a slow reader pins nothing. */
static int kdtls_device_nl_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct net *net = sock_net(skb->sk);
	struct kdtls_device *device;
	struct kdtls_device_peer *peer;
	unsigned long id;

	device = kdtls_device_nl_get_device(net,
					    nlmsg_find_attr(cb->nlh, GENL_HDRLEN,
							    KDTLS_DEVICE_A_PEER_IFINDEX),
					    cb->extack);
	if (IS_ERR(device))
		return PTR_ERR(device);

	mutex_lock(&kdtls_device_mutex);
	xa_for_each_start(&device->peers, id, peer, cb->args[0]) {
		if (kdtls_device_nl_put_peer(skb, peer, net, NETLINK_CB(cb->skb).portid,
					     cb->nlh->nlmsg_seq, NLM_F_MULTI))
			break;
		cb->args[0] = id + 1;
	}
	mutex_unlock(&kdtls_device_mutex);
	dev_put(device->dev);
	return skb->len;
}

#define COMMAND(name, kind)                                           \
	.cmd = KDTLS_DEVICE_CMD_##name, .doit = kdtls_device_nl_doit, \
	.flags = GENL_UNS_ADMIN_PERM, .policy = kind##_policy,        \
	.maxattr = ARRAY_SIZE(kind##_policy) - 1

static const struct genl_ops kdtls_device_nl_ops[] = {
	{ COMMAND(PEER_ADD, add) },
	{ COMMAND(PEER_SET, set) },
	{ COMMAND(PEER_DEL, name) },
	{ COMMAND(PEER_GET, name), .start = kdtls_device_nl_dump_start,
	  .dumpit = kdtls_device_nl_dumpit },
	{ COMMAND(PATH_SET, path) },
	{ COMMAND(RESERVE, reserve) },
	{ COMMAND(LOCK, lock) },
	{ COMMAND(FALLBACK_OPEN, fallback) },
};

static struct genl_family kdtls_device_nl_family __ro_after_init = {
	.name = KDTLS_DEVICE_FAMILY_NAME,
	.version = KDTLS_DEVICE_FAMILY_VERSION,
	.netnsok = true,
	.parallel_ops = true,
	.module = THIS_MODULE,
	.ops = kdtls_device_nl_ops,
	.n_ops = ARRAY_SIZE(kdtls_device_nl_ops),
};

int __init kdtls_device_netlink_register(void)
{
	return genl_register_family(&kdtls_device_nl_family);
}

void kdtls_device_netlink_unregister(void)
{
	genl_unregister_family(&kdtls_device_nl_family);
}

MODULE_ALIAS_GENL_FAMILY(KDTLS_DEVICE_FAMILY_NAME);
