/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * DTLS sockets for other modules. Make one with
 *
 *	sock_create_kern(net, family, SOCK_DGRAM, IPPROTO_DTLS, &sock);
 *
 * give it its settings, and use kernel_connect(), kernel_listen() and the rest.
 * The namespace's agent runs the handshakes: see kdtls-agent(7).
 *
 * All these functions may sleep. Those that return an int give a negative errno
 * on failure, which is -EPROTOTYPE for a socket of another protocol.
 */
#ifndef _NET_KDTLS_H
#define _NET_KDTLS_H

#include <linux/kdtls.h>

struct key;
struct socket;
struct work_struct;
struct workqueue_struct;

struct key *kdtls_find_key(const char *name);

int kdtls_sock_set(struct socket *sock, int option, const void *value, unsigned int len);
int kdtls_sock_add_key(struct socket *sock, int option, struct key *key);
int kdtls_sock_get(struct socket *sock, int option, void *value, unsigned int len);

int kdtls_sock_monitor(struct socket *sock, struct workqueue_struct *queue,
		       struct work_struct *work, unsigned int silence_ms);
int kdtls_sock_death(struct socket *sock);

#endif /* _NET_KDTLS_H */
