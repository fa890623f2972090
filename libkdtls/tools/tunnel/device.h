/* SPDX-License-Identifier: MIT */
/* The process's one network device. */
#ifndef KDTLS_TUNNEL_DEVICE_H
#define KDTLS_TUNNEL_DEVICE_H

#include <net/if.h>
#include <netinet/in.h>
#include <sys/types.h>

#include "settings.h"

#define ALIAS_SIZE 64

/**
 * struct device - which the user may rename, or move to another network namespace
 * @name: as last seen
 * @alias: marks it as this command's, and tells it from all others
 * @ifindex: in its namespace, or 0 once it is gone
 * @keep: it was left by an earlier run, and stays if this one cannot start
 * @needs_polling: @changes will not tell of the next change, or of one that was missed
 * @changes: readable when links, addresses or routes change in the process's namespace
 * @home: that namespace
 * @home_owner: the inode of its user namespace
 * @abroad: the path of the device's, if that is another. Holding it open would keep it alive
 * @abroad_inode: tells whether the path still leads there
 */
struct device {
	char name[IF_NAMESIZE];
	char alias[ALIAS_SIZE];
	int ifindex;
	bool keep;
	bool needs_polling;
	int changes;
	int home;
	ino_t home_owner;
	char *abroad;
	ino_t abroad_inode;
};

/* Makes the device, or takes the one of a killed run. It is deleted at exit. */
struct device *device_open(const struct tunnel_settings *settings);
void device_close(void);

/*
 * Puts the calling thread in the device's namespace, and back. If it is gone, that exits.
 * A shortage gives false, and leaves the thread where it was.
 */
bool device_enter(struct device *device);
void device_leave(struct device *device);

/* Empties @device->changes, and exits if the device is gone. */
void device_check(struct device *device);

/* Fills in up to @room of its addresses but link-local ones, and returns how many, or -1. */
int device_addresses(struct device *device, struct in6_addr *addresses, size_t room);

/* An IPv4 address is mapped. */
struct in6_addr mapped_address(const struct sockaddr *address);

/* owner.c */
/* Makes or takes the device. Exits if it is another's. */
void owner_acquire(struct device *device, const struct tunnel_settings *settings);
/* The index of the device that has @alias in the calling thread's namespace, 0, or -1 */
int owner_find(const char *alias);

#endif /* KDTLS_TUNNEL_DEVICE_H */
