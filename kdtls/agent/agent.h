/* SPDX-License-Identifier: GPL-2.0-only */
/* Handshakes that a process runs for other sockets: what the rest of the module sees of them. */
#ifndef _KDTLS_AGENT_AGENT_H
#define _KDTLS_AGENT_AGENT_H

#include <linux/mutex.h>
#include <linux/poll.h>
#include <linux/xarray.h>

struct genl_info;
struct kdtls_sock;
struct net;
struct sk_buff;
struct sock;
struct socket;

/**
 * struct kdtls_agent - a network namespace's, whether or not a process has registered
 * @lock: covers all of this, and what ties requests to handles and to each other. Inside
 *	a socket's locks, and never held across anything that a user can stall
 * @net: the namespace
 * @portid: of the agent's netlink socket, or 0. While it is set, so is a reference to the module
 * @notified: whether the agent has been told of @waiting, and has not yet found it empty
 * @waiting: requests that have no handle, oldest first
 * @taken: those that have one. A listener's connections are in neither
 * @count: of both, and of the cancelled handles that they have left open
 * @counts: the same for each uid that has any
 */
struct kdtls_agent {
	struct mutex lock; /* see above */
	struct net *net;
	u32 portid;
	bool notified;
	struct list_head waiting;
	struct list_head taken;
	unsigned int count;
	struct xarray counts;
};

/* request.c */
void kdtls_agent_init(struct kdtls_agent *agent, struct net *net);
void kdtls_request_withdraw(struct kdtls_sock *dsk, struct list_head *unaccepted);
void kdtls_request_destroy(struct kdtls_sock *dsk);

/* client.c */
int kdtls_client_wants_agent(struct kdtls_sock *dsk);
int kdtls_client_begin(struct kdtls_sock *dsk);
int kdtls_client_wait(struct kdtls_sock *dsk, long timeout);
int kdtls_client_finish_connect(struct socket *sock, int flags, int unfinished);

/* server.c */
int kdtls_server_begin(struct kdtls_sock *dsk);
int kdtls_server_accept(struct kdtls_sock *dsk, struct socket *new_sock, long timeout);
__poll_t kdtls_server_poll(struct kdtls_sock *dsk);
unsigned int kdtls_server_ready_count(struct kdtls_sock *dsk);
void kdtls_server_close_all(struct list_head *unaccepted);
void kdtls_server_inherit_cgroups(struct sock *child, const struct sock *sk);

/* netlink.c */
int kdtls_agent_register_doit(struct sk_buff *skb, struct genl_info *info);
int kdtls_request_take_doit(struct sk_buff *skb, struct genl_info *info);
int kdtls_agents_init(void);
void kdtls_agents_exit(void);

#endif /* _KDTLS_AGENT_AGENT_H */
