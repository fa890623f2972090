/* SPDX-License-Identifier: MIT */
/* How the device is set up, from device_open() to device_close(). Only net/ uses this. */
#ifndef KDTLS_NET_STATE_H
#define KDTLS_NET_STATE_H

#include <pthread.h>
#include <stdbool.h>

#include "net/device.h"
#include "net/install.h"
#include "net/routing.h"
#include "net/set.h"

/**
 * struct place - where things were last installed; the fields are those of struct device
 * @name: gives the routing table and the DNS entry their names
 * @ifindex: the device's index
 * @netns: the path of its namespace, or NULL for the process's own
 * @netns_inode: that namespace's inode, or 0 for the process's own
 */
struct place {
	char name[IF_NAMESIZE];
	int ifindex;
	char *netns;
	ino_t netns_inode;
};

/**
 * struct net_state - what the device should have; it lasts as long as the process
 * @lock: covers all fields, since the thread that dials installs its own way out. Call
 *   device_enter() before taking it, because device_close() takes it at exit
 * @place: where the device was
 * @is_active: something is wanted or installed. If not, the kernel is left alone
 * @uses_rules: policy rules are installed, so changes to the main table matter
 * @addresses: a sorted set
 * @routing: its notes say what has been done about the MTU and DNS
 * @mtu: the bound that is wanted, or 0
 * @dns: the resolv.conf lines that are wanted, or NULL to leave an earlier run's
 * @dns_is_current: resolvconf has been run since @dns or @place last changed
 * @dns_has_failed: that run has failed, so the next device_configure() repeats it
 * @host_hash: of the name that is being dialed
 * @has_connected: @routing's server is from this run
 * @problem: the last failure that was logged, so that it is not repeated
 */
struct net_state {
	pthread_mutex_t lock;
	struct place place;
	bool is_active;
	bool uses_rules;
	struct set addresses;
	struct routing routing;
	unsigned int mtu;
	char *dns;
	bool dns_is_current;
	bool dns_has_failed;
	uint32_t host_hash;
	bool has_connected;
	char problem[INSTALL_PROBLEM_SIZE];
};

/* Sets @device->state to what an earlier run has left. Exits on failure. */
void state_open(struct device *device);
/* Makes the kernel match the state. Logs and returns false on failure. Call it without the lock. */
bool state_apply(struct device *device, bool is_verbose);
/* Installs addresses and routing in this thread's namespace. Needs the lock; logs no failure. */
bool state_install(struct net_state *state, struct install *job);
/* Whether the change that rtnetlink reports in @message may call for state_apply(). */
bool state_is_affected(struct device *device, const struct nlmsghdr *message);
/* Removes what has outlived the device. Logs and returns false on failure. */
bool state_close(struct device *device);

#endif /* KDTLS_NET_STATE_H */
