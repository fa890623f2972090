// SPDX-License-Identifier: GPL-2.0-only
/* The agent's part of the netlink family: coming, going, and taking requests. */
#include <linux/file.h>
#include <linux/kdtls_netlink.h>
#include <linux/module.h>
#include <net/genetlink.h>

#include "handle.h"
#include "keyring.h"

/* Room for a request's numbers, or for a key's */
#define NUMBERS_SIZE 128

/* This fails only if the agent has other messages to wake it. */
void kdtls_agent_notify(struct kdtls_agent *agent)
{
	struct sk_buff *skb;
	void *header;

	lockdep_assert_held(&agent->lock);

	if (!agent->portid || agent->notified || list_empty(&agent->waiting))
		return;
	/* Or the request would wait for its deadline. */
	skb = genlmsg_new(0, GFP_KERNEL | __GFP_NOFAIL);
	header = genlmsg_put(skb, 0, 0, &kdtls_family, 0, KDTLS_CMD_REQUEST_READY);
	genlmsg_end(skb, header);
	agent->notified = !genlmsg_unicast(agent->net, skb, agent->portid);
}

int kdtls_agent_register_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct kdtls_agent *agent = &kdtls_net(genl_info_net(info))->agent;
	int err = 0;

	if (!info->snd_portid)
		return -EINVAL;

	mutex_lock(&agent->lock);
	if (agent->portid) {
		GENL_SET_ERR_MSG(info, "this network namespace already has an agent");
		err = -EBUSY;
	} else if (!try_module_get(THIS_MODULE)) {
		err = -ENODEV;
	} else {
		agent->portid = info->snd_portid;
		agent->notified = false;
		kdtls_agent_notify(agent);
	}
	mutex_unlock(&agent->lock);
	return err;
}

static void end_handshakes(struct list_head *requests)
{
	struct kdtls_request *request, *next;

	list_for_each_entry_safe(request, next, requests, node) {
		if (request->listens)
			end_handshakes(&request->server->shaking);
		else
			kdtls_request_end(request, EOWNERDEAD);
	}
}

static void unregister(struct kdtls_agent *agent)
{
	struct kdtls_request *request, *next;

	agent->portid = 0;
	list_for_each_entry_safe(request, next, &agent->taken, node)
		kdtls_request_abandon(request);
	end_handshakes(&agent->waiting);
	/* Unloading waits for the notifier to return. */
	module_put(THIS_MODULE);
}

static int netlink_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct netlink_notify *notice = data;
	struct kdtls_agent *agent;

	if (event != NETLINK_URELEASE || notice->protocol != NETLINK_GENERIC || !notice->portid)
		return NOTIFY_DONE;

	agent = &kdtls_net(notice->net)->agent;
	mutex_lock(&agent->lock);
	if (agent->portid == notice->portid)
		unregister(agent);
	mutex_unlock(&agent->lock);
	return NOTIFY_DONE;
}

static int put_text(struct sk_buff *skb, int type, const struct kdtls_text *text)
{
	return text ? nla_put_string(skb, type, text->bytes) : 0;
}

