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

enum place {
	FOUND,
	ELSEWHERE,
	UNKNOWN, /* because of a shortage */
};

static ino_t namespace_inode(int namespace)
{
	struct stat status;

	return fstat(namespace, &status) ? 0 : status.st_ino;
}

/* Returns 0 and sets errno if it fails. */
static ino_t owner_of(int namespace)
{
	int owner = ioctl(namespace, NS_GET_USERNS);
	ino_t inode;

	if (owner < 0)
		return 0;
	inode = namespace_inode(owner);
	close(owner);
	return inode;
}

/*
 * Gives the namespace's *@inode. It never enters one of another user namespace:
 * anybody can make such, and give a device there the alias of ours.
 */
static enum place enter_path(const struct device *device, const char *path, ino_t *inode)
{
	int namespace = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	enum place place = FOUND;

	if (namespace < 0)
		return is_shortage(errno) ? UNKNOWN : ELSEWHERE;
	errno = 0;
	if (owner_of(namespace) != device->home_owner || setns(namespace, CLONE_NEWNET))
		place = is_shortage(errno) ? UNKNOWN : ELSEWHERE;
	*inode = namespace_inode(namespace);
	close(namespace);
	return place;
}

static void go_home(const struct device *device)
{
	while (setns(device->home, CLONE_NEWNET)) {
		if (!is_shortage(errno))
			err(EXIT_FAILURE, "cannot return to the process's network namespace");
		usleep(10 * MICROSECONDS_A_MS);
	}
}

static enum place read_name(struct device *device)
{
	/* It needs a socket, and does not say why it has got none. */
	if (!if_indextoname(device->ifindex, device->name))
		return errno == ENXIO ? ELSEWHERE : UNKNOWN;
	return FOUND;
}

static enum place enter_last_place(struct device *device)
{
	ino_t inode = device->abroad_inode;
	enum place place = device->abroad ? enter_path(device, device->abroad, &inode) : FOUND;

	if (place == FOUND)
		place = inode == device->abroad_inode ? read_name(device) : ELSEWHERE;
	if (place != FOUND)
		device_leave(device);
	return place;
}

/* For the namespace that the thread has entered by @path */
static enum place look_here(struct device *device, const char *path, ino_t inode)
{
	int ifindex = owner_find(device->alias);
	char *abroad = NULL;

	if (ifindex <= 0)
		return ifindex ? UNKNOWN : ELSEWHERE;
	if (inode != namespace_inode(device->home)) {
		abroad = strdup(path);
		if (!abroad)
			return UNKNOWN;
	}
	free(device->abroad);
	device->abroad = abroad;
	device->abroad_inode = inode;
	device->ifindex = ifindex;
	return read_name(device) == FOUND ? FOUND : UNKNOWN;
}

static int stop_at_shortage(const char *path, int errnum)
{
	return is_shortage(errnum);
}

/* Stays in the namespace that has the device, if one of those that match @pattern does. */
static enum place search(struct device *device, const char *pattern)
{
	glob_t paths = {};
	int code = glob(pattern, 0, stop_at_shortage, &paths);
	enum place place = code && code != GLOB_NOMATCH ? UNKNOWN : ELSEWHERE;
	ino_t inode, last = 0;

	for (size_t i = 0; i < paths.gl_pathc && place == ELSEWHERE; i++) {
		place = enter_path(device, paths.gl_pathv[i], &inode);
		if (place != FOUND)
			continue;
		place = inode == last ? ELSEWHERE : look_here(device, paths.gl_pathv[i], inode);
		last = inode;
		/* The process's own entry in /proc shows where it is. */
		if (place != FOUND)
			go_home(device);
	}
	globfree(&paths);
	return place;
}

/* Looks in each namespace that has a name or a process. */
static enum place enter(struct device *device)
{
	enum place place = enter_last_place(device);

	if (place == ELSEWHERE)
		place = search(device, "/run/netns/*");
	if (place == ELSEWHERE)
		place = search(device, "/proc/[0-9]*/ns/net");
	if (place == ELSEWHERE)
		device->ifindex = 0;
	/* No change is reported from another namespace. */
	device->needs_polling = device->abroad || place == UNKNOWN;
	return place;
}

bool device_enter(struct device *device)
{
	enum place place = enter(device);

	if (place == ELSEWHERE)
		errx(EXIT_FAILURE, "the device %s is gone", device->name);
	return place == FOUND;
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
	if (device_enter(device))
		device_leave(device);
}

void device_close(void)
{
	struct device *device = &the_device;
	enum place place = device->ifindex && !device->keep ? enter(device) : ELSEWHERE;
	struct kdtls_error error;

	if (place == UNKNOWN)
		warnx("cannot delete the device %s, for lack of files or memory", device->name);
	if (place == FOUND && kdtls_device_delete(device->ifindex, &error))
		warnx("%s: %s", device->name, error.text);
	device->ifindex = 0;
}

/* So that an identity's prefixes go to nobody else while it is away. */
static void reserve_prefixes(const struct device *device, const struct tunnel_settings *settings)
{
	struct kdtls_prefix *owned = allocated(calloc(settings->rule_count, sizeof(*owned)));
	struct kdtls_error error;
	size_t count = 0;

	for (size_t i = 0; i < settings->rule_count; i++) {
		if (rule_is_exclusive(&settings->rules[i]))
			owned[count++] = settings->rules[i].prefix;
	}
	/* Also without any, as an earlier run may have left some. */
	if (kdtls_device_reserve(device->ifindex, owned, count, &error))
		fail(&error);
	free(owned);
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
	device->home_owner = owner_of(device->home);
	device->changes = watch_changes();
	atexit(device_close);
	owner_acquire(device, settings);
	reserve_prefixes(device, settings);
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

int device_addresses(struct device *device, struct in6_addr *addresses, size_t room)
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
	for (struct ifaddrs *each = all; each && count < room; each = each->ifa_next) {
		if (!is_address_of(each, device->name))
			continue;
		addresses[count] = mapped_address(each->ifa_addr);
		count += !IN6_IS_ADDR_LINKLOCAL(&addresses[count]);
	}
	freeifaddrs(all);
	return count;
}
