/* SPDX-License-Identifier: MIT */
/* The network device over netlink, and the packets inside it. */
#ifndef SOCKET_DEVICE_H
#define SOCKET_DEVICE_H

#include <linux/if_link.h>
#include <linux/kdtls_device.h>

#include "peer.h"

#define DEVICE "dtls0"
#define NO_TYPE (-1)
#define EVERYTHING "0.0.0.0/0 ::/0"

/**
 * struct device - a dtls device that is up, and has no address
 * @index: in the namespace where it was made
 * @tap: a packet socket that sends into it, and gets what it receives
 */
struct device {
	int index, tap;
};

/**
 * struct peer_command - the attributes of a netlink command; those that are 0 or NULL are
 *	left out
 * @index: the device's interface index
 * @id: the peer's ID
 * @fd: the peer's socket
 * @allowed: prefixes and MAC addresses, separated by spaces
 * @type: the data type plus one
 * @odd_family: the address family of an extra, malformed entry
 * @odd_len: the length of that entry's address
 * @replaces: the ID of an earlier peer
 * @confirmed: the value of KDTLS_DEVICE_A_PEER_PATH_CONFIRMED
 * @limit: the value of KDTLS_DEVICE_A_PEER_PATH_LIMIT
 * @append: the tag of the list of reservations that this continues
 * @more: the tag under which it is to be continued
 */
struct peer_command {
	int index;
	u64 id;
	int fd;
	const char *allowed;
	int type;
	u16 odd_family;
	int odd_len;
	u64 replaces;
	u32 confirmed, limit;
	u64 append, more;
};

/**
 * struct fallback - a fallback peer
 * @device: the device that it belongs to
 * @fd: its descriptor
 * @id: its ID
 */
struct fallback {
	struct device device;
	int fd;
	u64 id;
};

int try_create_link(u8 mode);
/* Both create a device. device_alone() first enters a new network namespace. */
struct device device_alone(enum dtls_link_mode mode);
struct device device_here(enum dtls_link_mode mode);
int tap_on(int index);

/* Returns the ID in the reply, or 0 if there is none. */
long try_command(u8 command, struct peer_command arguments);
long try_attach(struct device device, int fd, const char *allowed, int type);
/* Both return the descriptor. */
int try_open_fallback(struct device device, const char *allowed, u64 *id);
int try_lock(struct device device);
/* Reserves @count different addresses, in as many messages as that takes. */
long try_reserve_many(struct device device, size_t count);
/* These return when the device can send. */
u64 attach(struct device device, int fd, const char *allowed, int type);
struct peer *attached_peer(struct device device, const char *allowed);
struct fallback open_fallback(struct device device, const char *allowed);
void reserve(struct device device, const char *prefixes);
bool is_attached(struct device device, int fd);
bool has_carrier(void);
void wait_for_no_carrier(void);

/* @attribute is one of KDTLS_DEVICE_A_PEER_*. */
u64 peer_stat(struct device device, int fd, int attribute);
u64 stat_of_named(struct peer_command peer, int attribute);
/* Waits for the attribute to reach @value, which it must not exceed. */
void expect_peer_stat(struct device device, int fd, int attribute, u64 value);
#define EXPECT_PEER_STAT(device, fd, name, value) \
	expect_peer_stat(device, fd, KDTLS_DEVICE_A_PEER_##name, value)
/* As text, which is empty if there is none. */
const char *last_spoofed(struct device device, int fd);
struct rtnl_link_stats64 link_stats(struct device device);
int device_mtu(void);

#endif /* SOCKET_DEVICE_H */
