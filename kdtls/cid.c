// SPDX-License-Identifier: GPL-2.0-only
/* A connection's IDs: those of the handshake, and which are in use. */
#include "sock.h"
#include "tunnel.h"

void kdtls_cids_init(struct kdtls_sock *dsk)
{
	INIT_LIST_HEAD(&dsk->cids.own);
	INIT_LIST_HEAD(&dsk->cids.spares);
}

bool kdtls_cid_is_well_formed(const struct dtls_cid *desc, u16 flags)
{
	unsigned int given = desc->len - desc->random_len;

	return !(desc->flags & ~flags) && desc->random_len <= desc->len &&
	       !memchr_inv(desc->id + given, 0, sizeof(desc->id) - given);
}

struct kdtls_peer_cid *kdtls_peer_cid_new(const u8 *id, u8 len)
{
	struct kdtls_peer_cid *cid = kmalloc(struct_size(cid, id, len), KDTLS_GFP_PEER);

	if (cid) {
		cid->len = len;
		memcpy(cid->id, id, len);
	}
	return cid;
}

static void release_all(struct list_head *own)
{
	struct kdtls_own_cid *cid, *next;

	list_for_each_entry_safe(cid, next, own, list) {
		list_del(&cid->list);
		kdtls_cid_release(cid);
	}
}

/* Makes @cid, which may be NULL, the only ID of ours. */
static void replace_own(struct kdtls_sock *dsk, struct kdtls_own_cid *cid, u8 len, u8 random_len)
{
	struct kdtls_cids *cids = &dsk->cids;

	lockdep_assert_held(&dsk->rx.lock);

	mutex_lock(&dsk->control.lock);
	release_all(&cids->own);
	if (cid)
		list_add(&cid->list, &cids->own);
	cids->own_count = !!cid;
	mutex_unlock(&dsk->control.lock);

	cids->used = cid;
	WRITE_ONCE(cids->len, len);
	cids->random_len = random_len;
}

static int check_negotiating(struct kdtls_sock *dsk)
{
	int err = kdtls_need_live(dsk, DTLS_STATE_HANDSHAKE);

	sock_owned_by_me(&dsk->inet.sk);

	return err ?: dsk->suite.cipher ? -EEXIST : 0;
}

int kdtls_set_rx_cid(struct kdtls_sock *dsk, const struct dtls_cid *desc)
{
	struct kdtls_cids *cids = &dsk->cids;
	int err = check_negotiating(dsk);
	struct kdtls_own_cid *cid = NULL;

	if (err)
		return err;
	if (!kdtls_cid_is_well_formed(desc, 0) || desc->len > DTLS_MAX_RX_CID)
		return -EINVAL;

	if (desc->len)
		kdtls_tunnel_widen(dsk->tunnel);
	kdtls_rx_lock(dsk);
	/* The old ID must not stand in the new one's way; otherwise a failure leaves it. */
	if (cids->used && (READ_ONCE(dsk->port->cid_count) == 1 ||
			   (desc->len == cids->len && !desc->random_len &&
			    !memcmp(desc->id, cids->used->key.id, desc->len))))
		replace_own(dsk, NULL, 0, 0);
	if (desc->len)
		cid = kdtls_cid_reserve(dsk, dsk->port, desc->id, desc->len, desc->random_len);
	if (!IS_ERR(cid))
		replace_own(dsk, cid, desc->len, desc->random_len);
	kdtls_rx_unlock(dsk);
	return PTR_ERR_OR_ZERO(cid);
}

int kdtls_set_tx_cid(struct kdtls_sock *dsk, const struct dtls_cid *desc)
{
	int err = check_negotiating(dsk);
	struct kdtls_peer_cid *cid = NULL;

	if (err)
		return err;
	if (!kdtls_cid_is_well_formed(desc, DTLS_CID_PATH_CHECKS) || desc->random_len)
		return -EINVAL;
	if (desc->len) {
		cid = kdtls_peer_cid_new(desc->id, desc->len);
		if (!cid)
			return -ENOMEM;
	}

	kdtls_tx_lock(dsk);
	kdtls_set_record_cid(dsk, cid);
	kdtls_tx_unlock(dsk);
	set_bit(KDTLS_CIDS, &dsk->flags);
	assign_bit(KDTLS_PEER_HAS_CIDS, &dsk->flags, desc->len);
	assign_bit(KDTLS_PATH_CHECKS, &dsk->flags, desc->flags & DTLS_CID_PATH_CHECKS);
	return 0;
}

