// SPDX-License-Identifier: GPL-2.0-only
#include <linux/bpf-cgroup.h>

int run(struct sock *sk, int *len)
{
	return __cgroup_bpf_run_filter_sock_addr(sk, NULL, len, CGROUP_INET4_CONNECT, NULL, NULL);
}
