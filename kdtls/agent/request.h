/* SPDX-License-Identifier: GPL-2.0-only */
/* A socket's request for the agent to run its handshakes. */
#ifndef _KDTLS_AGENT_REQUEST_H
#define _KDTLS_AGENT_REQUEST_H

#include <linux/timer.h>

#include "agent/settings.h"
#include "sock.h"

struct kdtls_agent_handle;

/*
 * A client's request waits, is taken by the agent, and ends with a verdict. A listener's request
 * goes back to waiting whenever it loses its handle. Each connection that the agent accepts has a
 * request too, which starts with a handle and ends in the listener's accept queue.
 *
 * The agent never holds the socket's file, so the owner's close() takes effect at once. It holds a
 * handle, which points to the request while both exist. Releasing the socket clears that pointer,
 * and then waits for the calls in progress on the handle.
 */

/**
 * struct kdtls_agent_server - a listener's unaccepted connections; under the agent's lock
 * @port: identifies the port to the agent; constant while KDTLS_DELEGATED is set
 * @handshakes: requests whose handshakes are in progress
 * @accept_queue: requests of established connections, oldest first
 * @handshake_count: the length of @handshakes
 */
struct kdtls_agent_server {
	u64 port;
	struct list_head handshakes;
	struct list_head accept_queue;
	unsigned int handshake_count;
};

/**
 * struct kdtls_agent_request - allocated with a socket's first agent option, freed with it
 * @dsk: the socket
 * @settings: the owner's options for the handshake
 * @server: NULL unless the socket has listened through the agent; set under the socket lock
 * @is_listener: it was last submitted by listen(); constant while KDTLS_DELEGATED is set
 * @expired: set by @timer, under no lock
 * @timer: the timeout of a connection's handshake
 * @node: in one of the agent's lists, or one of @listener's
 * @listener: the listener of an incoming connection, until the handshake ends or either closes
 * @gate: in a client's wait queue from its submission until it ends; otherwise its func is NULL
 * @handle: the agent's handle, or NULL
 * @snapshot: the state of the keys when the agent got @handle
 * @quota_uid: the user who is charged while it is in one of the agent's lists
 * @accept_error: the errno for which a listener gets no more connections, or 0
 * @calls: the number of calls in progress through a handle
 *
 * The agent's lock protects the fields from @node on. @accept_error and @calls are also read
 * without it.
 */
struct kdtls_agent_request {
	struct kdtls_sock *dsk;
	struct kdtls_agent_settings settings;
	struct kdtls_agent_server *server;
	bool is_listener;
	bool expired;
	struct timer_list timer;
	struct list_head node;
	struct kdtls_agent_request *listener;
	struct wait_queue_entry gate;
	struct kdtls_agent_handle *handle;
	struct kdtls_keyring_snapshot snapshot;
	kuid_t quota_uid;
	int accept_error;
	unsigned int calls;
};

/* Rate-limited, since any user or peer can make a request fail. */
#define kdtls_agent_dbg(sk, fmt, ...) \
	net_dbg_ratelimited("agent: port %u: " fmt, READ_ONCE((sk)->sk_num), ##__VA_ARGS__)

static inline struct kdtls_agent *kdtls_agent_of(const struct kdtls_agent_request *request)
{
	return &request->dsk->net->agent;
}

/* request.c */
int kdtls_agent_request_create(struct kdtls_sock *dsk);
int kdtls_agent_request_submit(struct kdtls_agent_request *request, bool is_listener);
void kdtls_agent_request_start_timer(struct kdtls_agent_request *request,
				     const struct kdtls_agent_settings *settings);
int kdtls_agent_request_complete(struct kdtls_agent_handle *handle,
				 struct kdtls_agent_request *request, int verdict);
/* Under the agent's lock */
struct kdtls_agent_request *kdtls_agent_request_next(struct kdtls_agent *agent);
void kdtls_agent_request_end(struct kdtls_agent_request *request, int error);
void kdtls_agent_request_abandon(struct kdtls_agent_request *request);

/* client.c: under the agent's lock */
void kdtls_agent_client_close_gate(struct kdtls_agent_request *request);
void kdtls_agent_client_open_gate(struct kdtls_agent_request *request);

/* server.c */
int kdtls_agent_server_check_keys(struct kdtls_agent_handle *handle,
				  struct kdtls_agent_request *listener);
int kdtls_agent_server_accept_hello(struct kdtls_agent_handle *handle,
				    struct kdtls_agent_request *listener,
				    struct kdtls_agent_handle *new_handle);
/* Under the agent's lock */
bool kdtls_agent_server_can_accept_hello(const struct kdtls_agent_request *listener);
void kdtls_agent_server_enqueue(struct kdtls_agent_request *request);
void kdtls_agent_server_unlink(struct kdtls_agent_request *request);
void kdtls_agent_server_purge(struct kdtls_agent_request *listener, struct list_head *unaccepted);

/* netlink.c: under the agent's lock */
void kdtls_agent_notify(struct kdtls_agent *agent);

#endif /* _KDTLS_AGENT_REQUEST_H */
