// SPDX-License-Identifier: GPL-2.0-only
/* The socket options for connection IDs, and the IDs' set-up and release. */
#include "base/state.h"
#include "conn/cid.h"
#include "rx/cid.h"
#include "rx/input.h"
#include "sock.h"
#include "tx/cid.h"
#include "tx/control.h"
#include "tx/encrypt.h"
#include "udp/cid_table.h"
#include "udp/udp_sock.h"

void kdtls_cids_init(struct kdtls_sock *dsk)
{
	INIT_LIST_HEAD(&dsk->cids.own);
	INIT_LIST_HEAD(&dsk->cids.spares);
}

static bool kdtls_cid_is_well_formed(const struct dtls_cid *desc, u16 flags)
{
	unsigned int given = desc->len - desc->random_len;

	return !(desc->flags & ~flags) && desc->random_len <= desc->len &&
	       !memchr_inv(desc->id + given, 0, sizeof(desc->id) - given);
}

static void kdtls_cids_release_all(struct list_head *own)
{
	struct kdtls_own_cid *cid, *next;

	list_for_each_entry_safe(cid, next, own, list) {
		list_del(&cid->list);
		kdtls_cid_release(cid);
	}
}

/* Makes @cid, which may be NULL, the only ID of ours. */
static void kdtls_cids_replace_own(struct kdtls_sock *dsk, struct kdtls_own_cid *cid, u8 len,
				   u8 random_len)
{
	struct kdtls_cid_state *cids = &dsk->cids;

	lockdep_assert_held(&dsk->rx.lock);

	mutex_lock(&dsk->control.lock);
	kdtls_cids_release_all(&cids->own);
	if (cid)
		list_add(&cid->list, &cids->own);
	cids->own_count = !!cid;
	mutex_unlock(&dsk->control.lock);

	cids->used = cid;
	WRITE_ONCE(cids->len, len);
	cids->random_len = random_len;
}

static int kdtls_cids_check_negotiating(struct kdtls_sock *dsk)
{
	int err = kdtls_check_alive(dsk, DTLS_STATE_HANDSHAKE);

	sock_owned_by_me(&dsk->inet.sk);

	return err ?: dsk->suite.cipher ? -EEXIST : 0;
}

int kdtls_cids_set_rx(struct kdtls_sock *dsk, const struct dtls_cid *desc)
{
	struct kdtls_cid_state *cids = &dsk->cids;
	int err = kdtls_cids_check_negotiating(dsk);
	struct kdtls_own_cid *cid = NULL;

	if (err)
		return err;
	if (!kdtls_cid_is_well_formed(desc, 0) || desc->len > DTLS_MAX_RX_CID)
		return -EINVAL;

	if (desc->len)
		kdtls_udp_disconnect(dsk->usk);
	kdtls_rx_lock(dsk);
	/*
	 * Release the old ID first only if it would block the new one. Otherwise a failure
	 * keeps it.
	 */
	if (cids->used && (READ_ONCE(dsk->port->cid_count) == 1 ||
			   (desc->len == cids->len && !desc->random_len &&
			    !memcmp(desc->id, cids->used->key.id, desc->len))))
		kdtls_cids_replace_own(dsk, NULL, 0, 0);
	if (desc->len)
		cid = kdtls_cid_reserve(dsk, dsk->port, desc->id, desc->len, desc->random_len);
	if (!IS_ERR(cid))
		kdtls_cids_replace_own(dsk, cid, desc->len, desc->random_len);
	kdtls_rx_unlock(dsk);
	return PTR_ERR_OR_ZERO(cid);
}

int kdtls_cids_set_tx(struct kdtls_sock *dsk, const struct dtls_cid *desc)
{
	int err = kdtls_cids_check_negotiating(dsk);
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
	kdtls_tx_set_cid(dsk, cid);
	kdtls_tx_unlock(dsk);
	set_bit(KDTLS_CIDS, &dsk->flags);
	assign_bit(KDTLS_PEER_HAS_CIDS, &dsk->flags, desc->len);
	assign_bit(KDTLS_PATH_CHECKS, &dsk->flags, desc->flags & DTLS_CID_PATH_CHECKS);
	return 0;
}

void kdtls_cids_get_rx(struct kdtls_sock *dsk, struct dtls_cid *desc)
{
	struct kdtls_cid_state *cids = &dsk->cids;

	memset(desc, 0, sizeof(*desc));
	kdtls_rx_lock(dsk);
	if (cids->used) {
		desc->len = cids->len;
		desc->random_len = cids->random_len;
		memcpy(desc->id, cids->used->key.id, DTLS_MAX_RX_CID);
	}
	kdtls_rx_unlock(dsk);
}

