// SPDX-License-Identifier: GPL-2.0-only
#include <linux/user_namespace.h>
#include <net/sock.h>

#include "quota.h"

#define USER_QUOTA 1024
#define NAMESPACE_QUOTA 4096

static unsigned long count_of(struct kdtls_agent *agent, kuid_t uid)
{
	return xa_to_value(xa_load(&agent->counts, __kuid_val(uid)));
}

/* Only a uid's first request needs memory. */
static int add(struct kdtls_agent *agent, kuid_t uid, int amount)
{
	unsigned long count = count_of(agent, uid) + amount;
	int err;

	lockdep_assert_held(&agent->lock);

	err = xa_err(xa_store(&agent->counts, __kuid_val(uid), count ? xa_mk_value(count) : NULL,
			      GFP_KERNEL));
	if (!err)
		agent->count += amount;
	return err;
}

static bool is_root(const struct kdtls_agent *agent, kuid_t uid)
{
	return uid_eq(uid, make_kuid(agent->net->user_ns, 0));
}

/* A user has many uids in a namespace of their own, and pays for them all. */
static kuid_t payer_for(const struct kdtls_agent *agent, const struct sock *sk)
{
	const struct file *file = sk->sk_socket->file;
	const struct user_namespace *ns = file ? file->f_cred->user_ns : NULL;

	while (ns && ns->parent != agent->net->user_ns)
		ns = ns->parent;
	return ns && !is_root(agent, ns->owner) ? ns->owner : READ_ONCE(sk->sk_uid);
}

int kdtls_quota_charge(struct kdtls_agent *agent, const struct sock *sk, kuid_t *payer)
{
	kuid_t uid = payer_for(agent, sk);
	bool is_system = sk->sk_kern_sock || is_root(agent, uid);

	if (count_of(agent, uid) >= USER_QUOTA || (agent->count >= NAMESPACE_QUOTA && !is_system))
		return -ENOBUFS;
	*payer = uid;
	return add(agent, uid, 1);
}

/* For a payer who has a charge already. */
void kdtls_quota_force(struct kdtls_agent *agent, kuid_t payer)
{
	WARN_ON_ONCE(add(agent, payer, 1));
}

void kdtls_quota_uncharge(struct kdtls_agent *agent, kuid_t payer)
{
	add(agent, payer, -1);
}
