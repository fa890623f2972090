// SPDX-License-Identifier: GPL-2.0-only
/* From a port and one of its connection IDs to the socket. */
#include <linux/rhashtable.h>

#include "sock.h"
#include "udp/cid_table.h"

/* Gives up on random IDs when about nine in ten are taken. */
#define RANDOM_TRIES 64

static struct rhashtable table;

static const struct rhashtable_params params = {
	.head_offset = offsetof(struct kdtls_own_cid, node),
	.key_offset = offsetof(struct kdtls_own_cid, key),
	.key_len = sizeof(struct kdtls_cid_key),
	.automatic_shrinking = true,
};

static struct kdtls_own_cid *kdtls_cid_lookup(struct kdtls_port *port, const u8 *id, u8 len)
{
	struct kdtls_cid_key key = { .port = port };

	memcpy(key.id, id, min_t(u8, len, sizeof(key.id)));
	return rhashtable_lookup(&table, &key, params);
}

/* Under RCU. */
struct kdtls_sock *kdtls_cid_owner(struct kdtls_port *port, const u8 *id, u8 len)
{
	struct kdtls_own_cid *cid = kdtls_cid_lookup(port, id, len);

	return cid ? cid->dsk : NULL;
}

/* Returns NULL unless @id is one of this socket's. */
struct kdtls_own_cid *kdtls_cid_find(struct kdtls_sock *dsk, const u8 *id)
{
	struct kdtls_own_cid *cid = dsk->cids.used;

	lockdep_assert_held(&dsk->rx.lock);

	if (likely(!memcmp(id, cid->key.id, dsk->cids.len)))
		return cid;

	rcu_read_lock();
	cid = kdtls_cid_lookup(dsk->port, id, dsk->cids.len);
	if (cid && cid->dsk != dsk)
		cid = NULL;
	rcu_read_unlock();
	return cid;
}

static int kdtls_cid_insert(struct kdtls_own_cid *cid, u8 len)
{
	struct kdtls_port *port = cid->key.port;
	int err = -EINVAL;

	spin_lock_bh(&port->lock);
	/* A record does not say how long its ID is. */
	if (port->cid_count && port->cid_len != len)
		goto unlock;

	err = rhashtable_lookup_insert_fast(&table, &cid->node, params);
	if (err) {
		err = err == -EEXIST ? -EADDRINUSE : -ENOMEM;
		goto unlock;
	}
	port->cid_count++;
	WRITE_ONCE(port->cid_len, len);
unlock:
	spin_unlock_bh(&port->lock);
	return err;
}

/* The last @random_len bytes of @id are replaced. The result is in no socket's list yet. */
struct kdtls_own_cid *kdtls_cid_reserve(struct kdtls_sock *dsk, struct kdtls_port *port,
					const u8 *id, u8 len, u8 random_len)
{
	struct kdtls_own_cid *cid = kzalloc(sizeof(*cid), KDTLS_GFP_PEER);
	unsigned int tries = random_len ? RANDOM_TRIES : 1;
	int err;

	if (!cid)
		return ERR_PTR(-ENOMEM);
	cid->dsk = dsk;
	cid->key.port = port;
	memcpy(cid->key.id, id, len);
	do {
		get_random_bytes(cid->key.id + len - random_len, random_len);
		err = kdtls_cid_insert(cid, len);
	} while (err == -EADDRINUSE && --tries);

	if (err) {
		kfree(cid);
		return ERR_PTR(err);
	}
	return cid;
}

void kdtls_cid_release(struct kdtls_own_cid *cid)
{
	struct kdtls_port *port = cid->key.port;

	spin_lock_bh(&port->lock);
	WARN_ON_ONCE(rhashtable_remove_fast(&table, &cid->node, params));
	if (!--port->cid_count)
		WRITE_ONCE(port->cid_len, 0);
	spin_unlock_bh(&port->lock);
	kfree_rcu(cid, rcu);
}

int __init kdtls_cid_table_init(void)
{
	return rhashtable_init(&table, &params);
}

void kdtls_cid_table_destroy(void)
{
	rhashtable_destroy(&table);
}
