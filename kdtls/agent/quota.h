/* SPDX-License-Identifier: GPL-2.0-only */
/* How much of the agent each user may occupy. All under the agent's lock. */
#ifndef _KDTLS_AGENT_QUOTA_H
#define _KDTLS_AGENT_QUOTA_H

#include <linux/uidgid.h>

#include "agent.h"

int kdtls_quota_charge(struct kdtls_agent *agent, const struct sock *sk, kuid_t *payer);
void kdtls_quota_force(struct kdtls_agent *agent, kuid_t payer);
void kdtls_quota_uncharge(struct kdtls_agent *agent, kuid_t payer);

#endif /* _KDTLS_AGENT_QUOTA_H */
