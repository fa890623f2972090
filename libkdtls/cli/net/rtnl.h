/* SPDX-License-Identifier: MIT */
/* Requests to rtnetlink. Errors are negative errno values, which libnl's own codes would blur. */
#ifndef KDTLS_NET_RTNL_H
#define KDTLS_NET_RTNL_H

#include <stddef.h>
#include <stdint.h>

#include <kdtls.h>
#include <linux/rtnetlink.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

/* Marks the addresses and the routes in the main table that a tunnel has installed. */
#define OWN_PROTOCOL 107

/* Returns 0, or an error that becomes the request's result. */
typedef int rtnl_visit_fn(struct nlmsghdr *reply, void *arg);

/* Opens a socket in this thread's namespace, for nl_socket_free(). Returns NULL with errno set. */
struct nl_sock *rtnl_open(void);
/* Returns a request with room for any few attributes, or NULL if memory runs out. */
struct nl_msg *rtnl_message(int type, int flags, const void *header, size_t len);
/*
 * Sends and frees @request, which may be NULL, and passes each reply to @visit. Returns 0 or an
 * error, which is -EINTR if a dump may have missed something.
 */
int rtnl_request(struct nl_sock *rtnl, struct nl_msg *request, rtnl_visit_fn *visit, void *arg);
/* The same on a socket of its own. */
int rtnl_request_once(struct nl_msg *request, rtnl_visit_fn *visit, void *arg);
/* Dumps the objects of all families, whose header has @len bytes. */
int rtnl_dump(struct nl_sock *rtnl, int type, size_t len, rtnl_visit_fn *visit, void *arg);

/* These read a missing attribute as zeros. */
uint8_t rtnl_get_u8(const struct nlattr *attribute);
uint32_t rtnl_get_u32(const struct nlattr *attribute);
struct kdtls_prefix rtnl_get_prefix(const struct nlattr *attribute, int family, unsigned int len);
/* Does nothing if the family of @address is 0. */
void rtnl_put_address(struct nl_msg *request, int type, const struct kdtls_prefix *address);

#endif /* KDTLS_NET_RTNL_H */
