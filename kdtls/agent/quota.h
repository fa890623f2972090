/* SPDX-License-Identifier: GPL-2.0-only */
/* Limits the requests of each user and each namespace. Callers hold the agent's lock. */
#ifndef _KDTLS_AGENT_QUOTA_H
#define _KDTLS_AGENT_QUOTA_H

#include <linux/uidgid.h>

#include "agent/types.h"

int kdtls_agent_quota_charge(struct kdtls_agent *agent, const struct sock *sk, kuid_t *quota_uid);
void kdtls_agent_quota_force_charge(struct kdtls_agent *agent, kuid_t quota_uid);
void kdtls_agent_quota_uncharge(struct kdtls_agent *agent, kuid_t quota_uid);

#endif /* _KDTLS_AGENT_QUOTA_H */
