// SPDX-License-Identifier: GPL-2.0-only
/* Giving an established connection other addresses. */
#include "sock.h"
#include "trace.h"
#include "tunnel.h"

void kdtls_path_end_check(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->control.lock);

	if (!dsk->paths.check)
		return;
	kfree(dsk->paths.check);
	WRITE_ONCE(dsk->paths.check, NULL);
	dsk->paths.decided = true;
	kdtls_control_post(dsk, KDTLS_EVENT_PATH);
}

/*
 * A peer can claim any source address, so a move ends no other connection. Those
 * that IDs lead to merely leave the flow, which keeps its list short.
 */
static int enter_flow(struct kdtls_sock *dsk)
{
	struct kdtls_flow_entry *entry, *next;
	int err;

	rcu_read_lock();
	spin_lock_bh(&dsk->port->lock);
	for (entry = kdtls_flow_first(KDTLS_CONNECTIONS, &dsk->entry.flow); entry; entry = next) {
		next = kdtls_flow_next(entry);
		if (kdtls_is_found_by_cid(kdtls_entry_sk(entry)))
			kdtls_flow_remove(KDTLS_CONNECTIONS, entry);
	}
	err = kdtls_flow_add(KDTLS_CONNECTIONS, &dsk->entry);
	spin_unlock_bh(&dsk->port->lock);
	rcu_read_unlock();
	return err;
}

/* For a socket that gave up its flow to another, which may have gone since. */
void kdtls_path_relist(struct kdtls_sock *dsk)
{
	lockdep_assert_held(&dsk->rx.lock);

	rcu_read_lock();
	if (!kdtls_flow_first(KDTLS_CONNECTIONS, &dsk->entry.flow))
		enter_flow(dsk);
	rcu_read_unlock();
}

/* Another port or @local_port needs the socket lock and tx.lock too. */
void kdtls_move(struct kdtls_sock *dsk, const struct kdtls_flow *flow, u16 local_port)
{
	struct kdtls_paths *paths = &dsk->paths;

	lockdep_assert_held(&dsk->rx.lock);
	lockdep_assert_held(&dsk->control.lock);

	if (trace_kdtls_move_enabled())
		trace_kdtls_move(&dsk->inet.sk, sock_i_ino(&dsk->inet.sk), &dsk->entry.flow, flow,
				 local_port);
	kdtls_leave_flow(dsk);
	if (flow->port != dsk->port) {
		dsk->port = flow->port;
		kdtls_set_port_number(dsk, local_port);
	}
	kdtls_set_addresses(dsk, flow);
	if (enter_flow(dsk) && !kdtls_is_found_by_cid(dsk))
		kdtls_fail(dsk, ENOMEM);

	kdtls_path_end_check(dsk);
	kfree(paths->declined);
	paths->declined = NULL;
	/* An ICMP error that waits is the old path's. */
	if (!kdtls_failure(dsk))
		sock_error(&dsk->inet.sk);
	kdtls_count(dsk, DTLS_STAT_MOVES, 1);
	kdtls_control_post(dsk, KDTLS_EVENT_PATH);
}

static int check_flow(struct kdtls_sock *dsk, struct kdtls_flow *flow)
{
	struct kdtls_flow_entry *entry;
	int err;

	if (kdtls_flow_mixes_families(flow))
		return -EAFNOSUPPORT;
	err = kdtls_route_complete(dsk, flow);
	if (err)
		return err;

	rcu_read_lock();
	for (entry = kdtls_flow_first(KDTLS_CONNECTIONS, flow); entry;
	     entry = kdtls_flow_next(entry)) {
		if (entry != &dsk->entry)
			err = -EADDRNOTAVAIL;
	}
	rcu_read_unlock();
	return err;
}

/* A move that the application makes, under rx.lock and tx.lock. */
static int move_by_request(struct kdtls_sock *dsk, struct kdtls_flow *flow, u16 local_port)
{
	int err = check_flow(dsk, flow);

	if (err)
		return err;

	mutex_lock(&dsk->control.lock);
	err = kdtls_cids_change_port(dsk, flow->port);
	if (!err && kdtls_same_flow(flow, &dsk->entry.flow)) {
		kdtls_path_end_check(dsk);
	} else if (!err) {
		kdtls_batch_end(dsk);
		kdtls_move(dsk, flow, local_port);
	}
	mutex_unlock(&dsk->control.lock);
	kdtls_path_review(dsk);
	return err;
}

