/* SPDX-License-Identifier: MIT */
/* Network namespaces that the tests make for themselves. No packet leaves them. */
#ifndef SOCKET_NETWORK_H
#define SOCKET_NETWORK_H

#include <net/if.h>

#include "harness.h"

/*
 * Each test starts in the base namespace. One that changes the network enters a new namespace
 * first.
 */
int create_base_namespace(void);
void enter_base_namespace(void);

/* Returns a descriptor of the namespace, whose loopback device is up. */
int enter_new_namespace(void);
void enter_namespace(int namespace);

/* Three namespaces joined by veth devices: near0 - left, right - far0. */
struct path {
	int near, router, far;
};

/* Waits until packets pass both ways, and leaves the caller in the near namespace. */
struct path build_path(void);
/* Leaves the caller in the near namespace. */
int far_udp_socket(struct path path);

struct ifreq device_ioctl(const char *device, unsigned long command, struct ifreq request);
void set_mtu(const char *device, int mtu);
/* @command is one of ethtool's ETHTOOL_S* that take a value. */
void set_offload(const char *device, u32 command, bool on);
void write_file(int directory, const char *path, const char *text);

/* Keeps all but the first 2 KB sent on the loopback device queued, and charged to the sender. */
void stall_loopback(void);
void release_loopback(const char *rate);

#endif /* SOCKET_NETWORK_H */
