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

#include "common/fail.h"
#include "net/device.h"
#include "net/rtnl.h"

#define ALIAS_PREFIX "kdtls tunnel v2 "

struct link {
	const char *name;
	char alias[ALIAS_SIZE];
	int ifindex;
};

/* Matches by name if the search has one, and otherwise by alias, and fills in the rest. */
static int match_link(struct nlmsghdr *header, void *arg)
{
	struct ifinfomsg *info = nlmsg_data(header);
	struct nlattr *name = nlmsg_find_attr(header, sizeof(*info), IFLA_IFNAME);
	struct nlattr *alias = nlmsg_find_attr(header, sizeof(*info), IFLA_IFALIAS);
	struct link *link = arg;

	if (link->name ? !name || nla_strcmp(name, link->name) :
			 !alias || nla_strcmp(alias, link->alias))
		return 0;
	link->ifindex = info->ifi_index;
	if (alias)
		nla_strlcpy(link->alias, alias, sizeof(link->alias));
	return 0;
}

/* Returns false if the dump fails. If there is no such link, @link->ifindex stays 0. */
static bool find_link(struct link *link)
{
	struct ifinfomsg all = {};
	int error;

	do {
		error = rtnl_request_once(rtnl_message(RTM_GETLINK, NLM_F_DUMP, &all, sizeof(all)),
					  match_link, link);
	} while (error == -EINTR);
	errno = -error;
	return !error;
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
	struct ifinfomsg info = { .ifi_index = device->ifindex };
	struct nl_msg *request = check_alloc(rtnl_message(RTM_SETLINK, 0, &info, sizeof(info)));

	nla_put(request, IFLA_IFALIAS, strlen(device->alias), device->alias);
	errno = -rtnl_request_once(request, NULL, NULL);
	if (errno)
		err(EXIT_FAILURE, "cannot mark the device %s", device->name);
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

void device_acquire_leftover(struct device *device, const char *name)
{
	struct link link = find_by_name(name);

	snprintf(device->name, sizeof(device->name), "%s", name);
	if (!link.ifindex)
		return;
	if (!has_alias_prefix(&link, ALIAS_PREFIX))
		errx(EXIT_FAILURE, "the device %s was not made by a tunnel", name);
	take_lock(link.ifindex, name, "stop that first");
	strcpy(device->alias, link.alias);
	device->ifindex = link.ifindex;
}
