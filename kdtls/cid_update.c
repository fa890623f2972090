// SPDX-License-Identifier: GPL-2.0-only
/* NewConnectionId and RequestConnectionId: RFC 9147 9. */
#include "sock.h"

/* An ID is retired only for a new one, and only once the peer has gone on to a later one. */
static int add_own(struct kdtls_sock *dsk, const u8 *id, u8 random_len, enum kdtls_cid_news news,
		   unsigned int most)
{
	struct kdtls_cids *cids = &dsk->cids;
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
	cid->news = news;
	list_add_tail(&cid->list, &cids->own);
	return 0;
}

static int check_update(struct kdtls_sock *dsk, bool has_ids)
{
	int err = kdtls_need_live(dsk, DTLS_STATE_ESTABLISHED);

	if (err)
		return err;
	if (!kdtls_is_1_3(dsk) || !has_ids)
		return -EOPNOTSUPP;
	if (kdtls_test(dsk, KDTLS_SHUT_WR))
		return -EPIPE;
	return kdtls_test(dsk, KDTLS_LAST_KEY) ? -EKEYEXPIRED : 0;
}

int kdtls_cids_issue(struct kdtls_sock *dsk, const struct dtls_cid *desc)
{
	int err = check_update(dsk, dsk->cids.len);

	if (err)
		return err;
	if (!kdtls_cid_is_well_formed(desc, DTLS_CID_IMMEDIATE) || desc->len != dsk->cids.len)
		return -EINVAL;

	kdtls_rx_lock(dsk);
	mutex_lock(&dsk->control.lock);
	err = add_own(dsk, desc->id, desc->random_len,
		      desc->flags & DTLS_CID_IMMEDIATE ? KDTLS_CID_URGENT : KDTLS_CID_UNTOLD,
		      KDTLS_MAX_OWN_CIDS);
	mutex_unlock(&dsk->control.lock);
	kdtls_control_post(dsk, KDTLS_EVENT_TRAFFIC);
	kdtls_rx_unlock(dsk);
	return err;
}

int kdtls_cids_request(struct kdtls_sock *dsk, int count)
{
	int err = check_update(dsk, kdtls_test(dsk, KDTLS_PEER_HAS_CIDS));
	struct kdtls_cids *cids = &dsk->cids;

	if (count < 1 || count > KDTLS_MAX_SPARE_CIDS)
		return -EINVAL;
	if (err)
		return err;

	kdtls_tx_lock(dsk);
	mutex_lock(&dsk->control.lock);
	/* Nor may an end ask that the peer has switched to an empty ID. */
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

static void note_told(struct kdtls_cids *cids, struct kdtls_own_cid *cid)
{
	cid->news = KDTLS_CID_TOLD;
	list_move_tail(&cid->list, &cids->own);
}

/* Tells of the newest urgent ID alone, or else of all that the peer has not heard of. */
static int add_new_cids(struct kdtls_sock *dsk)
{
	u8 body[KDTLS_NEW_CIDS_LEN(KDTLS_MAX_OWN_CIDS, DTLS_MAX_RX_CID)];
	struct kdtls_own_cid *news[KDTLS_MAX_OWN_CIDS], *cid, *urgent = NULL;
	struct kdtls_cids *cids = &dsk->cids;
	unsigned int count = 0, len, i;
	int err;

	list_for_each_entry(cid, &cids->own, list) {
		if (cid->news == KDTLS_CID_URGENT) {
			if (urgent)
				urgent->news = KDTLS_CID_UNTOLD;
			urgent = cid;
		}
		if (cid->news != KDTLS_CID_TOLD)
			news[count++] = cid;
	}
	if (urgent) {
		news[0] = urgent;
		count = 1;
	}
	if (!count && !cids->owed)
		return 0;

	for (i = 0; i < count; i++) {
		u8 *entry = body + KDTLS_NEW_CIDS_LEN(i, cids->len) - 1;

		entry[0] = cids->len;
		memcpy(entry + 1, news[i]->key.id, cids->len);
	}
	len = KDTLS_NEW_CIDS_LEN(count, cids->len);
	kdtls_new_cids_frame(body, len, urgent ? KDTLS_CID_IMMEDIATE : KDTLS_CID_SPARE);
	err = kdtls_flight_add(dsk, KDTLS_NEW_CONNECTION_ID, body, len);
	if (err)
		return err;

	for (i = 0; i < count; i++)
		note_told(cids, news[i]);
	if (!urgent)
		cids->owed = false;
	return 0;
}

/* For an empty flight: nothing may follow a KeyUpdate, and one NewConnectionId may be out. */
int kdtls_cids_add_messages(struct kdtls_sock *dsk)
{
	struct kdtls_cids *cids = &dsk->cids;
	int err;

	lockdep_assert_held(&dsk->control.lock);

	err = add_new_cids(dsk);
	if (err || !cids->wanted || !dsk->tx.cid_len)
		return err;
	err = kdtls_flight_add(dsk, KDTLS_REQUEST_CONNECTION_ID, &cids->wanted, 1);
	if (!err) {
		cids->wanted = 0;
		cids->asked = true;
	}
	return err;
}

/* Keeps as many as there is room and memory for. */
static void keep_spares(struct kdtls_cids *cids, const u8 *entry, unsigned int count)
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

/* Returns whether the message has been dealt with. */
bool kdtls_cids_receive_new(struct kdtls_sock *dsk, const u8 *body, unsigned int len)
{
	struct kdtls_cids *cids = &dsk->cids;
	struct kdtls_peer_cid *next = NULL;
	struct kdtls_new_cids message;

	if (kdtls_new_cids_parse(&message, body, len))
		return kdtls_control_refuse(dsk, KDTLS_ALERT_DECODE_ERROR);
	if (message.usage != KDTLS_CID_SPARE) {
		if (message.usage != KDTLS_CID_IMMEDIATE || !message.count)
			return kdtls_control_refuse(dsk, KDTLS_ALERT_ILLEGAL_PARAMETER);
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
	keep_spares(cids, message.first, message.count);
	mutex_unlock(&dsk->control.lock);
	return true;
}

/* The answer may be short or empty. IDs that the application chose whole, only it can add to. */
bool kdtls_cids_receive_request(struct kdtls_sock *dsk, const u8 *body, unsigned int len)
{
	struct kdtls_cids *cids = &dsk->cids;
	unsigned int count;

	if (len != 1)
		return kdtls_control_refuse(dsk, KDTLS_ALERT_DECODE_ERROR);

	mutex_lock(&dsk->control.lock);
	count = cids->random_len ? body[0] : 0;
	/* One place stays free, or the peer could keep the application from changing the ID. */
	while (count && !add_own(dsk, cids->used->key.id, cids->random_len, KDTLS_CID_UNTOLD,
				 KDTLS_MAX_OWN_CIDS - 1))
		count--;
	cids->owed = true;
	mutex_unlock(&dsk->control.lock);
	kdtls_control_post(dsk, KDTLS_EVENT_REVIEW);
	return true;
}
