// SPDX-License-Identifier: GPL-2.0-only
#include <linux/user_namespace.h>
#include <net/sock.h>

#include "agent/quota.h"
#include "agent/types.h"

#define USER_QUOTA 1024
#define NAMESPACE_QUOTA 4096

static unsigned long kdtls_agent_quota_usage(struct kdtls_agent *agent, kuid_t uid)
{
	return xa_to_value(xa_load(&agent->uid_counts, __kuid_val(uid)));
}

/* Only a uid's first charge allocates memory, so only that can fail. */
static int kdtls_agent_quota_add(struct kdtls_agent *agent, kuid_t uid, int amount)
{
	unsigned long count = kdtls_agent_quota_usage(agent, uid) + amount;
	int err;

	lockdep_assert_held(&agent->lock);

	err = xa_err(xa_store(&agent->uid_counts, __kuid_val(uid),
			      count ? xa_mk_value(count) : NULL, GFP_KERNEL));
	if (!err)
		agent->count += amount;
	return err;
}

static bool kdtls_agent_quota_is_root(const struct kdtls_agent *agent, kuid_t uid)
{
	return uid_eq(uid, make_kuid(agent->net->user_ns, 0));
}

/* A user can have many uids in a user namespace of their own, so charge its owner. */
static kuid_t kdtls_agent_quota_uid(const struct kdtls_agent *agent, const struct sock *sk)
{
	const struct file *file = sk->sk_socket->file;
	const struct user_namespace *ns = file ? file->f_cred->user_ns : NULL;

	while (ns && ns->parent != agent->net->user_ns)
		ns = ns->parent;
	return ns && !kdtls_agent_quota_is_root(agent, ns->owner) ? ns->owner :
								    READ_ONCE(sk->sk_uid);
}

int kdtls_agent_quota_charge(struct kdtls_agent *agent, const struct sock *sk, kuid_t *quota_uid)
{
	kuid_t uid = kdtls_agent_quota_uid(agent, sk);
	bool is_system = sk->sk_kern_sock || kdtls_agent_quota_is_root(agent, uid);

	if (kdtls_agent_quota_usage(agent, uid) >= USER_QUOTA ||
	    (agent->count >= NAMESPACE_QUOTA && !is_system)) {
		net_dbg_ratelimited(
			"agent: request refused: over quota, uid %u has %lu and the namespace %u\n",
			__kuid_val(uid), kdtls_agent_quota_usage(agent, uid), agent->count);
		return -ENOBUFS;
	}
	*quota_uid = uid;
	return kdtls_agent_quota_add(agent, uid, 1);
}

/* Ignores the limits. @quota_uid must have a charge already, so that this cannot fail. */
void kdtls_agent_quota_force_charge(struct kdtls_agent *agent, kuid_t quota_uid)
{
	WARN_ON_ONCE(kdtls_agent_quota_add(agent, quota_uid, 1));
}

void kdtls_agent_quota_uncharge(struct kdtls_agent *agent, kuid_t quota_uid)
{
	kdtls_agent_quota_add(agent, quota_uid, -1);
}