static int put_key(struct sk_buff *skb, int type, const struct key *key)
{
	struct nlattr *nest = nla_nest_start(skb, type);

	if (!nest || nla_put_s32(skb, KDTLS_A_KEY_SERIAL, key_serial(key)) ||
	    nla_put_string(skb, KDTLS_A_KEY_NAME, key->description) ||
	    nla_put_u64_64bit(skb, KDTLS_A_KEY_VERSION, kdtls_keyring_version(key),
			      KDTLS_A_KEY_PAD))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static int put_settings(struct sk_buff *skb, const struct kdtls_settings *settings, u32 valid)
{
	unsigned int i;
	int type;

	if (put_text(skb, KDTLS_A_REQUEST_PEER_NAME, settings->peer_name) ||
	    put_text(skb, KDTLS_A_REQUEST_ALPN, settings->alpn) ||
	    put_text(skb, KDTLS_A_REQUEST_SERVER_NAMES, settings->server_names))
		return -EMSGSIZE;
	for (i = 0; i < settings->key_count; i++) {
		type = settings->trust_keys & BIT(i) ? KDTLS_A_REQUEST_TRUST :
						       KDTLS_A_REQUEST_IDENTITY;
		if ((valid & BIT(i)) && put_key(skb, type, settings->keys[i]))
			return -EMSGSIZE;
	}
	return 0;
}

static u32 timeout_ms(const struct kdtls_request *request)
{
	u32 whole = kdtls_settings_timeout_ms(&request->settings);

	if (request->listens)
		return whole;
	return clamp(jiffies_delta_to_msecs(request->deadline.expires - jiffies), 1U, whole);
}

static int put_request(struct sk_buff *skb, const struct kdtls_request *request, int fd)
{
	if (nla_put_s32(skb, KDTLS_A_REQUEST_FD, fd) ||
	    nla_put_u8(skb, KDTLS_A_REQUEST_ROLE,
		       request->listens ? DTLS_ROLE_SERVER : DTLS_ROLE_CLIENT) ||
	    nla_put_u32(skb, KDTLS_A_REQUEST_UID,
			from_kuid_munged(current_user_ns(),
					 READ_ONCE(request->dsk->inet.sk.sk_uid))) ||
	    nla_put_u32(skb, KDTLS_A_REQUEST_TIMEOUT_MS, timeout_ms(request)))
		return -EMSGSIZE;
	if (request->listens && nla_put_u64_64bit(skb, KDTLS_A_REQUEST_PORT, request->server->port,
						  KDTLS_A_REQUEST_PAD))
		return -EMSGSIZE;
	return put_settings(skb, &request->settings, request->stamp.valid);
}

static int describe(struct genl_info *info, const struct kdtls_request *request, int fd)
{
	size_t each = NUMBERS_SIZE + nla_total_size(KDTLS_MAX_NAME + 1);
	struct sk_buff *reply;
	void *header;

	reply = genlmsg_new((1 + request->settings.key_count) * each +
				    2 * nla_total_size(KDTLS_MAX_LIST + 1),
			    GFP_KERNEL);
	if (!reply)
		return -ENOMEM;
	header = genlmsg_put_reply(reply, info, &kdtls_family, 0, KDTLS_CMD_REQUEST_TAKE);
	if (!header || put_request(reply, request, fd)) {
		nlmsg_free(reply);
		return -EMSGSIZE;
	}
	genlmsg_end(reply, header);
	/* EAGAIN would say that nothing waits. */
	return genlmsg_reply(reply, info) ? -ENOBUFS : 0;
}

/* The descriptor exists only if the agent has been told of it. */
static int hand_out(struct genl_info *info, struct kdtls_request *request)
{
	int fd = get_unused_fd_flags(O_CLOEXEC), err;
	struct kdtls_handle *handle;
	struct file *file;

	if (fd < 0)
		return fd;
	file = kdtls_handle_open(request, &handle);
	err = PTR_ERR_OR_ZERO(file) ?: describe(info, request, fd);
	if (err) {
		if (!IS_ERR(file))
			fput(file);
		put_unused_fd(fd);
		return err;
	}

	kdtls_handle_attach(handle, request);
	list_move_tail(&request->node, &handle->agent->taken);
	fd_install(fd, file);
	return 0;
}

int kdtls_request_take_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct kdtls_agent *agent = &kdtls_net(genl_info_net(info))->agent;
	struct kdtls_request *request;
	int err = -EPERM;

	mutex_lock(&agent->lock);
	if (agent->portid && agent->portid == info->snd_portid) {
		request = kdtls_request_next(agent);
		err = request ? hand_out(info, request) : -EAGAIN;
		if (!request)
			agent->notified = false;
	} else {
		GENL_SET_ERR_MSG(info, "this socket is not the agent");
	}
	mutex_unlock(&agent->lock);
	return err;
}

static struct notifier_block notifier = { .notifier_call = netlink_event };

int __init kdtls_agents_init(void)
{
	int err = kdtls_keyring_register();

	if (err)
		return err;
	err = netlink_register_notifier(&notifier);
	if (err)
		kdtls_keyring_unregister();
	return err;
}

void kdtls_agents_exit(void)
{
	netlink_unregister_notifier(&notifier);
	kdtls_keyring_unregister();
}
