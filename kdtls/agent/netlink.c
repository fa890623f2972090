// SPDX-License-Identifier: GPL-2.0-only
/* The agent's netlink commands: registering, unregistering, and taking requests. */
#include <linux/file.h>
#include <linux/kdtls_netlink.h>
#include <linux/module.h>
#include <net/genetlink.h>

#include "agent/agent.h"
#include "agent/handle.h"
#include "agent/keyring.h"
#include "agent/request.h"

/* Room for the fixed-size attributes of a request, or of one key. */
#define FIXED_ATTRS_SIZE 128

static const struct genl_family *kdtls_agent_family __ro_after_init;

/* Sends REQUEST_READY. That fails only if the agent's queue is full, which wakes it anyway. */
void kdtls_agent_notify(struct kdtls_agent *agent)
{
	struct sk_buff *skb;
	void *header;

	lockdep_assert_held(&agent->lock);

	if (!agent->portid || agent->notified || list_empty(&agent->waiting))
		return;
	/* Must not fail: without the notification, the request would wait until it times out. */
	skb = genlmsg_new(0, GFP_KERNEL | __GFP_NOFAIL);
	header = genlmsg_put(skb, 0, 0, kdtls_agent_family, 0, KDTLS_CMD_REQUEST_READY);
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
		agent->version = info->genlhdr->version;
		net_dbg_ratelimited("agent: registered with netlink port %u\n", agent->portid);
		agent->notified = false;
		kdtls_agent_notify(agent);
	}
	mutex_unlock(&agent->lock);
	return err;
}

static void kdtls_agent_end_handshakes(struct list_head *requests)
{
	struct kdtls_agent_request *request, *next;

	list_for_each_entry_safe(request, next, requests, node) {
		if (request->is_listener)
			kdtls_agent_end_handshakes(&request->server->handshakes);
		else
			kdtls_agent_request_end(request, EOWNERDEAD);
	}
}

static void kdtls_agent_unregister(struct kdtls_agent *agent)
{
	struct kdtls_agent_request *request, *next;

	net_dbg_ratelimited("agent: netlink port %u has closed, ending its handshakes\n",
			    agent->portid);
	agent->portid = 0;
	list_for_each_entry_safe(request, next, &agent->taken, node)
		kdtls_agent_request_abandon(request);
	kdtls_agent_end_handshakes(&agent->waiting);
	/* Safe although it may be the last reference: unloading waits for the notifier. */
	module_put(THIS_MODULE);
}

static int kdtls_agent_netlink_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct netlink_notify *notify = data;
	struct kdtls_agent *agent;

	if (event != NETLINK_URELEASE || notify->protocol != NETLINK_GENERIC || !notify->portid)
		return NOTIFY_DONE;

	agent = &kdtls_net(notify->net)->agent;
	mutex_lock(&agent->lock);
	if (agent->portid == notify->portid)
		kdtls_agent_unregister(agent);
	mutex_unlock(&agent->lock);
	return NOTIFY_DONE;
}

static int kdtls_agent_nl_put_string(struct sk_buff *skb, int type,
				     const struct kdtls_agent_value *text)
{
	return text ? nla_put_string(skb, type, text->bytes) : 0;
}

