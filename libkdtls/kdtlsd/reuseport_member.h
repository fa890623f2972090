/* SPDX-License-Identifier: MIT */
/* One listener of a reuseport group. Only the group's thread uses it, so it has no lock. */
#ifndef KDTLSD_REUSEPORT_MEMBER_H
#define KDTLSD_REUSEPORT_MEMBER_H

#include "config_cache.h"
#include "handle.h"

enum reuseport_member_state {
	MEMBER_WAITING, /* out of memory or descriptors; will retry */
	MEMBER_ACTIVE,
	MEMBER_DRAINING, /* takes no new peers, but finishes its handshakes */
};

/**
 * struct reuseport_member - a listener, from its request until it has drained
 * @next: in the group's list
 * @request: owns the handle until @listener takes it over
 * @quota_fd: a duplicate of the cancelled handle, or -1; while it is open, a draining listener
 *     still counts against its user's quota in the kernel
 * @id: unique in the group; input to the rendezvous hash
 * @state: whether it takes new peers
 * @deadline_ms: when a waiting member retries, or a draining one releases its server names
 * @policy: a reference to the policy that @cache_entry was built under
 * @cache_entry: held so that equal listeners accept each other's session tickets
 * @listener: NULL until it has been configured once
 * @address: the local address, for log messages
 */
struct reuseport_member {
	struct reuseport_member *next;
	struct request *request;
	int quota_fd;
	uint64_t id;
	enum reuseport_member_state state;
	int64_t deadline_ms;
	struct policy *policy;
	struct config_cache_entry *cache_entry;
	struct kdtls_listener *listener;
	char address[KDTLS_SOCKADDR_TEXT_SIZE];
};

/* Takes ownership of @request, unless it returns NULL for lack of memory. */
struct reuseport_member *reuseport_member_new(struct request *request, uint64_t id);
void reuseport_member_free(struct reuseport_member *member);

/* Applies the current policy. On failure, the member is left waiting, or refused and draining. */
void reuseport_member_configure(struct reuseport_member *member, kdtls_route_fn *route, void *arg);
/* Returns its handle, or -1 once it is draining. */
int reuseport_member_handle(const struct reuseport_member *member);
/* Whether it can take a new peer now. May be called from a kdtls_route_fn. */
bool reuseport_member_is_ready(const struct reuseport_member *member);
void reuseport_member_stop(struct reuseport_member *member);
/* Advances its handshakes, and hands at most one finished connection to the kernel. */
void reuseport_member_accept(struct reuseport_member *member);
int reuseport_member_handshakes(const struct reuseport_member *member);

#endif /* KDTLSD_REUSEPORT_MEMBER_H */
