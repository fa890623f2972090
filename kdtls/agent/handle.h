/* SPDX-License-Identifier: GPL-2.0-only */
/* A handle is the proxy socket through which the agent reaches a user's socket. */
#ifndef _KDTLS_AGENT_HANDLE_H
#define _KDTLS_AGENT_HANDLE_H

#include "agent/request.h"

/**
 * struct kdtls_agent_handle - lives as long as its file, and holds its network namespace
 * @inet: unused, but other code casts any AF_INET socket to this; must be first
 * @inet6: the same for AF_INET6
 * @agent: NULL until the handle is attached to a request
 * @call_lock: held by every call except poll, so that none overlaps the verdict; outermost
 * @request: NULL once the handle is cancelled; protected by the agent's lock
 * @is_listener: the request is or was a listener's; constant once attached
 * @quota_uid: if valid, the user charged for the cancelled handle; protected by the agent's lock
 * @wait: forwards wake-ups from the request's socket, while there is a @request
 * @connection: an accepted socket, which the handle owns until it joins the accept queue
 */
struct kdtls_agent_handle {
	struct inet_sock inet;
	struct ipv6_pinfo inet6;
	struct kdtls_agent *agent;
	struct mutex call_lock; /* outermost */
	struct kdtls_agent_request *request;
	bool is_listener;
	kuid_t quota_uid;
	struct wait_queue_entry wait;
	struct socket *connection;
};

struct file *kdtls_agent_handle_open(const struct kdtls_agent_request *request,
				     struct kdtls_agent_handle **handle);
/* Under the agent's lock */
void kdtls_agent_handle_attach(struct kdtls_agent_handle *handle,
			       struct kdtls_agent_request *request);
void kdtls_agent_handle_cancel(struct kdtls_agent_request *request);

#endif /* _KDTLS_AGENT_HANDLE_H */
