/* SPDX-License-Identifier: GPL-2.0-only */
/* A socket's dealings with the agent. */
#ifndef _KDTLS_AGENT_REQUEST_H
#define _KDTLS_AGENT_REQUEST_H

#include <linux/timer.h>

#include "settings.h"
#include "sock.h"

struct kdtls_handle;

/*
 * A client's request waits, is taken, and ends with a verdict. A listener's goes back to
 * waiting whenever it loses its handle. Each connection that the agent accepts has one too,
 * which begins with a handle and ends in the listener's queue for accept.
 *
 * The agent never holds a socket's file, so the owner's close is prompt and final. It holds
 * a handle, which leads to the request while both exist. Release cuts that tie, and then
 * waits for the calls that came by it.
 */

/**
 * struct kdtls_server - a listener's connections that its owner has not accepted; the agent's lock
 * @port: names the port to the agent; constant while KDTLS_DELEGATED
 * @shaking: requests whose handshakes are under way
 * @ready: those that are established, oldest first
 * @shaking_count: how many the former are
 */
struct kdtls_server {
	u64 port;
	struct list_head shaking;
	struct list_head ready;
	unsigned int shaking_count;
};

/**
 * struct kdtls_request - made for a socket's first setting, and freed with the socket
 * @dsk: that socket
 * @settings: see the struct
 * @facts: each may be NULL; the socket lock. Constant once established
 * @server: NULL unless the socket has listened through the agent; set under the socket lock
 * @listens: whether it was last submitted as a listener's; constant while KDTLS_DELEGATED
 * @expired: set by @deadline, under no lock
 * @deadline: of a connection's handshake
 * @node: in one of the agent's lists or of @listener's. From here on, the agent's lock
 * @listener: that the connection came by, until it is accepted or either is closed
 * @handle: or NULL
 * @stamp: of the keys that @handle was given with
 * @payer: whose quota it counts against while in one of the agent's lists
 * @refusal: the errno for which a listener gets no more connections, or 0; also read without
 * @calls: that came by a handle and have not returned; also read without the lock
 */
struct kdtls_request {
	struct kdtls_sock *dsk;
	struct kdtls_settings settings;
	struct kdtls_text *facts[KDTLS_FACTS];
	struct kdtls_server *server;
	bool listens;
	bool expired;
	struct timer_list deadline;
	struct list_head node;
	struct kdtls_request *listener;
	struct kdtls_handle *handle;
	struct kdtls_key_stamp stamp;
	kuid_t payer;
	int refusal;
	unsigned int calls;
};

static inline struct kdtls_agent *kdtls_agent_of(const struct kdtls_request *request)
{
	return &request->dsk->net->agent;
}

/* request.c */
int kdtls_request_create(struct kdtls_sock *dsk);
int kdtls_request_submit(struct kdtls_request *request, bool listens);
void kdtls_request_start_clock(struct kdtls_request *request,
			       const struct kdtls_settings *settings);
int kdtls_request_judge(struct kdtls_handle *handle, struct kdtls_request *request, int verdict);
/* Under the agent's lock */
struct kdtls_request *kdtls_request_next(struct kdtls_agent *agent);
void kdtls_request_end(struct kdtls_request *request, int error);
void kdtls_request_abandon(struct kdtls_request *request);

/* server.c */
int kdtls_server_check_keys(struct kdtls_handle *handle, struct kdtls_request *listener);
int kdtls_server_take_in(struct kdtls_handle *handle, struct kdtls_request *listener,
			 struct kdtls_handle *new_handle);
/* Under the agent's lock */
bool kdtls_server_can_take_in(const struct kdtls_request *listener);
void kdtls_server_deliver(struct kdtls_request *request);
void kdtls_server_forget(struct kdtls_request *request);
void kdtls_server_empty(struct kdtls_request *listener, struct list_head *unaccepted);

/* netlink.c: under the agent's lock */
void kdtls_agent_notify(struct kdtls_agent *agent);

#endif /* _KDTLS_AGENT_REQUEST_H */
