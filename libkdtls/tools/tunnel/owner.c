// SPDX-License-Identifier: MIT
/*
 * Whose a device is. Its alias marks it as a tunnel's, and the running tunnel holds its lock.
 * The kernel frees that when the process ends, and gives it only to CAP_NET_ADMIN.
 */
#include <inttypes.h>
#include <sys/random.h>

#include "../command.h"
#include "device.h"

#include <linux/rtnetlink.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

#define MARK "kdtls tunnel v2 "

struct link {
	const char *name;
	char alias[ALIAS_SIZE];
	int ifindex;
};

/* Completes a search by name, or else by alias. */
static int match_link(struct nl_msg *message, void *arg)
{
	struct nlmsghdr *header = nlmsg_hdr(message);
	struct ifinfomsg *info = nlmsg_data(header);
	struct nlattr *name = nlmsg_find_attr(header, sizeof(*info), IFLA_IFNAME);
	struct nlattr *alias = nlmsg_find_attr(header, sizeof(*info), IFLA_IFALIAS);
	struct link *link = arg;

	if (link->name ? !name || nla_strcmp(name, link->name) :
			 !alias || nla_strcmp(alias, link->alias))
		return NL_OK;
	link->ifindex = info->ifi_index;
	if (alias)
		nla_strlcpy(link->alias, alias, sizeof(link->alias));
	return NL_STOP;
}

/* Returns NULL and sets errno if it fails. */
static struct nl_sock *open_rtnetlink(void)
{
	struct nl_sock *netlink = nl_socket_alloc();

	if (netlink && !nl_connect(netlink, NETLINK_ROUTE))
		return netlink;
	nl_socket_free(netlink);
	return NULL;
}

/* Returns false if it cannot tell whether there is such a link. */
static bool find_link(struct link *link)
{
	int code;

	do {
		struct nl_sock *netlink = open_rtnetlink();
		struct ifinfomsg all = {};

		if (!netlink)
			return false;
		nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, match_link, link);
		code = nl_send_simple(netlink, RTM_GETLINK, NLM_F_DUMP, &all, sizeof(all));
		if (code >= 0)
			code = nl_recvmsgs_default(netlink);
		nl_socket_free(netlink);
	} while (code == -NLE_DUMP_INTR);
	return code >= 0;
}

int owner_find(const char *alias)
{
	struct link link = {};

	strcpy(link.alias, alias);
	return find_link(&link) ? link.ifindex : -1;
}

static void set_alias(const struct device *device)
{
	struct nl_msg *request = allocated(nlmsg_alloc_simple(RTM_SETLINK, 0));
	struct ifinfomsg info = { .ifi_index = device->ifindex };
	struct nl_sock *netlink = open_rtnetlink();
	int code;

	if (!netlink)
		err(EXIT_FAILURE, "cannot open a netlink socket");
	nlmsg_append(request, &info, sizeof(info), NLMSG_ALIGNTO);
	nla_put(request, IFLA_IFALIAS, strlen(device->alias), device->alias);
	code = nl_send_sync(netlink, request);
	if (code < 0)
		errx(EXIT_FAILURE, "cannot mark the device %s: %s", device->name,
		     nl_geterror(code));
	nl_socket_free(netlink);
}

/* The descriptor stays open, so the lock lasts as long as the process. */
static void take_lock(int ifindex, const char *name)
{
	struct kdtls_error error;

	if (kdtls_device_lock(ifindex, &error) >= 0)
		return;
	if (error.errnum != EBUSY)
		fail(&error);
	errx(EXIT_FAILURE, "the device %s is already in use by a running tunnel; %s", name,
	     "give another --dev");
}

static const char *mark_for(bool ethernet)
{
	return ethernet ? MARK "ethernet " : MARK "ip ";
}

static bool has_mark(const struct link *link, const char *mark)
{
	return !strncmp(link->alias, mark, strlen(mark));
}

static void inherit(struct device *device, const struct link *link, bool ethernet)
{
	if (!has_mark(link, MARK))
		errx(EXIT_FAILURE, "there is already a device %s; delete it, or give another --dev",
		     link->name);
	take_lock(link->ifindex, link->name);
	if (!has_mark(link, mark_for(ethernet)))
		errx(EXIT_FAILURE,
		     "there is already a device %s, left by a tunnel %s --ethernet; %s", link->name,
		     ethernet ? "without" : "with", "delete it, or give another --dev");
	strcpy(device->alias, link->alias);
	device->ifindex = link->ifindex;
	device->keep = true;
	warnx("taking over the device %s, which an earlier run has left", link->name);
}

static void create(struct device *device, const struct tunnel_settings *settings)
{
	enum dtls_link_mode mode = settings->ethernet ? DTLS_LINK_ETHERNET : DTLS_LINK_IP;
	struct kdtls_error error;
	uint64_t token;
	int ifindex;

	if (getrandom(&token, sizeof(token), 0) < 0)
		err(EXIT_FAILURE, "cannot get random numbers");
	snprintf(device->alias, ALIAS_SIZE, "%s%016" PRIx64, mark_for(settings->ethernet), token);
	ifindex = kdtls_device_create(settings->device, mode, &error);
	if (ifindex < 0)
		fail(&error);
	device->ifindex = ifindex;
	/* Before the mark, which invites other tunnels to try the lock. */
	take_lock(ifindex, device->name);
	set_alias(device);
}

void owner_acquire(struct device *device, const struct tunnel_settings *settings)
{
	struct link link = { .name = settings->device };

	snprintf(device->name, sizeof(device->name), "%s", settings->device);
	if (!find_link(&link))
		err(EXIT_FAILURE, "cannot list the network devices");
	if (link.ifindex)
		inherit(device, &link, settings->ethernet);
	else
		create(device, settings);
}
