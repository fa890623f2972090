/* SPDX-License-Identifier: MIT */
/* The generic netlink socket that registers this process as the agent. Main thread only. */
#ifndef KDTLSD_NETLINK_H
#define KDTLSD_NETLINK_H

#include <stdbool.h>

#include "request.h"

/* @notified records a REQUEST_READY notification, which can arrive along with any reply. */
struct agent_socket {
	struct nl_sock *socket;
	int family;
	bool notified;
};

/* Logs the reason on failure. The socket stays open until the process exits. */
int agent_socket_open(struct agent_socket *agent);
/* Becomes readable when agent_socket_take_request() has something to return. */
int agent_socket_fd(const struct agent_socket *agent);
/* Returns the oldest request, or NULL with errno set: EAGAIN if there is none. */
struct request *agent_socket_take_request(struct agent_socket *agent);

#endif /* KDTLSD_NETLINK_H */
