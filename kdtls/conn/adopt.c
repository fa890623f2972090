// SPDX-License-Identifier: GPL-2.0-only
/*
 * Continuing a DTLS 1.2 session that a library has run on a UDP socket.
 *
 * Emptying a library's buffers and reading its replay window cannot be undone. So all that can
 * be refused comes in the first step, and the others only say what the library has received.
 */
#include "base/filter.h"
#include "base/state.h"
#include "conn/adopt.h"
#include "conn/keys.h"
#include "core/replay.h"
#include "crypto/key.h"
#include "rx/dispatch.h"
#include "rx/input.h"
#include "rx/keys.h"
#include "rx/record_queue.h"
#include "tx/control.h"
#include "udp/takeover.h"

#define SEQ_LIMIT BIT_ULL(48)

/*
 * The send key goes into use only once the old socket is silent. Before that the library may
 * keep the session, and a later adoption would use the same numbers.
 */
static int kdtls_adopt_keys(struct kdtls_sock *dsk, struct sock *old, const struct dtls_adopt *desc)
{
	/* The lengths of the library's records are unknown, so each counts as the longest. */
	u64 blocks = desc->tx_seq *
		     kdtls_cipher_blocks(desc->tx_key.record_limit ?: DTLS_MAX_RECORD);
	struct kdtls_key *key = kdtls_conn_make_tx_key(dsk, &desc->tx_key);
	int err;

	if (IS_ERR(key))
		return PTR_ERR(key);
	if (blocks >= dsk->options.limits.blocks)
		err = -EKEYEXPIRED;
	else
		err = kdtls_conn_install_rx_key(dsk, &desc->rx_key);
	if (!err)
		err = kdtls_takeover_commit(dsk, old);
	if (err) {
		kdtls_key_free(key);
		return err;
	}

	/* The library may have sent more since it gave its number, but not this many. */
	key->seq = desc->tx_seq + DTLS_ADOPT_SKIP;
	kdtls_conn_use_tx_key(dsk, &desc->tx_key, key, blocks);
	return 0;
}

/* After a failure, @old is as it was. */
int kdtls_adopt_begin(struct kdtls_sock *dsk, struct sock *old, const struct dtls_adopt *desc)
{
	int err;

	sock_owned_by_me(&dsk->inet.sk);

	/* Each end has sent a Finished. */
	if (desc->tx_key.version != DTLS_PROTOCOL_1_2 || !desc->tx_seq || desc->tx_seq >= SEQ_LIMIT)
		return -EINVAL;

	kdtls_rx_lock(dsk);
	kdtls_tx_lock(dsk);
	err = kdtls_takeover_prepare(dsk, old);
	kdtls_tx_unlock(dsk);
	kdtls_rx_unlock(dsk);
	if (err)
		return err;

	err = kdtls_adopt_keys(dsk, old, desc);
	if (err)
		kdtls_sk_fail(dsk, ECONNABORTED);
	return err;
}

static int kdtls_adopt_check_begun(struct kdtls_sock *dsk)
{
	int err = kdtls_check_alive(dsk, DTLS_STATE_HANDSHAKE);

	sock_owned_by_me(&dsk->inet.sk);

	if (err)
		return err;
	return kdtls_test_flag(dsk, KDTLS_ADOPTING) ? 0 : -EINVAL;
}

int kdtls_adopt_data(struct kdtls_sock *dsk, const struct dtls_adopt *desc)
{
	struct kdtls_record record = { .len = desc->data_len, .count = 1 };
	int err = kdtls_adopt_check_begun(dsk);
	u8 *content;

	if (err)
		return err;
	if (!record.len || record.len > DTLS_MAX_RECORD)
		return -EINVAL;
	content = vmemdup_user(u64_to_user_ptr(desc->data), record.len);
	if (IS_ERR(content))
		return PTR_ERR(content);
	record.data = content;

	kdtls_rx_lock(dsk);
	kdtls_stats_add(dsk, DTLS_STAT_RX_RECORDS, 1);
	kdtls_stats_add(dsk, DTLS_STAT_RX_BYTES, record.len);
	/* Without room it is dropped and counted, like any record. */
	if (!kdtls_has_filter(dsk) || kdtls_filter_record(dsk, &record))
		kdtls_rx_queue_record(dsk, &record, KDTLS_CHARGE_REQUESTED);
	kdtls_rx_unlock(dsk);
	kvfree(content);
	return 0;
}

static bool kdtls_adopt_finish_is_valid(const struct dtls_adopt *desc)
{
	bool is_close = desc->alert[0] == KDTLS_ALERT_WARNING &&
			desc->alert[1] == KDTLS_ALERT_CLOSE_NOTIFY;

	if (!desc->rx_seq || desc->rx_seq > SEQ_LIMIT || fls64(desc->rx_missing) > desc->rx_seq)
		return false;
	return is_close || desc->alert[0] == KDTLS_ALERT_FATAL ||
	       (!desc->alert[0] && !desc->alert[1]);
}

static void kdtls_adopt_alert(struct kdtls_sock *dsk, const struct dtls_adopt *desc)
{
	struct kdtls_reader reader = {
		.number = { .epoch = KDTLS_EPOCH_1_2, .seq = desc->rx_seq },
		.record = { .data = desc->alert, .len = sizeof(desc->alert) },
	};

	kdtls_rx_lock(dsk);
	if (!kdtls_sk_failure(dsk))
		kdtls_dispatch_alert(dsk, &reader);
	kdtls_rx_unlock(dsk);
}

int kdtls_adopt_finish(struct kdtls_sock *dsk, const struct dtls_adopt *desc)
{
	int err = kdtls_adopt_check_begun(dsk);
	struct kdtls_key *key;

	if (err)
		return err;
	if (!kdtls_adopt_finish_is_valid(desc))
		return -EINVAL;

	kdtls_rx_lock(dsk);
	/* A failure of the connection frees it. */
	key = *kdtls_rx_key_slot(&dsk->rx, KDTLS_EPOCH_1_2);
	if (key)
		kdtls_replay_start(&key->rx_state->replay, desc->rx_seq, desc->rx_missing);
	dsk->rx.loss.first_seq = desc->rx_seq;
	kdtls_rx_unlock(dsk);

	clear_bit(KDTLS_ADOPTING, &dsk->flags);
	err = kdtls_conn_establish(dsk);
	if (err)
		return err;
	if (desc->alert[0])
		kdtls_adopt_alert(dsk, desc);
	kdtls_takeover_resume(dsk);
	return 0;
}
