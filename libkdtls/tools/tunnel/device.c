// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <glob.h>
#include <ifaddrs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "../command.h"
#include "device.h"

#include <linux/nsfs.h>
#include <linux/rtnetlink.h>

#define OWN_NAMESPACE "/proc/self/ns/net"

static struct device the_device;

ino_t namespace_inode(int namespace)
{
	struct stat status;

	return fstat(namespace, &status) ? 0 : status.st_ino;
}

static ino_t owner_of(int namespace)
{
	int owner = ioctl(namespace, NS_GET_USERNS);
	ino_t inode = namespace_inode(owner);

	if (owner >= 0)
		close(owner);
	return inode;
}

/*
 * Returns the namespace's inode, or 0. It never enters one of another user namespace:
 * anybody can make such, and give a device there the alias of ours.
 */
static ino_t enter_path(const struct device *device, const char *path)
{
	int namespace = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ino_t inode = 0;

	if (namespace < 0)
		return 0;
	if (owner_of(namespace) == owner_of(device->home) && !setns(namespace, CLONE_NEWNET))
		inode = namespace_inode(namespace);
	close(namespace);
	return inode;
}

static void go_home(const struct device *device)
{
	if (setns(device->home, CLONE_NEWNET))
		err(EXIT_FAILURE, "cannot return to the process's network namespace");
}

static bool enter_last_place(struct device *device)
{
	return (!device->abroad || enter_path(device, device->abroad) == device->abroad_inode) &&
	       if_indextoname(device->ifindex, device->name);
}

/* Looks in each namespace that has a name or a process, and stays in the one that has it. */
static bool search(struct device *device)
{
	glob_t paths = {};
	ino_t last = 0;

	free(device->abroad);
	device->abroad = NULL;
	device->ifindex = 0;
	glob("/run/netns/*", 0, NULL, &paths);
	glob("/proc/[0-9]*/ns/net", paths.gl_pathc ? GLOB_APPEND : 0, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc && !device->ifindex; i++) {
		ino_t inode = enter_path(device, paths.gl_pathv[i]);

		if (!inode || inode == last)
			continue;
		last = inode;
		device->ifindex = owner_find(device->alias);
		if (device->ifindex && inode != namespace_inode(device->home))
			device->abroad = allocated(strdup(paths.gl_pathv[i]));
		/* The process's own entry in /proc shows where it is. */
		if (!device->ifindex)
			go_home(device);
	}
	globfree(&paths);
	device->abroad_inode = last;
	return device->ifindex && if_indextoname(device->ifindex, device->name);
}

static bool enter(struct device *device)
{
	if (enter_last_place(device))
		return true;
	device_leave(device);
	return search(device);
}

void device_enter(struct device *device)
{
	if (!enter(device))
		errx(EXIT_FAILURE, "the device %s is gone", device->name);
}

void device_leave(struct device *device)
{
	if (device->abroad)
		go_home(device);
}

void device_check(struct device *device)
{
	char ignored;

	while (recv(device->changes, &ignored, sizeof(ignored), 0) >= 0 || errno == ENOBUFS)
		;
	device_enter(device);
	device_leave(device);
}

void device_close(void)
{
	struct device *device = &the_device;
	struct kdtls_error error;

	if (device->ifindex && !device->keep && enter(device) &&
	    kdtls_device_delete(device->ifindex, &error))
		warnx("%s: %s", device->name, error.text);
	device->ifindex = 0;
}

static int watch_changes(void)
{
	static const int groups[] = {
		RTNLGRP_LINK,	     RTNLGRP_IPV4_IFADDR, RTNLGRP_IPV4_ROUTE, RTNLGRP_IPV4_RULE,
		RTNLGRP_IPV6_IFADDR, RTNLGRP_IPV6_ROUTE,  RTNLGRP_IPV6_RULE,
	};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
	struct sockaddr_nl address = { .nl_family = AF_NETLINK };

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		address.nl_groups |= 1U << (groups[i] - 1);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)))
		err(EXIT_FAILURE, "cannot watch the network's changes");
	return fd;
}

struct device *device_open(const struct tunnel_settings *settings)
{
	struct device *device = &the_device;

	device->home = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
	if (device->home < 0)
		err(EXIT_FAILURE, "cannot open " OWN_NAMESPACE);
	device->changes = watch_changes();
	atexit(device_close);
	owner_acquire(device, settings);
	return device;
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

size_t device_addresses(struct device *device, struct in6_addr *addresses, size_t room)
{
	struct ifaddrs *all;
	size_t count = 0;

	device_enter(device);
	if (getifaddrs(&all))
		all = NULL;
	device_leave(device);
	for (struct ifaddrs *each = all; each && count < room; each = each->ifa_next) {
		if (!is_address_of(each, device->name))
			continue;
		addresses[count] = mapped_address(each->ifa_addr);
		count += !IN6_IS_ADDR_LINKLOCAL(&addresses[count]);
	}
	freeifaddrs(all);
	return count;
}