static int need_established(struct kdtls_sock *dsk)
{
	sock_owned_by_me(&dsk->inet.sk);

	return kdtls_need_live(dsk, DTLS_STATE_ESTABLISHED);
}

static int check_local_move(struct kdtls_sock *dsk)
{
	if (!dsk->tx.cid_len)
		return -EOPNOTSUPP;
	/* The peer would not hear of it: it is elsewhere, or ignores what follows close_notify. */
	if (READ_ONCE(dsk->paths.check))
		return -EBUSY;
	return kdtls_test(dsk, KDTLS_SHUT_WR) && !kdtls_test(dsk, KDTLS_PATH_CHECKS) ? -EPIPE : 0;
}

/* A device that the application chose is a confinement, and one that a move brought is not. */
static int take_device(struct kdtls_sock *dsk, int ifindex)
{
	int scope = dsk->entry.flow.scope;
	struct sock *sk = &dsk->inet.sk;

	if (scope && ifindex && ifindex != scope)
		return -EINVAL;
	if (sk->sk_bound_dev_if == dsk->paths.lent_device) {
		WRITE_ONCE(sk->sk_bound_dev_if, ifindex);
		sk_dst_reset(sk);
		return 0;
	}
	return ifindex && ifindex != sk->sk_bound_dev_if ? sock_bindtoindex(sk, ifindex, false) : 0;
}

static int move_to_binding(struct kdtls_sock *dsk, const struct kdtls_binding *binding)
{
	struct kdtls_flow flow = dsk->entry.flow;
	struct sock *sk = &dsk->inet.sk;
	int old_device = sk->sk_bound_dev_if, err;

	flow.port = binding->port;
	flow.local = binding->address;
	if (ipv6_addr_any(&flow.local) && kdtls_flow_is_v4(&flow) && !binding->v6only)
		ipv6_addr_set_v4mapped(htonl(INADDR_ANY), &flow.local);

	err = take_device(dsk, binding->ifindex) ?: move_by_request(dsk, &flow, binding->number);
	if (err) {
		WRITE_ONCE(sk->sk_bound_dev_if, old_device);
		sk_dst_reset(sk);
	} else if (old_device == dsk->paths.lent_device) {
		dsk->paths.lent_device = binding->ifindex;
	}
	return err;
}

/* Takes a reference of its own to the binding's port. */
int kdtls_move_local(struct kdtls_sock *dsk, struct kdtls_binding *binding)
{
	struct kdtls_port *old_port = dsk->port;
	int err = need_established(dsk);

	if (err)
		return err;

	kdtls_rx_lock(dsk);
	kdtls_tx_lock(dsk);
	err = check_local_move(dsk) ?: move_to_binding(dsk, binding);
	if (!err) {
		clear_bit(KDTLS_ACCEPTED, &dsk->flags);
		kdtls_path_announce(dsk);
	}
	kdtls_tx_unlock(dsk);
	kdtls_rx_unlock(dsk);

	if (dsk->port != old_port) {
		kdtls_port_get(dsk->port);
		kdtls_port_put(old_port, dsk->tunnel);
		dsk->tunnel = NULL;
	}
	return err;
}

int kdtls_move_peer(struct kdtls_sock *dsk, const void *addr, int len)
{
	struct kdtls_flow flow = { .port = dsk->port };
	int err;

	err = need_established(dsk) ?: kdtls_read_peer(&dsk->inet.sk, addr, len, &flow);
	if (err)
		return err;

	kdtls_tunnel_widen(dsk->tunnel);
	kdtls_rx_lock(dsk);
	kdtls_tx_lock(dsk);
	if (dsk->paths.declined && kdtls_same_peer(dsk->paths.declined, &flow))
		flow.local = dsk->paths.declined->local;
	else
		flow.local = dsk->entry.flow.local;
	err = move_by_request(dsk, &flow, dsk->inet.inet_num);
	if (!err)
		clear_bit(KDTLS_MOVED, &dsk->flags);
	kdtls_tx_unlock(dsk);
	kdtls_rx_unlock(dsk);
	return err;
}

int kdtls_take_moved(struct kdtls_sock *dsk, struct dtls_path *path)
{
	int err = -EAGAIN;

	mutex_lock(&dsk->control.lock);
	if (test_and_clear_bit(KDTLS_MOVED, &dsk->flags)) {
		*path = kdtls_flow_path(dsk->paths.declined ?: &dsk->entry.flow);
		err = 0;
	}
	mutex_unlock(&dsk->control.lock);
	return err;
}
