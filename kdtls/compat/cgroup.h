/* SPDX-License-Identifier: GPL-2.0-only */
/* Running a cgroup's address programs, whose arguments differ between kernels. */
#ifndef _KDTLS_COMPAT_CGROUP_H
#define _KDTLS_COMPAT_CGROUP_H

#include <linux/bpf-cgroup.h>

#include "compat/compat.h"

#ifdef CONFIG_CGROUP_BPF
/* @hook must be a constant. The socket's lock is taken only if some cgroup has such a program. */
static __always_inline int kdtls_cgroup_run(struct sock *sk, void *addr, int len,
					    enum cgroup_bpf_attach_type hook, void *source)
{
#ifdef KDTLS_HAVE_SOCK_ADDR_LEN
	return BPF_CGROUP_RUN_SA_PROG_LOCK(sk, addr, &len, hook, source);
#else
	return BPF_CGROUP_RUN_SA_PROG_LOCK(sk, addr, hook, source);
#endif
}
#endif

#endif /* _KDTLS_COMPAT_CGROUP_H */
