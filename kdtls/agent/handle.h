/* SPDX-License-Identifier: GPL-2.0-only */
/* The socket that the agent holds in place of another's. */
#ifndef _KDTLS_AGENT_HANDLE_H
#define _KDTLS_AGENT_HANDLE_H

#include "request.h"

/**
 * struct kdtls_handle - lives as long as its file, and holds its namespace
 * @inet: only for those who take any AF_INET socket for one; must be first
 * @inet6: likewise
 * @agent: NULL until it has been attached
 * @call_lock: held by each call but poll, so that none overlaps the verdict. Outermost
 * @request: NULL once it is cancelled; the agent's lock
 * @listens: whether that is or was a listener's; constant once attached
 * @payer: if valid, whose quota the cancelled handle counts against; the agent's lock
 * @relay: in the wait queue of the request's socket, while there is a @request
 * @connection: an accepted socket that is the handle's to release until it is delivered
 */
struct kdtls_handle {
	struct inet_sock inet;
	struct ipv6_pinfo inet6;
	struct kdtls_agent *agent;
	struct mutex call_lock; /* see above */
	struct kdtls_request *request;
	bool listens;
	kuid_t payer;
	struct wait_queue_entry relay;
	struct socket *connection;
};

struct file *kdtls_handle_open(const struct kdtls_request *request, struct kdtls_handle **handle);
/* Under the agent's lock */
void kdtls_handle_attach(struct kdtls_handle *handle, struct kdtls_request *request);
void kdtls_handle_cancel(struct kdtls_request *request);

#endif /* _KDTLS_AGENT_HANDLE_H */
