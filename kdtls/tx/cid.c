// SPDX-License-Identifier: GPL-2.0-only
/* Choosing the peer's connection ID, and sending NewConnectionId and RequestConnectionId. */
#include "sock.h"
#include "tx/cid.h"
#include "tx/encrypt.h"
#include "tx/flight.h"

struct kdtls_peer_cid *kdtls_peer_cid_new(const u8 *id, u8 len)
{
	struct kdtls_peer_cid *cid = kmalloc(struct_size(cid, id, len), KDTLS_GFP_PEER);

	if (cid) {
		cid->len = len;
		memcpy(cid->id, id, len);
	}
	return cid;
}

/* Switches to the ID that the peer demanded, or on a new path to a spare, to prevent linking. */
void kdtls_cids_switch(struct kdtls_sock *dsk, bool on_new_path)
{
	struct kdtls_cid_state *cids = &dsk->cids;
	struct kdtls_peer_cid *cid = cids->next;

	lockdep_assert_held(&dsk->control.lock);

	cids->next = NULL;
	if (!cid && on_new_path && cids->spare_count) {
		cid = list_first_entry(&cids->spares, struct kdtls_peer_cid, list);
		list_del(&cid->list);
		WRITE_ONCE(cids->spare_count, cids->spare_count - 1);
	}
	if (cid)
		kdtls_tx_set_cid(dsk, cid);
}

void kdtls_cids_free_spares(struct kdtls_cid_state *cids)
{
	struct kdtls_peer_cid *cid, *next;

	list_for_each_entry_safe(cid, next, &cids->spares, list)
		kfree(cid);
	INIT_LIST_HEAD(&cids->spares);
	WRITE_ONCE(cids->spare_count, 0);
	kfree(cids->next);
	cids->next = NULL;
}

static void kdtls_cids_mark_announced(struct kdtls_cid_state *cids, struct kdtls_own_cid *cid)
{
	cid->status = KDTLS_CID_ANNOUNCED;
	list_move_tail(&cid->list, &cids->own);
}

/* Announces the newest urgent ID alone, or else all the pending ones. */
static int kdtls_cids_add_new_message(struct kdtls_sock *dsk)
{
	u8 body[KDTLS_NEW_CIDS_LEN(KDTLS_MAX_OWN_CIDS, DTLS_MAX_RX_CID)];
	struct kdtls_own_cid *pending[KDTLS_MAX_OWN_CIDS], *cid, *urgent = NULL;
	struct kdtls_cid_state *cids = &dsk->cids;
	unsigned int count = 0, len, i;
	int err;

	list_for_each_entry(cid, &cids->own, list) {
		if (cid->status == KDTLS_CID_URGENT) {
			if (urgent)
				urgent->status = KDTLS_CID_PENDING;
			urgent = cid;
		}
		if (cid->status != KDTLS_CID_ANNOUNCED)
			pending[count++] = cid;
	}
	if (urgent) {
		pending[0] = urgent;
		count = 1;
	}
	if (!count && !cids->owed)
		return 0;

	for (i = 0; i < count; i++) {
		u8 *entry = body + KDTLS_NEW_CIDS_LEN(i, cids->len) - 1;

		entry[0] = cids->len;
		memcpy(entry + 1, pending[i]->key.id, cids->len);
	}
	len = KDTLS_NEW_CIDS_LEN(count, cids->len);
	kdtls_new_cids_frame(body, len, urgent ? KDTLS_CID_IMMEDIATE : KDTLS_CID_SPARE);
	err = kdtls_flight_add_message(dsk, KDTLS_NEW_CONNECTION_ID, body, len);
	if (err)
		return err;

	for (i = 0; i < count; i++)
		kdtls_cids_mark_announced(cids, pending[i]);
	if (!urgent)
		cids->owed = false;
	return 0;
}

/*
 * The flight must be empty: nothing may follow a KeyUpdate, and only one NewConnectionId may be
 * unacknowledged.
 */
int kdtls_cids_add_messages(struct kdtls_sock *dsk)
{
	struct kdtls_cid_state *cids = &dsk->cids;
	int err;

	lockdep_assert_held(&dsk->control.lock);

	err = kdtls_cids_add_new_message(dsk);
	if (err || !cids->wanted || !dsk->tx.cid_len)
		return err;
	err = kdtls_flight_add_message(dsk, KDTLS_REQUEST_CONNECTION_ID, &cids->wanted, 1);
	if (!err) {
		cids->wanted = 0;
		cids->asked = true;
	}
	return err;
}
