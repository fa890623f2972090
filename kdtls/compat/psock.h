/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KDTLS_COMPAT_PSOCK_H
#define _KDTLS_COMPAT_PSOCK_H

#include <linux/skmsg.h>

#include "compat/compat.h"

#ifdef KDTLS_HAVE_SOCKMAP
/* Returns -EAGAIN to be given the same message again later. Any other result consumes it. */
typedef int kdtls_psock_actor_t(struct sk_psock *psock, struct sk_buff *skb, unsigned int offset,
				unsigned int len);

struct bpf_prog *kdtls_psock_verdict_prog(const struct sock *sk);
enum __sk_action kdtls_psock_run_verdict(struct sock *sk, struct sk_buff *skb);
bool kdtls_psock_redirect(struct sk_buff *skb);
void kdtls_psock_free_skb(struct sk_buff *skb);
void kdtls_psock_set_worker(struct sk_psock *psock, work_func_t worker);
struct sk_psock *kdtls_psock_work_begin(struct work_struct *work);
void kdtls_psock_work_end(struct sk_psock *psock);
void kdtls_psock_drain(struct sk_psock *psock, kdtls_psock_actor_t *actor);
bool kdtls_psock_discard_msgs(struct sk_psock *psock);
#endif

#endif /* _KDTLS_COMPAT_PSOCK_H */