static int kdtls_agent_nl_put_key(struct sk_buff *skb, int type, const struct key *key)
{
	struct nlattr *nest = nla_nest_start(skb, type);

	if (!nest || nla_put_s32(skb, KDTLS_A_KEY_SERIAL, key_serial(key)) ||
	    nla_put_string(skb, KDTLS_A_KEY_NAME, key->description) ||
	    nla_put_u32(skb, KDTLS_A_KEY_UID, from_kuid_munged(current_user_ns(), key->uid)) ||
	    nla_put_u64_64bit(skb, KDTLS_A_KEY_VERSION, kdtls_keyring_version(key),
			      KDTLS_A_KEY_PAD))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static int kdtls_agent_nl_put_settings(struct sk_buff *skb,
				       const struct kdtls_agent_settings *settings, u32 valid)
{
	unsigned int i;
	int type;

	if (kdtls_agent_nl_put_string(skb, KDTLS_A_REQUEST_PEER_NAME, settings->peer_name) ||
	    kdtls_agent_nl_put_string(skb, KDTLS_A_REQUEST_ALPN, settings->alpn) ||
	    kdtls_agent_nl_put_string(skb, KDTLS_A_REQUEST_SERVER_NAMES, settings->server_names) ||
	    kdtls_agent_nl_put_string(skb, KDTLS_A_REQUEST_CLIENT_ADDRESSES,
				      settings->client_addresses))
		return -EMSGSIZE;
	for (i = 0; i < settings->key_count; i++) {
		type = settings->trust_keys & BIT(i) ? KDTLS_A_REQUEST_TRUST :
						       KDTLS_A_REQUEST_IDENTITY;
		if ((valid & BIT(i)) && kdtls_agent_nl_put_key(skb, type, settings->keys[i]))
			return -EMSGSIZE;
	}
	return 0;
}

static u32 kdtls_agent_request_timeout_ms(const struct kdtls_agent_request *request)
{
	u32 total = kdtls_agent_settings_timeout_ms(&request->settings);

	if (request->is_listener)
		return total;
	return clamp(jiffies_delta_to_msecs(request->timer.expires - jiffies), 1U, total);
}

static int kdtls_agent_nl_put_request(struct sk_buff *skb,
				      const struct kdtls_agent_request *request, int fd)
{
	if (nla_put_s32(skb, KDTLS_A_REQUEST_FD, fd) ||
	    nla_put_u8(skb, KDTLS_A_REQUEST_ROLE,
		       request->is_listener ? DTLS_ROLE_SERVER : DTLS_ROLE_CLIENT) ||
	    nla_put_u32(skb, KDTLS_A_REQUEST_UID,
			from_kuid_munged(current_user_ns(),
					 READ_ONCE(request->dsk->inet.sk.sk_uid))) ||
	    nla_put_u32(skb, KDTLS_A_REQUEST_TIMEOUT_MS, kdtls_agent_request_timeout_ms(request)))
		return -EMSGSIZE;
	if (request->is_listener && nla_put_u64_64bit(skb, KDTLS_A_REQUEST_PORT,
						      request->server->port, KDTLS_A_REQUEST_PAD))
		return -EMSGSIZE;
	return kdtls_agent_nl_put_settings(skb, &request->settings, request->snapshot.valid);
}

static int kdtls_agent_nl_send_request(struct genl_info *info,
				       const struct kdtls_agent_request *request, int fd)
{
	size_t entry_size = FIXED_ATTRS_SIZE + nla_total_size(KDTLS_MAX_NAME + 1);
	struct sk_buff *reply;
	void *header;

	reply = genlmsg_new((1 + request->settings.key_count) * entry_size +
				    3 * nla_total_size(KDTLS_MAX_LIST + 1),
			    GFP_KERNEL);
	if (!reply)
		return -ENOMEM;
	header = genlmsg_put_reply(reply, info, kdtls_agent_family, 0, KDTLS_CMD_REQUEST_TAKE);
	if (!header || kdtls_agent_nl_put_request(reply, request, fd)) {
		nlmsg_free(reply);
		return -EMSGSIZE;
	}
	genlmsg_end(reply, header);
	/* Never return -EAGAIN here, which means that no request is waiting. */
	return genlmsg_reply(reply, info) ? -ENOBUFS : 0;
}

/* Installs the handle's descriptor only after the reply that names it has been sent. */
static int kdtls_agent_install_handle(struct genl_info *info, struct kdtls_agent_request *request)
{
	int fd = get_unused_fd_flags(O_CLOEXEC), err;
	struct kdtls_agent_handle *handle;
	struct file *file;

	if (fd < 0)
		return fd;
	file = kdtls_agent_handle_open(request, &handle);
	err = PTR_ERR_OR_ZERO(file) ?: kdtls_agent_nl_send_request(info, request, fd);
	if (err) {
		if (!IS_ERR(file))
			fput(file);
		put_unused_fd(fd);
		return err;
	}

	kdtls_agent_handle_attach(handle, request);
	list_move_tail(&request->node, &handle->agent->taken);
	fd_install(fd, file);
	return 0;
}

int kdtls_agent_request_take_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct kdtls_agent *agent = &kdtls_net(genl_info_net(info))->agent;
	struct kdtls_agent_request *request;
	int err = -EPERM;

	mutex_lock(&agent->lock);
	if (agent->portid && agent->portid == info->snd_portid) {
		request = kdtls_agent_request_next(agent);
		err = request ? kdtls_agent_install_handle(info, request) : -EAGAIN;
		if (!request)
			agent->notified = false;
	} else {
		GENL_SET_ERR_MSG(info, "this socket is not the agent");
	}
	mutex_unlock(&agent->lock);
	return err;
}

static struct notifier_block kdtls_agent_netlink_notifier = {
	.notifier_call = kdtls_agent_netlink_event,
};

int __init kdtls_agents_init(const struct genl_family *module_family)
{
	int err;

	kdtls_agent_family = module_family;
	err = kdtls_keyring_register();
	if (err) {
		pr_err("cannot register the key type: %pe\n", ERR_PTR(err));
		return err;
	}
	err = netlink_register_notifier(&kdtls_agent_netlink_notifier);
	if (err) {
		pr_err("cannot register the netlink notifier: %pe\n", ERR_PTR(err));
		kdtls_keyring_unregister();
	}
	return err;
}

void kdtls_agents_exit(void)
{
	netlink_unregister_notifier(&kdtls_agent_netlink_notifier);
	kdtls_keyring_unregister();
}
