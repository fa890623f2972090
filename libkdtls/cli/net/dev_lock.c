// SPDX-License-Identifier: MIT
/*
 * Ownership of the device. Its alias marks it as a tunnel's, and a running tunnel holds its lock.
 * The kernel grants the lock only with CAP_NET_ADMIN, and releases it when the process exits.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include <kdtls.h>
#include <linux/rtnetlink.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

#include "common/fail.h"
#include "net/device.h"
#include "util/netlink.h"

#define ALIAS_PREFIX "kdtls tunnel v2 "

struct link {
	const char *name;
	char alias[ALIAS_SIZE];
	int ifindex;
};

/* Matches by name if the search has one, and otherwise by alias, and fills in the rest. */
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

/* Returns false if the dump fails. If there is no such link, @link->ifindex stays 0. */
static bool find_link(struct link *link)
{
	int code;

	do {
		struct ifinfomsg all = {};
		struct nl_sock *netlink;

		if (kdtls_nl_open(&netlink, NETLINK_ROUTE))
			return false;
		nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, match_link, link);
		code = nl_send_simple(netlink, RTM_GETLINK, NLM_F_DUMP, &all, sizeof(all));
		if (code >= 0)
			code = nl_recvmsgs_default(netlink);
		nl_socket_free(netlink);
	} while (code == -NLE_DUMP_INTR);
	return code >= 0;
}

static struct link find_by_name(const char *name)
{
	struct link link = { .name = name };

	if (!find_link(&link))
		err(EXIT_FAILURE, "cannot list the network devices");
	return link;
}

int device_find_by_alias(const char *alias)
{
	struct link link = {};

	strcpy(link.alias, alias);
	return find_link(&link) ? link.ifindex : -1;
}

static void set_alias(const struct device *device)
{
	struct nl_msg *request = check_alloc(nlmsg_alloc_simple(RTM_SETLINK, 0));
	struct ifinfomsg info = { .ifi_index = device->ifindex };
	struct nl_sock *netlink;
	int code;

	if (kdtls_nl_open(&netlink, NETLINK_ROUTE))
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
static void take_lock(int ifindex, const char *name, const char *advice)
{
	struct kdtls_error error;

	if (kdtls_device_lock(ifindex, &error) >= 0)
		return;
	if (error.errnum != EBUSY)
		fail(&error);
	errx(EXIT_FAILURE, "the device %s is already in use by a running tunnel; %s", name, advice);
}

static const char *alias_prefix(bool ethernet)
{
	return ethernet ? ALIAS_PREFIX "ethernet " : ALIAS_PREFIX "ip ";
}

static bool has_alias_prefix(const struct link *link, const char *prefix)
{
	return !strncmp(link->alias, prefix, strlen(prefix));
}

static void take_over_device(struct device *device, const struct link *link, bool ethernet)
{
	if (!has_alias_prefix(link, ALIAS_PREFIX))
		errx(EXIT_FAILURE, "there is already a device %s; delete it, or give another --dev",
		     link->name);
	take_lock(link->ifindex, link->name, "give another --dev");
	if (ethernet && !has_alias_prefix(link, alias_prefix(true)))
		errx(EXIT_FAILURE,
		     "there is already a device %s, left by a tunnel without --ethernet; delete it, or give another --dev",
		     link->name);
	if (!ethernet && !has_alias_prefix(link, alias_prefix(false)))
		errx(EXIT_FAILURE,
		     "there is already a device %s, left by a tunnel with --ethernet; delete it, or give another --dev",
		     link->name);
	strcpy(device->alias, link->alias);
	device->ifindex = link->ifindex;
	device->keep_on_exit = true;
	warnx("taking over the device %s, which an earlier run has left", link->name);
}

static void create_device(struct device *device, const char *name, bool ethernet)
{
	enum dtls_link_mode mode = ethernet ? DTLS_LINK_ETHERNET : DTLS_LINK_IP;
	struct kdtls_error error;
	uint64_t token;
	int ifindex;

	if (getrandom(&token, sizeof(token), 0) < 0)
		err(EXIT_FAILURE, "cannot get random numbers");
	snprintf(device->alias, ALIAS_SIZE, "%s%016" PRIx64, alias_prefix(ethernet), token);
	ifindex = kdtls_device_create(name, mode, &error);
	if (ifindex < 0)
		fail(&error);
	device->ifindex = ifindex;
	/* Lock before setting the alias, since other tunnels try to lock any device that has it. */
	take_lock(ifindex, name, "give another --dev");
	set_alias(device);
}

void device_acquire(struct device *device, const char *name, bool ethernet)
{
	struct link link = find_by_name(name);

	snprintf(device->name, sizeof(device->name), "%s", name);
	if (link.ifindex)
		take_over_device(device, &link, ethernet);
	else
		create_device(device, name, ethernet);
}

int device_lock_leftover(const char *name)
{
	struct link link = find_by_name(name);

	if (!link.ifindex)
		return 0;
	if (!has_alias_prefix(&link, ALIAS_PREFIX))
		errx(EXIT_FAILURE, "the device %s was not made by a tunnel", name);
	take_lock(link.ifindex, name, "stop that first");
	return link.ifindex;
}
