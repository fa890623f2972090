// SPDX-License-Identifier: GPL-2.0-only
/* The sockets that share a port's hellos or cleartext datagrams, and the choice among them. */
#include <linux/jhash.h>

#include "sock.h"
#include "udp/flow_table.h"
#include "udp/reuseport.h"

void kdtls_reuseport_join(struct kdtls_sock *dsk, enum kdtls_reuseport_group group)
{
	WRITE_ONCE(dsk->member.salt, get_random_u32());
	spin_lock_bh(&dsk->port->lock);
	hlist_add_head_rcu(&dsk->member.node, &dsk->port->groups[group]);
	spin_unlock_bh(&dsk->port->lock);
}

void kdtls_reuseport_leave(struct kdtls_sock *dsk)
{
	spin_lock_bh(&dsk->port->lock);
	hlist_del_init_rcu(&dsk->member.node);
	spin_unlock_bh(&dsk->port->lock);
	if (kdtls_is_cleartext(dsk))
		atomic_dec(&dsk->port->cleartext_count);
}

/*
 * Returns the group's socket for this flow, or NULL. Under RCU. With rendezvous hashing, adding
 * or removing a member does not disturb the cookie exchanges of the others.
 */
struct kdtls_sock *kdtls_reuseport_select(const struct kdtls_flow *flow,
					  enum kdtls_reuseport_group group)
{
	struct kdtls_sock *dsk, *best = NULL;
	u32 hash = 0, score, best_score = 0;

	hlist_for_each_entry_rcu(dsk, &flow->port->groups[group], member.node) {
		if (!best && !rcu_access_pointer(hlist_next_rcu(&dsk->member.node)))
			return dsk;
		if (!best)
			hash = kdtls_flow_hash(flow);
		score = READ_ONCE(dsk->member.disabled) ?
				0 :
				jhash_1word(hash, READ_ONCE(dsk->member.salt));
		if (score >= best_score) {
			best_score = score;
			best = dsk;
		}
	}
	return best;
}
