// SPDX-License-Identifier: GPL-2.0-only
/* Migration that the application asks for: DTLS_MOVE_LOCAL and DTLS_MOVE_PEER. */
#include "conn/cid.h"
#include "conn/migrate.h"
#include "rx/input.h"
#include "rx/path.h"
#include "sock.h"
#include "tx/batch.h"
#include "tx/control.h"
#include "tx/path.h"
#include "udp/address.h"
#include "udp/flow_table.h"
#include "udp/output.h"
#include "udp/port.h"

static int kdtls_migrate_check_flow(struct kdtls_sock *dsk, struct kdtls_flow *flow)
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

/* The caller holds rx.lock and tx.lock. */
static int kdtls_migrate_to_flow(struct kdtls_sock *dsk, struct kdtls_flow *flow, u16 local_port)
{
	int err = kdtls_migrate_check_flow(dsk, flow);

	if (err)
		return err;

	mutex_lock(&dsk->control.lock);
	err = kdtls_cids_change_port(dsk, flow->port);
	if (!err && kdtls_flow_equal(flow, &dsk->entry.flow)) {
		kdtls_path_end_check(dsk);
	} else if (!err) {
		kdtls_batch_end(dsk);
		kdtls_path_migrate(dsk, flow, local_port);
	}
	mutex_unlock(&dsk->control.lock);
	kdtls_path_update(dsk);
	return err;
}

static int kdtls_migrate_check_state(struct kdtls_sock *dsk)
{
	sock_owned_by_me(&dsk->inet.sk);

	return kdtls_check_alive(dsk, DTLS_STATE_ESTABLISHED);
}

static int kdtls_migrate_check_local(struct kdtls_sock *dsk)
{
	if (!dsk->tx.cid_len)
		return -EOPNOTSUPP;
	/*
	 * The peer would not learn of it: it is migrating too, or ignores data after
	 * close_notify.
	 */
	if (READ_ONCE(dsk->paths.check))
		return -EBUSY;
	return kdtls_test_flag(dsk, KDTLS_SHUT_WR) && !kdtls_test_flag(dsk, KDTLS_PATH_CHECKS) ?
		       -EPIPE :
		       0;
}

/*
 * A device that an earlier migration bound can be replaced freely. One that the application
 * bound is a restriction, and changing it needs the usual privilege.
 */
static int kdtls_migrate_bind_device(struct kdtls_sock *dsk, int ifindex)
{
	int scope = dsk->entry.flow.scope;
	struct sock *sk = &dsk->inet.sk;

	if (scope && ifindex && ifindex != scope)
		return -EINVAL;
	if (sk->sk_bound_dev_if == dsk->paths.migrated_ifindex) {
		WRITE_ONCE(sk->sk_bound_dev_if, ifindex);
		sk_dst_reset(sk);
		return 0;
	}
	return ifindex && ifindex != sk->sk_bound_dev_if ? sock_bindtoindex(sk, ifindex, false) : 0;
}

static int kdtls_migrate_to_binding(struct kdtls_sock *dsk, const struct kdtls_binding *binding)
{
	struct kdtls_flow flow = dsk->entry.flow;
	struct sock *sk = &dsk->inet.sk;
	int old_device = sk->sk_bound_dev_if, err;

	flow.port = binding->port;
	if (kdtls_flow_vrf(&flow) && !READ_ONCE(flow.port->spans_vrfs))
		flow.scope = 0;
	flow.local = binding->address;
	if (ipv6_addr_any(&flow.local) && kdtls_flow_is_v4(&flow) && !binding->v6only)
		ipv6_addr_set_v4mapped(htonl(INADDR_ANY), &flow.local);

	err = kdtls_migrate_bind_device(dsk, binding->ifindex) ?:
		      kdtls_migrate_to_flow(dsk, &flow, binding->number);
	if (err) {
		WRITE_ONCE(sk->sk_bound_dev_if, old_device);
		sk_dst_reset(sk);
	} else if (old_device == dsk->paths.migrated_ifindex) {
		dsk->paths.migrated_ifindex = binding->ifindex;
	}
	return err;
}

/* Takes a reference of its own to the binding's port. */
int kdtls_migrate_local(struct kdtls_sock *dsk, struct kdtls_binding *binding)
{
	struct kdtls_port *old_port = dsk->port;
	int err = kdtls_migrate_check_state(dsk);

	if (err)
		return err;

	kdtls_rx_lock(dsk);
	kdtls_tx_lock(dsk);
	err = kdtls_migrate_check_local(dsk) ?: kdtls_migrate_to_binding(dsk, binding);
	if (!err) {
		clear_bit(KDTLS_ACCEPTED, &dsk->flags);
		kdtls_path_announce(dsk);
	}
	kdtls_tx_unlock(dsk);
	kdtls_rx_unlock(dsk);

	if (dsk->port != old_port) {
		kdtls_port_get(dsk->port);
		kdtls_port_put(old_port, dsk->usk);
		dsk->usk = NULL;
	}
	return err;
}

int kdtls_migrate_peer(struct kdtls_sock *dsk, const void *addr, int len)
{
	struct kdtls_flow flow = { .port = dsk->port };
	int err;

	err = kdtls_migrate_check_state(dsk);
	if (!err)
		err = kdtls_addr_read_peer(&dsk->inet.sk, addr, len, &flow);
	if (!err)
		err = kdtls_port_open_to_all(dsk);
	if (err)
		return err;

	kdtls_rx_lock(dsk);
	kdtls_tx_lock(dsk);
	flow.scope = flow.scope ?: kdtls_flow_vrf(&dsk->entry.flow);
	if (dsk->paths.declined && kdtls_flow_same_peer(dsk->paths.declined, &flow))
		flow.local = dsk->paths.declined->local;
	else
		flow.local = dsk->entry.flow.local;
	err = kdtls_migrate_to_flow(dsk, &flow, dsk->inet.inet_num);
	if (!err)
		clear_bit(KDTLS_MOVED, &dsk->flags);
	kdtls_tx_unlock(dsk);
	kdtls_rx_unlock(dsk);
	return err;
}

int kdtls_migrate_take_event(struct kdtls_sock *dsk, struct dtls_path *path)
{
	int err = -EAGAIN;

	mutex_lock(&dsk->control.lock);
	if (test_and_clear_bit(KDTLS_MOVED, &dsk->flags)) {
		*path = kdtls_flow_to_path(dsk->paths.declined ?: &dsk->entry.flow);
		err = 0;
	}
	mutex_unlock(&dsk->control.lock);
	return err;
}
