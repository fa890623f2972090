// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <ifaddrs.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <kdtls.h>
#include <linux/nsfs.h>
#include <linux/rtnetlink.h>

#include "common/deadline.h"
#include "common/fail.h"
#include "net/device.h"
#include "net/rtnl.h"
#include "net/state.h"
#include "util/macros.h"

#define OWN_NETNS_PATH "/proc/self/ns/net"

static struct device the_device;

enum lookup {
	FOUND,
	NOT_FOUND,
	UNKNOWN, /* descriptors or memory ran out */
};

static ino_t namespace_inode(int namespace)
{
	struct stat status;

	return fstat(namespace, &status) ? 0 : status.st_ino;
}

/* Returns the inode of the user namespace that owns @namespace, or 0 with errno set. */
static ino_t userns_of(int namespace)
{
	int userns = ioctl(namespace, NS_GET_USERNS);
	ino_t inode;

	if (userns < 0)
		return 0;
	inode = namespace_inode(userns);
	close(userns);
	return inode;
}

/*
 * Enters the network namespace at @path, and sets *@inode. It never enters one that belongs to
 * another user namespace, since anyone can create such a namespace and copy our alias in it.
 */
static enum lookup enter_path(const struct device *device, const char *path, ino_t *inode)
{
	int namespace = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	enum lookup result = FOUND;

	if (namespace < 0)
		return is_resource_error(errno) ? UNKNOWN : NOT_FOUND;
	errno = 0;
	if (userns_of(namespace) != device->own_userns || setns(namespace, CLONE_NEWNET))
		result = is_resource_error(errno) ? UNKNOWN : NOT_FOUND;
	*inode = namespace_inode(namespace);
	close(namespace);
	return result;
}

void device_leave_netns(const struct device *device)
{
	while (setns(device->own_netns, CLONE_NEWNET)) {
		if (!is_resource_error(errno))
			err(EXIT_FAILURE, "cannot return to the process's network namespace");
		usleep(10 * USEC_PER_MSEC);
	}
}

static enum lookup read_name(struct device *device)
{
	/* if_indextoname() needs a socket, and does not report why it could not get one. */
	if (!if_indextoname(device->ifindex, device->name))
		return errno == ENXIO ? NOT_FOUND : UNKNOWN;
	return FOUND;
}

static enum lookup enter_last_netns(struct device *device)
{
	ino_t inode = device->target_netns_inode;
	enum lookup result = device->target_netns ?
				     enter_path(device, device->target_netns, &inode) :
				     FOUND;

	if (result == FOUND)
		result = inode == device->target_netns_inode ? read_name(device) : NOT_FOUND;
	if (result != FOUND)
		device_leave(device);
	return result;
}

/* Looks for the device in the namespace that the thread has entered through @path. */
static enum lookup find_in_current_netns(struct device *device, const char *path, ino_t inode)
{
	int ifindex = device_find_by_alias(device->alias);
	char *target_netns = NULL;

	if (ifindex <= 0)
		return ifindex ? UNKNOWN : NOT_FOUND;
	if (inode != namespace_inode(device->own_netns)) {
		target_netns = strdup(path);
		if (!target_netns)
			return UNKNOWN;
	}
	free(device->target_netns);
	device->target_netns = target_netns;
	device->target_netns_inode = inode;
	device->ifindex = ifindex;
	return read_name(device) == FOUND ? FOUND : UNKNOWN;
}

static int stop_at_resource_error(const char *path, int errnum)
{
	return is_resource_error(errnum);
}

/* Searches the namespaces that match @pattern, and stays in the one that has the device. */
static enum lookup search_netns(struct device *device, const char *pattern)
{
	glob_t paths = {};
	int code = glob(pattern, 0, stop_at_resource_error, &paths);
	enum lookup result = code && code != GLOB_NOMATCH ? UNKNOWN : NOT_FOUND;
	ino_t inode, last = 0;

	for (size_t i = 0; i < paths.gl_pathc && result == NOT_FOUND; i++) {
		result = enter_path(device, paths.gl_pathv[i], &inode);
		if (result != FOUND)
			continue;
		result = inode == last ? NOT_FOUND :
					 find_in_current_netns(device, paths.gl_pathv[i], inode);
		last = inode;
		/* Go back, since our own entry in /proc follows the namespace that we are in. */
		if (result != FOUND)
			device_leave_netns(device);
	}
	globfree(&paths);
	return result;
}

/* Tries the last known namespace, and then each one that has a name or a process. */
static enum lookup find_and_enter(struct device *device)
{
	enum lookup result = enter_last_netns(device);

	if (result == NOT_FOUND)
		result = search_netns(device, "/run/netns/*");
	if (result == NOT_FOUND)
		result = search_netns(device, "/proc/[0-9]*/ns/net");
	if (result == NOT_FOUND)
		device->ifindex = 0;
	/* The rtnetlink monitor reports no changes in other namespaces. */
	device->needs_polling = device->target_netns || result == UNKNOWN || device->needs_repair;
	return result;
}

bool device_enter(struct device *device)
{
	enum lookup result = find_and_enter(device);

	if (result == NOT_FOUND)
		errx(EXIT_FAILURE, "the device %s is gone", device->name);
	return result == FOUND;
}

void device_leave(struct device *device)
{
	if (device->target_netns)
		device_leave_netns(device);
}

bool device_enter_netns(const struct device *device, const char *path, ino_t inode)
{
	ino_t entered;

	if (enter_path(device, path, &entered) != FOUND)
		return false;
	if (entered != inode)
		device_leave_netns(device);
	return entered == inode;
}