void kdtls_get_rx_cid(struct kdtls_sock *dsk, struct dtls_cid *desc)
{
	struct kdtls_cids *cids = &dsk->cids;

	memset(desc, 0, sizeof(*desc));
	kdtls_rx_lock(dsk);
	if (cids->used) {
		desc->len = cids->len;
		desc->random_len = cids->random_len;
		memcpy(desc->id, cids->used->key.id, DTLS_MAX_RX_CID);
	}
	kdtls_rx_unlock(dsk);
}

void kdtls_get_tx_cid(struct kdtls_sock *dsk, struct dtls_cid *desc)
{
	memset(desc, 0, sizeof(*desc));
	if (kdtls_test(dsk, KDTLS_PATH_CHECKS))
		desc->flags = DTLS_CID_PATH_CHECKS;
	kdtls_tx_lock(dsk);
	if (dsk->tx.cid) {
		desc->len = dsk->tx.cid->len;
		memcpy(desc->id, dsk->tx.cid->id, desc->len);
	}
	kdtls_tx_unlock(dsk);
}

/* With the first key, an ID that was offered in vain is withdrawn. */
void kdtls_cids_settle(struct kdtls_sock *dsk)
{
	if (kdtls_test(dsk, KDTLS_CIDS) || !dsk->cids.len)
		return;
	kdtls_rx_lock(dsk);
	replace_own(dsk, NULL, 0, 0);
	kdtls_rx_unlock(dsk);
}

/* Has our IDs lead here from @port instead. After a failure nothing has changed. */
int kdtls_cids_change_port(struct kdtls_sock *dsk, struct kdtls_port *port)
{
	struct kdtls_own_cid *cid, *copy, *used = NULL;
	struct kdtls_cids *cids = &dsk->cids;
	LIST_HEAD(copies);

	lockdep_assert_held(&dsk->rx.lock);
	lockdep_assert_held(&dsk->control.lock);

	if (port == dsk->port)
		return 0;
	list_for_each_entry(cid, &cids->own, list) {
		copy = kdtls_cid_reserve(dsk, port, cid->key.id, cids->len, 0);
		if (IS_ERR(copy)) {
			release_all(&copies);
			return PTR_ERR(copy);
		}
		copy->news = cid->news;
		list_add_tail(&copy->list, &copies);
		if (cid == cids->used)
			used = copy;
	}
	release_all(&cids->own);
	list_splice(&copies, &cids->own);
	cids->used = used;
	return 0;
}

/* Takes the ID that the peer demands, or for a new path a spare, so that the two look unrelated. */
void kdtls_cids_switch(struct kdtls_sock *dsk, bool on_new_path)
{
	struct kdtls_cids *cids = &dsk->cids;
	struct kdtls_peer_cid *cid = cids->next;

	lockdep_assert_held(&dsk->control.lock);

	cids->next = NULL;
	if (!cid && on_new_path && cids->spare_count) {
		cid = list_first_entry(&cids->spares, struct kdtls_peer_cid, list);
		list_del(&cid->list);
		WRITE_ONCE(cids->spare_count, cids->spare_count - 1);
	}
	if (cid)
		kdtls_set_record_cid(dsk, cid);
}

void kdtls_cids_free_spares(struct kdtls_cids *cids)
{
	struct kdtls_peer_cid *cid, *next;

	list_for_each_entry_safe(cid, next, &cids->spares, list)
		kfree(cid);
	INIT_LIST_HEAD(&cids->spares);
	WRITE_ONCE(cids->spare_count, 0);
	kfree(cids->next);
	cids->next = NULL;
}

void kdtls_cids_purge(struct kdtls_sock *dsk)
{
	replace_own(dsk, NULL, 0, 0);
	kdtls_set_record_cid(dsk, NULL);
	mutex_lock(&dsk->control.lock);
	kdtls_cids_free_spares(&dsk->cids);
	mutex_unlock(&dsk->control.lock);
	clear_bit(KDTLS_CIDS, &dsk->flags);
	clear_bit(KDTLS_PEER_HAS_CIDS, &dsk->flags);
	clear_bit(KDTLS_PATH_CHECKS, &dsk->flags);
}
