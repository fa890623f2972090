// SPDX-License-Identifier: GPL-2.0-only
/* NewConnectionId and RequestConnectionId: RFC 9147 9. */
#include "base/state.h"
#include "rx/cid.h"
#include "sock.h"
#include "tx/cid.h"
#include "tx/control.h"
#include "udp/cid_table.h"

/* At the limit, a new ID retires the oldest, but only once the peer has stopped using that. */
int kdtls_cids_add_own(struct kdtls_sock *dsk, const u8 *id, u8 random_len,
		       enum kdtls_cid_status status, unsigned int most)
{
	struct kdtls_cid_state *cids = &dsk->cids;
	struct kdtls_own_cid *cid, *oldest;

	lockdep_assert_held(&dsk->rx.lock);
	lockdep_assert_held(&dsk->control.lock);

	oldest = list_first_entry(&cids->own, struct kdtls_own_cid, list);
	if (cids->own_count >= most && oldest == cids->used)
		return -ENOBUFS;
	cid = kdtls_cid_reserve(dsk, dsk->port, id, cids->len, random_len);
	if (IS_ERR(cid))
		return PTR_ERR(cid);

	if (cids->own_count >= most) {
		list_del(&oldest->list);
		kdtls_cid_release(oldest);
	} else {
		cids->own_count++;
	}
	cid->status = status;
	list_add_tail(&cid->list, &cids->own);
	return 0;
}

/* Stores as many IDs as fit; the rest are ignored. */
static void kdtls_cids_store_spares(struct kdtls_cid_state *cids, const u8 *entry,
				    unsigned int count)
{
	struct kdtls_peer_cid *cid;

	for (; count-- && cids->spare_count < KDTLS_MAX_SPARE_CIDS; entry += 1 + entry[0]) {
		cid = kdtls_peer_cid_new(entry + 1, entry[0]);
		if (!cid)
			return;
		list_add_tail(&cid->list, &cids->spares);
		WRITE_ONCE(cids->spare_count, cids->spare_count + 1);
	}
}

/* Returns whether the message was processed, and so may be acknowledged. */
bool kdtls_cids_receive_new(struct kdtls_sock *dsk, const u8 *body, unsigned int len)
{
	struct kdtls_cid_state *cids = &dsk->cids;
	struct kdtls_peer_cid *next = NULL;
	struct kdtls_new_cids message;

	if (kdtls_new_cids_parse(&message, body, len))
		return kdtls_control_protocol_error(dsk, KDTLS_ALERT_DECODE_ERROR);
	if (message.usage != KDTLS_CID_SPARE) {
		if (message.usage != KDTLS_CID_IMMEDIATE || !message.count)
			return kdtls_control_protocol_error(dsk, KDTLS_ALERT_ILLEGAL_PARAMETER);
		next = kdtls_peer_cid_new(message.first + 1, message.first[0]);
		if (!next)
			return false;
		message.first += 1 + next->len;
		message.count--;
	}

	mutex_lock(&dsk->control.lock);
	if (next) {
		kdtls_cids_free_spares(cids);
		cids->next = next;
		kdtls_control_post(dsk, KDTLS_EVENT_PATH);
	} else {
		cids->asked = false;
	}
	kdtls_cids_store_spares(cids, message.first, message.count);
	mutex_unlock(&dsk->control.lock);
	return true;
}

/*
 * The reply may have fewer IDs than requested, or none. The kernel can generate IDs only if the
 * application left it some random bytes.
 */
bool kdtls_cids_receive_request(struct kdtls_sock *dsk, const u8 *body, unsigned int len)
{
	struct kdtls_cid_state *cids = &dsk->cids;
	unsigned int count;

	if (len != 1)
		return kdtls_control_protocol_error(dsk, KDTLS_ALERT_DECODE_ERROR);

	mutex_lock(&dsk->control.lock);
	count = cids->random_len ? body[0] : 0;
	/* Leave one slot free, or the peer could keep the application from changing the ID. */
	while (count && !kdtls_cids_add_own(dsk, cids->used->key.id, cids->random_len,
					    KDTLS_CID_PENDING, KDTLS_MAX_OWN_CIDS - 1))
		count--;
	cids->owed = true;
	mutex_unlock(&dsk->control.lock);
	kdtls_control_post(dsk, KDTLS_EVENT_FLIGHT);
	return true;
}
