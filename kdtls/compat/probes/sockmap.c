// SPDX-License-Identifier: GPL-2.0-only
#include <linux/skmsg.h>

/* The member needs CONFIG_BPF_SYSCALL. The work item of early 6.1 kernels has another type. */
const struct proto proto = { .psock_update_sk_prot = NULL };

bool probe(struct sk_psock *psock)
{
	return schedule_delayed_work(&psock->work, 0);
}
