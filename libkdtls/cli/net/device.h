/* SPDX-License-Identifier: MIT */
/* The process's one network device. */
#ifndef KDTLS_NET_DEVICE_H
#define KDTLS_NET_DEVICE_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define ALIAS_SIZE 64

/**
 * struct device - the network device, which the user may rename or move to another namespace
 * @name: its name when last seen
 * @alias: marks it as a tunnel's, and identifies it uniquely
 * @ifindex: its index in its current namespace, or 0 once it is gone
 * @keep_on_exit: device_close() leaves it and its setup. It starts as true if an earlier run has
 *   left the device or a full tunnel
 * @needs_polling: @rtnl_monitor will miss the next change, or has missed one, or @needs_repair
 * @needs_repair: the last attempt to set it up has failed, so device_check() tries again
 * @rtnl_monitor: readable when links, addresses or routes change in @own_netns
 * @own_netns: a descriptor of the process's network namespace
 * @own_userns: the inode of the user namespace that owns @own_netns
 * @target_netns: the path of the device's namespace, or NULL if that is @own_netns. A descriptor
 *   would keep the namespace alive
 * @target_netns_inode: shows whether @target_netns still names the same namespace
 * @state: its addresses, routes and DNS, or NULL until the device is ours
 */
struct device {
	char name[IF_NAMESIZE];
	char alias[ALIAS_SIZE];
	int ifindex;
	bool keep_on_exit;
	bool needs_polling;
	bool needs_repair;
	int rtnl_monitor;
	int own_netns;
	ino_t own_userns;
	char *target_netns;
	ino_t target_netns_inode;
	struct net_state *state;
};

/* Creates the device, or takes over one that a killed run left. It is deleted at exit. */
struct device *device_open(const char *name, bool ethernet);
/* Deletes the device, and then all that was set up for it. */
void device_close(void);
/*
 * Removes what a tunnel that is no longer running has left under @name, and returns the exit
 * status. It exits if the device belongs to a running tunnel or to something else.
 */
int device_remove_leftovers(const char *name);

/*
 * These move the calling thread into the device's namespace and back. device_enter() exits if the
 * device is gone. If descriptors or memory run out, it returns false and the thread stays.
 */
bool device_enter(struct device *device);
void device_leave(struct device *device);

/* The same for a namespace that it was in earlier. Returns false if that cannot be entered. */
bool device_enter_netns(const struct device *device, const char *path, ino_t inode);
void device_leave_netns(const struct device *device);

/* Drains @device->rtnl_monitor, exits if the device is gone, and restores what it has lost. */
void device_check(struct device *device);

/* Stores up to @capacity of its addresses, except link-local ones. Returns their number, or -1. */
int device_addresses(struct device *device, struct in6_addr *addresses, size_t capacity);

/* Returns how many packets it has dropped for a source that the peer may not use, or -1. */
int64_t device_spoofed_count(struct device *device);

/* Returns the IP address of @address, as IPv4-mapped if it is IPv4. */
struct in6_addr mapped_address(const struct sockaddr *address);

/* dev_lock.c */
/* Creates or takes over the device, and locks it. Exits if it belongs to someone else. */
void device_acquire(struct device *device, const char *name, bool ethernet);
/* Locks the device that a tunnel has left. If there is none, @device->ifindex stays 0. */
void device_acquire_leftover(struct device *device, const char *name);
/* Returns the index of the device with @alias in this thread's namespace, 0 if none, or -1. */
int device_find_by_alias(const char *alias);

#endif /* KDTLS_NET_DEVICE_H */
