// SPDX-License-Identifier: GPL-2.0-only
/* From the handshake library to the kernel: keys, and the switch to established. */
#include <linux/siphash.h>

#include "sock.h"

#define MIN_RECORD_LIMIT 64

enum key_use {
	USE_TX,
	USE_RX,
	USE_RX_HANDSHAKE,
};

static const enum kdtls_flag keyed_flags[] = {
	[USE_TX] = KDTLS_TX_KEYED,
	[USE_RX] = KDTLS_RX_KEYED,
	[USE_RX_HANDSHAKE] = KDTLS_RX_HANDSHAKE_KEYED,
};

static bool is_well_formed(const struct dtls_key *desc, const struct kdtls_cipher *cipher,
			   enum key_use use)
{
	u8 epoch = desc->version == DTLS_PROTOCOL_1_2 ? KDTLS_EPOCH_1_2 : KDTLS_EPOCH_APPLICATION;

	if (!cipher || desc->flags ||
	    desc->secret_len != kdtls_cipher_secret_len(cipher, desc->version) ||
	    memchr_inv(desc->secret + desc->secret_len, 0, sizeof(desc->secret) - desc->secret_len))
		return false;
	if (desc->role != DTLS_ROLE_CLIENT && desc->role != DTLS_ROLE_SERVER)
		return false;
	if (desc->message_seq && desc->epoch != KDTLS_EPOCH_APPLICATION)
		return false;
	if (desc->record_limit && (use != USE_TX || desc->record_limit < MIN_RECORD_LIMIT ||
				   desc->record_limit > DTLS_MAX_RECORD))
		return false;
	if (use == USE_RX_HANDSHAKE)
		return desc->version == DTLS_PROTOCOL_1_3 && desc->role == DTLS_ROLE_SERVER;
	return desc->epoch == epoch;
}

/* Tells equal keys apart from different ones, and does not keep a secret to do so. */
static u64 digest(const struct dtls_key *desc, const struct kdtls_cipher *cipher)
{
	static siphash_key_t key;

	net_get_random_once(&key, sizeof(key));
	return siphash(desc->secret,
		       desc->version == DTLS_PROTOCOL_1_2 ? cipher->key_len : desc->secret_len,
		       &key);
}

static int check_key(struct kdtls_sock *dsk, const struct dtls_key *desc,
		     const struct kdtls_cipher *cipher, enum key_use use)
{
	const struct kdtls_suite *suite = &dsk->suite;
	int err = kdtls_need_live(dsk, DTLS_STATE_HANDSHAKE);
	unsigned int other;

	if (err)
		return err;
	if (!is_well_formed(desc, cipher, use))
		return -EINVAL;
	if (kdtls_test(dsk, keyed_flags[use]))
		return -EEXIST;
	if (use == USE_RX_HANDSHAKE && !kdtls_test(dsk, KDTLS_RX_KEYED))
		return -ENOKEY;
	if (suite->cipher && (suite->cipher != cipher || suite->version != desc->version ||
			      suite->number != desc->suite || suite->role != desc->role))
		return -EINVAL;

	/* One key in both directions would use each nonce twice. */
	for (other = 0; other < ARRAY_SIZE(keyed_flags); other++) {
		if (kdtls_test(dsk, keyed_flags[other]) &&
		    suite->digests[other] == digest(desc, cipher))
			return -EINVAL;
	}
	return 0;
}

/* Zero is no limit of the user's. Data leaves a share of the blocks to control records. */
void kdtls_set_limits(struct kdtls_sock *dsk, struct dtls_key_limits limits)
{
	const struct kdtls_cipher *cipher = dsk->suite.cipher;

	sock_owned_by_me(&dsk->inet.sk);

	if (cipher) {
		limits.blocks = min_not_zero(limits.blocks,
					     cipher->block_limit - cipher->block_limit / 16);
		limits.forgeries = min_not_zero(limits.forgeries, cipher->forgery_limit);
	}
	WRITE_ONCE(dsk->options.limits.blocks, limits.blocks);
	WRITE_ONCE(dsk->options.limits.forgeries, limits.forgeries);
}

static struct kdtls_key *make_key(struct kdtls_sock *dsk, const struct dtls_key *desc,
				  enum key_use use)
{
	const struct kdtls_cipher *cipher = kdtls_cipher_find(desc->cipher, desc->version);
	struct kdtls_suite *suite = &dsk->suite;
	struct kdtls_key *key;
	int err;

	sock_owned_by_me(&dsk->inet.sk);

	err = check_key(dsk, desc, cipher, use);
	if (err)
		return ERR_PTR(err);
	key = kdtls_key_new(cipher, desc->epoch, desc->secret, desc->secret_len, use == USE_RX);
	if (IS_ERR(key))
		return key;

	if (!suite->cipher) {
		kdtls_cids_settle(dsk);
		WRITE_ONCE(suite->version, desc->version);
		WRITE_ONCE(suite->number, desc->suite);
		WRITE_ONCE(suite->role, desc->role);
		/* Pairs with kdtls_get_info(). */
		smp_store_release(&suite->cipher, cipher);
		kdtls_set_limits(dsk, dsk->options.limits);
	}
	suite->digests[use] = digest(desc, cipher);
	set_bit(keyed_flags[use], &dsk->flags);
	return key;
}