void kdtls_cids_get_tx(struct kdtls_sock *dsk, struct dtls_cid *desc)
{
	memset(desc, 0, sizeof(*desc));
	if (kdtls_test_flag(dsk, KDTLS_PATH_CHECKS))
		desc->flags = DTLS_CID_PATH_CHECKS;
	kdtls_tx_lock(dsk);
	if (dsk->tx.cid) {
		desc->len = dsk->tx.cid->len;
		memcpy(desc->id, dsk->tx.cid->id, desc->len);
	}
	kdtls_tx_unlock(dsk);
}

/* Called for the first key: releases an ID that we offered if the peer did not accept IDs. */
void kdtls_cids_drop_unnegotiated(struct kdtls_sock *dsk)
{
	if (kdtls_test_flag(dsk, KDTLS_CIDS) || !dsk->cids.len)
		return;
	kdtls_rx_lock(dsk);
	kdtls_cids_replace_own(dsk, NULL, 0, 0);
	kdtls_rx_unlock(dsk);
}

/* Registers our IDs on @port in place of the current port. A failure changes nothing. */
int kdtls_cids_change_port(struct kdtls_sock *dsk, struct kdtls_port *port)
{
	struct kdtls_own_cid *cid, *copy, *used = NULL;
	struct kdtls_cid_state *cids = &dsk->cids;
	LIST_HEAD(copies);

	lockdep_assert_held(&dsk->rx.lock);
	lockdep_assert_held(&dsk->control.lock);

	if (port == dsk->port)
		return 0;
	list_for_each_entry(cid, &cids->own, list) {
		copy = kdtls_cid_reserve(dsk, port, cid->key.id, cids->len, 0);
		if (IS_ERR(copy)) {
			kdtls_cids_release_all(&copies);
			return PTR_ERR(copy);
		}
		copy->status = cid->status;
		list_add_tail(&copy->list, &copies);
		if (cid == cids->used)
			used = copy;
	}
	kdtls_cids_release_all(&cids->own);
	list_splice(&copies, &cids->own);
	cids->used = used;
	return 0;
}

void kdtls_cids_purge(struct kdtls_sock *dsk)
{
	kdtls_cids_replace_own(dsk, NULL, 0, 0);
	kdtls_tx_set_cid(dsk, NULL);
	mutex_lock(&dsk->control.lock);
	kdtls_cids_free_spares(&dsk->cids);
	mutex_unlock(&dsk->control.lock);
	clear_bit(KDTLS_CIDS, &dsk->flags);
	clear_bit(KDTLS_PEER_HAS_CIDS, &dsk->flags);
	clear_bit(KDTLS_PATH_CHECKS, &dsk->flags);
}

static int kdtls_cids_check_update(struct kdtls_sock *dsk, bool has_ids)
{
	int err = kdtls_check_alive(dsk, DTLS_STATE_ESTABLISHED);

	if (err)
		return err;
	if (!kdtls_is_1_3(dsk) || !has_ids)
		return -EOPNOTSUPP;
	if (kdtls_test_flag(dsk, KDTLS_SHUT_WR))
		return -EPIPE;
	return kdtls_test_flag(dsk, KDTLS_LAST_KEY) ? -EKEYEXPIRED : 0;
}

int kdtls_cids_issue(struct kdtls_sock *dsk, const struct dtls_cid *desc)
{
	int err = kdtls_cids_check_update(dsk, dsk->cids.len);

	if (err)
		return err;
	if (!kdtls_cid_is_well_formed(desc, DTLS_CID_IMMEDIATE) || desc->len != dsk->cids.len)
		return -EINVAL;

	kdtls_rx_lock(dsk);
	mutex_lock(&dsk->control.lock);
	err = kdtls_cids_add_own(dsk, desc->id, desc->random_len,
				 desc->flags & DTLS_CID_IMMEDIATE ? KDTLS_CID_URGENT :
								    KDTLS_CID_PENDING,
				 KDTLS_MAX_OWN_CIDS);
	mutex_unlock(&dsk->control.lock);
	kdtls_control_post(dsk, KDTLS_EVENT_TRAFFIC);
	kdtls_rx_unlock(dsk);
	return err;
}

int kdtls_cids_request(struct kdtls_sock *dsk, int count)
{
	int err = kdtls_cids_check_update(dsk, kdtls_test_flag(dsk, KDTLS_PEER_HAS_CIDS));
	struct kdtls_cid_state *cids = &dsk->cids;

	if (count < 1 || count > KDTLS_MAX_SPARE_CIDS)
		return -EINVAL;
	if (err)
		return err;

	kdtls_tx_lock(dsk);
	mutex_lock(&dsk->control.lock);
	/* No request is allowed once the peer has switched us to an empty ID. */
	if (!dsk->tx.cid_len)
		err = -EOPNOTSUPP;
	else if (cids->asked || cids->wanted)
		err = -EALREADY;
	else
		cids->wanted = count;
	mutex_unlock(&dsk->control.lock);
	kdtls_control_post(dsk, KDTLS_EVENT_TRAFFIC);
	kdtls_tx_unlock(dsk);
	return err;
}
