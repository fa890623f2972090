// SPDX-License-Identifier: MIT
/*
 * Whose a device is. Its alias has the name of an abstract socket, which its owner keeps
 * bound. So whoever can bind that knows that the owner has died, and is the only heir.
 */
#include <inttypes.h>
#include <sys/random.h>
#include <sys/un.h>

#include "../command.h"
#include "device.h"

#include <linux/rtnetlink.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

#define MARK "kdtls tunnel v1 "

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

static struct nl_sock *open_rtnetlink(void)
{
	struct nl_sock *netlink = allocated(nl_socket_alloc());

	if (nl_connect(netlink, NETLINK_ROUTE))
		err(EXIT_FAILURE, "cannot open a netlink socket");
	return netlink;
}

static void find_link(struct link *link)
{
	int code;

	do {
		struct nl_sock *netlink = open_rtnetlink();
		struct ifinfomsg all = {};

		nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, match_link, link);
		code = nl_send_simple(netlink, RTM_GETLINK, NLM_F_DUMP, &all, sizeof(all));
		if (code >= 0)
			code = nl_recvmsgs_default(netlink);
		nl_socket_free(netlink);
	} while (code == -NLE_DUMP_INTR);
}

int owner_find(const char *alias)
{
	struct link link = {};

	strcpy(link.alias, alias);
	find_link(&link);
	return link.ifindex;
}

static void set_alias(const struct device *device)
{
	struct nl_msg *request = allocated(nlmsg_alloc_simple(RTM_SETLINK, 0));
	struct ifinfomsg info = { .ifi_index = device->ifindex };
	struct nl_sock *netlink = open_rtnetlink();
	int code;

	nlmsg_append(request, &info, sizeof(info), NLMSG_ALIGNTO);
	nla_put(request, IFLA_IFALIAS, strlen(device->alias), device->alias);
	code = nl_send_sync(netlink, request);
	if (code < 0)
		errx(EXIT_FAILURE, "cannot mark the device %s: %s", device->name,
		     nl_geterror(code));
	nl_socket_free(netlink);
}

/* The lock lasts as long as the process. */
static bool take_lock(const char *alias)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int lock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	strcpy(address.sun_path + 1, alias);
	if (!bind(lock, (struct sockaddr *)&address,
		  offsetof(struct sockaddr_un, sun_path) + 1 + strlen(alias)))
		return true;
	if (errno != EADDRINUSE)
		err(EXIT_FAILURE, "cannot lock the device");
	close(lock);
	return false;
}

/* The alias of a device that was moved names its owner's namespace, where the lock is. */
static void describe(char alias[ALIAS_SIZE], const struct device *device, bool ethernet)
{
	snprintf(alias, ALIAS_SIZE, MARK "%s %ju ", ethernet ? "ethernet" : "ip",
		 (uintmax_t)namespace_inode(device->home));
}

static void inherit(struct device *device, const struct link *link, bool ethernet)
{
	char same[ALIAS_SIZE], other_mode[ALIAS_SIZE];

	describe(same, device, ethernet);
	describe(other_mode, device, !ethernet);
	if (strncmp(link->alias, same, strlen(same)) &&
	    strncmp(link->alias, other_mode, strlen(other_mode)))
		errx(EXIT_FAILURE, "there is already a device %s; delete it, or give another --dev",
		     link->name);
	if (!take_lock(link->alias))
		errx(EXIT_FAILURE, "the device %s is already in use by a running tunnel; %s",
		     link->name, "give another --dev");
	if (strncmp(link->alias, same, strlen(same)))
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

	do {
		if (getrandom(&token, sizeof(token), 0) < 0)
			err(EXIT_FAILURE, "cannot get random numbers");
		describe(device->alias, device, settings->ethernet);
		sprintf(strchr(device->alias, '\0'), "%016" PRIx64, token);
	} while (!take_lock(device->alias));
	ifindex = kdtls_device_create(settings->device, mode, &error);
	if (ifindex < 0)
		fail(&error);
	device->ifindex = ifindex;
	set_alias(device);
}

void owner_acquire(struct device *device, const struct tunnel_settings *settings)
{
	struct link link = { .name = settings->device };

	snprintf(device->name, sizeof(device->name), "%s", settings->device);
	find_link(&link);
	if (link.ifindex)
		inherit(device, &link, settings->ethernet);
	else
		create(device, settings);
}