int kdtls_install_tx_key(struct kdtls_sock *dsk, const struct dtls_key *desc)
{
	struct kdtls_key *key = make_key(dsk, desc, USE_TX);

	if (IS_ERR(key))
		return PTR_ERR(key);

	kdtls_tx_lock(dsk);
	kdtls_set_tx_key(dsk, key);
	dsk->tx.record_limit = desc->record_limit ?: DTLS_MAX_RECORD;
	/* RFC 9146 counts the inner type against the limit. */
	if (!kdtls_is_1_3(dsk) && dsk->tx.cid_len)
		dsk->tx.record_limit = min_t(u16, dsk->tx.record_limit, DTLS_MAX_RECORD - 1);
	dsk->control.message_seq = desc->message_seq;
	/* For tickets that came while there was no key to acknowledge them with. */
	kdtls_control_post(dsk, KDTLS_EVENT_ACK);
	kdtls_tx_unlock(dsk);
	return 0;
}

int kdtls_install_rx_key(struct kdtls_sock *dsk, const struct dtls_key *desc)
{
	enum key_use use = desc->epoch == KDTLS_EPOCH_HANDSHAKE ? USE_RX_HANDSHAKE : USE_RX;
	struct kdtls_key *key = make_key(dsk, desc, use);
	struct kdtls_rx *rx = &dsk->rx;

	if (IS_ERR(key))
		return PTR_ERR(key);

	kdtls_rx_lock(dsk);
	if (use == USE_RX) {
		if (!kdtls_is_1_3(dsk))
			key->cid_len = dsk->cids.len;
		kdtls_key_get_own_aead(key);
		rx->keys[desc->epoch] = key;
		rx->message_seq = desc->message_seq;
		WRITE_ONCE(rx->epoch, desc->epoch);
		kdtls_rx_release_held(dsk);
	} else if (kdtls_rx_in_handshake_reach(rx)) {
		rx->keys[desc->epoch] = key;
		kdtls_rx_expire_key_later(rx, key, KDTLS_TAIL_LIFETIME);
	} else {
		kdtls_key_free(key);
	}
	kdtls_rx_unlock(dsk);
	return 0;
}

int kdtls_validate_peer(struct kdtls_sock *dsk)
{
	int err = kdtls_need_state(dsk, DTLS_STATE_HANDSHAKE);

	sock_owned_by_me(&dsk->inet.sk);

	if (err)
		return err;
	spin_lock_bh(&dsk->port->lock);
	if (test_and_clear_bit(KDTLS_UNVALIDATED, &dsk->flags))
		kdtls_supersede(dsk);
	spin_unlock_bh(&dsk->port->lock);
	return 0;
}

/* Whether the socket could be established now. */
int kdtls_check_keyed(struct kdtls_sock *dsk)
{
	int err = kdtls_need_live(dsk, DTLS_STATE_HANDSHAKE);

	sock_owned_by_me(&dsk->inet.sk);

	if (err)
		return err;
	return kdtls_test(dsk, KDTLS_TX_KEYED) && kdtls_test(dsk, KDTLS_RX_KEYED) ? 0 : -ENOKEY;
}

int kdtls_establish(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;
	int err = kdtls_check_keyed(dsk);

	if (err)
		return err;

	kdtls_rx_lock(dsk);
	kdtls_tx_lock(dsk);
	/* Under the port's lock, an accept for the same peer comes wholly before or after. */
	spin_lock_bh(&dsk->port->lock);
	err = kdtls_failure(dsk);
	if (!err) {
		WRITE_ONCE(dsk->state, DTLS_STATE_ESTABLISHED);
		clear_bit_unlock(KDTLS_DELEGATED, &dsk->flags);
		kdtls_supersede(dsk);
	}
	spin_unlock_bh(&dsk->port->lock);

	if (!err) {
		kdtls_queue_purge(dsk, &dsk->rx.handshake);
		clear_bit(KDTLS_UNVALIDATED, &dsk->flags);
		/* In DTLS 1.2, the end that does not speak last has nothing to repeat. */
		if (!list_empty(&dsk->control.last_flight))
			kdtls_rx_note_expiry(&dsk->rx, dsk->control.last_flight_expires);
		else if (!kdtls_is_1_3(dsk))
			set_bit(KDTLS_CONFIRMED, &dsk->flags);
		if (kdtls_test(dsk, KDTLS_PEER_CLOSED))
			kdtls_control_peer_closed(dsk);
		kdtls_count(dsk, DTLS_STAT_HANDSHAKES, 1);
		kdtls_control_post(dsk, KDTLS_EVENT_REVIEW);
		kdtls_control_post(dsk, KDTLS_EVENT_PATH);
	}
	kdtls_tx_unlock(dsk);
	kdtls_rx_unlock(dsk);
	sk->sk_state_change(sk);
	kdtls_monitor_review(dsk);
	return err;
}
