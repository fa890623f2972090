/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_COMPAT_INTERNALS_H
#define _KDTLS_COMPAT_INTERNALS_H

#include <net/sock.h>

int __must_check kdtls_lock_sock_killable(struct sock *sk);
void kdtls_sk_inherit_cgroups(struct sock *child, const struct sock *sk);
void kdtls_filter_inherit(struct sock *child, const struct sock *sk);
int kdtls_udp_autobind_like(struct sock *udp, const struct sock *sk);
void kdtls_wait_queue_add_first(wait_queue_head_t *queue, struct wait_queue_entry *entry);

#endif /* _KDTLS_COMPAT_INTERNALS_H */
