/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The handshake agent is a process that runs handshakes for other processes' sockets. This is what
 * the rest of the module sees of it.
 */
#ifndef _KDTLS_AGENT_AGENT_H
#define _KDTLS_AGENT_AGENT_H

#include <linux/mutex.h>
#include <linux/poll.h>
#include <linux/xarray.h>

struct kdtls_agent;
struct kdtls_sock;

struct genl_family;
struct genl_info;
struct net;
struct sk_buff;
struct sock;
struct socket;

/* request.c */
void kdtls_agent_init(struct kdtls_agent *agent, struct net *net);
void kdtls_agent_request_cancel(struct kdtls_sock *dsk, struct list_head *unaccepted);
void kdtls_agent_request_destroy(struct kdtls_sock *dsk);

/* client.c */
int kdtls_agent_client_wanted(struct kdtls_sock *dsk);
int kdtls_agent_client_begin(struct kdtls_sock *dsk);
int kdtls_agent_client_wait(struct kdtls_sock *dsk, long timeout);
int kdtls_agent_client_finish_connect(struct socket *sock, int flags, int unfinished);

/* server.c */
int kdtls_agent_server_begin(struct kdtls_sock *dsk);
int kdtls_agent_server_accept(struct kdtls_sock *dsk, struct socket *new_sock, long timeout);
__poll_t kdtls_agent_server_poll(struct kdtls_sock *dsk);
unsigned int kdtls_agent_server_ready_count(struct kdtls_sock *dsk);
void kdtls_agent_server_close_all(struct list_head *unaccepted);

/* netlink.c */
int kdtls_agent_register_doit(struct sk_buff *skb, struct genl_info *info);
int kdtls_agent_request_take_doit(struct sk_buff *skb, struct genl_info *info);
int kdtls_agents_init(const struct genl_family *module_family);
void kdtls_agents_exit(void);

#endif /* _KDTLS_AGENT_AGENT_H */