/* Returns whether any of the changes may affect the device's setup. */
static bool drain_monitor(struct device *device)
{
	/* Each datagram has one message, and its start says enough. */
	struct {
		struct nlmsghdr header;
		struct rtmsg route;
	} start;
	bool affected = false;

	for (;;) {
		if (recv(device->rtnl_monitor, &start, sizeof(start), 0) >= 0)
			affected = affected || state_is_affected(device, &start.header);
		else if (errno == ENOBUFS)
			affected = true;
		else
			return affected;
	}
}

void device_check(struct device *device)
{
	device->needs_repair |= drain_monitor(device) || device->needs_polling;
	if (!device_enter(device))
		return;
	device_leave(device);
	if (device->needs_repair)
		state_apply(device, false);
}

static bool delete_device(struct device *device)
{
	enum lookup result = device->ifindex ? find_and_enter(device) : NOT_FOUND;
	bool deleted = result != UNKNOWN;
	struct kdtls_error error;

	if (result == UNKNOWN)
		warnx("cannot delete the device %s, for lack of files or memory", device->name);
	if (result == FOUND) {
		deleted = !kdtls_device_delete(device->ifindex, &error);
		if (!deleted)
			warnx("%s: %s", device->name, error.text);
		device_leave(device);
	}
	return deleted;
}

/* The rules go last, so that nothing leaks while any part of a full tunnel is left. */
static bool remove_all(struct device *device)
{
	bool succeeded = delete_device(device);

	return (!device->state || state_close(device)) && succeeded;
}

void device_close(void)
{
	struct device *device = &the_device;

	if (!device->keep_on_exit)
		remove_all(device);
	device->ifindex = 0;
}

static int open_rtnl_monitor(void)
{
	static const int groups[] = {
		RTNLGRP_LINK,	     RTNLGRP_IPV4_IFADDR, RTNLGRP_IPV4_ROUTE, RTNLGRP_IPV4_RULE,
		RTNLGRP_IPV6_IFADDR, RTNLGRP_IPV6_ROUTE,  RTNLGRP_IPV6_RULE,  RTNLGRP_IPV6_IFINFO,
	};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
	struct sockaddr_nl address = { .nl_family = AF_NETLINK };

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		address.nl_groups |= 1U << (groups[i] - 1);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)))
		err(EXIT_FAILURE, "cannot watch the network's changes");
	return fd;
}

static void open_own_netns(struct device *device)
{
	device->own_netns = open(OWN_NETNS_PATH, O_RDONLY | O_CLOEXEC);
	if (device->own_netns < 0)
		err(EXIT_FAILURE, "cannot open %s", OWN_NETNS_PATH);
	device->own_userns = userns_of(device->own_netns);
}

struct device *device_open(const char *name, bool ethernet)
{
	struct device *device = &the_device;

	open_own_netns(device);
	device->rtnl_monitor = open_rtnl_monitor();
	atexit(device_close);
	device_acquire(device, name, ethernet);
	state_open(device);
	return device;
}

int device_remove_leftovers(const char *name)
{
	struct device *device = &the_device;

	open_own_netns(device);
	device_acquire_leftover(device, name);
	state_open(device);
	return remove_all(device) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int read_frame_errors(struct nlmsghdr *reply, void *count)
{
	struct rtnl_link_stats64 stats = {};

	nla_memcpy(&stats, nlmsg_find_attr(reply, sizeof(struct if_stats_msg), IFLA_STATS_LINK_64),
		   sizeof(stats));
	*(int64_t *)count = stats.rx_frame_errors;
	return 0;
}

int64_t device_spoofed_count(struct device *device)
{
	struct if_stats_msg header = { .filter_mask = IFLA_STATS_FILTER_BIT(IFLA_STATS_LINK_64) };
	int64_t count = -1;

	if (!device_enter(device))
		return -1;
	header.ifindex = device->ifindex;
	rtnl_request_once(rtnl_message(RTM_GETSTATS, 0, &header, sizeof(header)), read_frame_errors,
			  &count);
	device_leave(device);
	return count;
}

struct in6_addr mapped_address(const struct sockaddr *address)
{
	struct in6_addr mapped = { .s6_addr = { [10] = 0xff, 0xff } };

	if (address->sa_family == AF_INET6)
		return ((const struct sockaddr_in6 *)address)->sin6_addr;
	mapped.s6_addr32[3] = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
	return mapped;
}

static bool is_address_of(const struct ifaddrs *entry, const char *name)
{
	/* An IPv4 address may have a label after a colon. */
	return entry->ifa_addr &&
	       (entry->ifa_addr->sa_family == AF_INET || entry->ifa_addr->sa_family == AF_INET6) &&
	       strcspn(entry->ifa_name, ":") == strlen(name) &&
	       !strncmp(entry->ifa_name, name, strlen(name));
}

int device_addresses(struct device *device, struct in6_addr *addresses, size_t capacity)
{
	struct ifaddrs *all;
	size_t count = 0;
	int failed;

	if (!device_enter(device))
		return -1;
	failed = getifaddrs(&all);
	device_leave(device);
	if (failed)
		return -1;
	for (struct ifaddrs *each = all; each && count < capacity; each = each->ifa_next) {
		if (!is_address_of(each, device->name))
			continue;
		addresses[count] = mapped_address(each->ifa_addr);
		count += !IN6_IS_ADDR_LINKLOCAL(&addresses[count]);
	}
	freeifaddrs(all);
	return count;
}
