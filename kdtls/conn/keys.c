// SPDX-License-Identifier: GPL-2.0-only
/* Installing the keys that the handshake library derived, and establishing the connection. */
#include <linux/siphash.h>

#include "base/error_notifier.h"
#include "base/state.h"
#include "conn/cid.h"
#include "conn/keys.h"
#include "crypto/key.h"
#include "rx/input.h"
#include "rx/keys.h"
#include "rx/record_queue.h"
#include "sock.h"
#include "tx/control.h"
#include "tx/encrypt.h"
#include "tx/handshake.h"
#include "udp/flow_table.h"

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

static bool kdtls_key_desc_is_valid(const struct dtls_key *desc, const struct kdtls_cipher *cipher,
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
	if (desc->record_limit && (use != USE_TX || desc->record_limit < KDTLS_MIN_RECORD_LIMIT ||
				   desc->record_limit > DTLS_MAX_RECORD))
		return false;
	if (use == USE_RX_HANDSHAKE)
		return desc->version == DTLS_PROTOCOL_1_3 && desc->role == DTLS_ROLE_SERVER;
	return desc->epoch == epoch;
}

/* A keyed hash, to detect a key that is installed twice without keeping a copy of it. */
static u64 kdtls_key_desc_digest(const struct dtls_key *desc, const struct kdtls_cipher *cipher)
{
	static siphash_key_t key;

	net_get_random_once(&key, sizeof(key));
	return siphash(desc->secret,
		       desc->version == DTLS_PROTOCOL_1_2 ? cipher->key_len : desc->secret_len,
		       &key);
}

static int kdtls_key_desc_check(struct kdtls_sock *dsk, const struct dtls_key *desc,
				const struct kdtls_cipher *cipher, enum key_use use)
{
	const struct kdtls_negotiated *suite = &dsk->suite;
	int err = kdtls_check_alive(dsk, DTLS_STATE_HANDSHAKE);
	unsigned int other;

	if (err)
		return err;
	if (!kdtls_key_desc_is_valid(desc, cipher, use))
		return -EINVAL;
	if (kdtls_test_flag(dsk, keyed_flags[use]))
		return -EEXIST;
	if (use == USE_RX_HANDSHAKE && !kdtls_test_flag(dsk, KDTLS_RX_KEYED))
		return -ENOKEY;
	if (suite->cipher && (suite->cipher != cipher || suite->version != desc->version ||
			      suite->number != desc->suite || suite->role != desc->role))
		return -EINVAL;

	/* One key in both directions would use each nonce twice. */
	for (other = 0; other < ARRAY_SIZE(keyed_flags); other++) {
		if (kdtls_test_flag(dsk, keyed_flags[other]) &&
		    suite->digests[other] == kdtls_key_desc_digest(desc, cipher))
			return -EINVAL;
	}
	return 0;
}

/* A limit of 0 means the cipher's own. A sixteenth of the blocks is kept for control records. */
void kdtls_conn_set_limits(struct kdtls_sock *dsk, struct dtls_key_limits limits)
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

static struct kdtls_key *kdtls_conn_make_key(struct kdtls_sock *dsk, const struct dtls_key *desc,
					     enum key_use use)
{
	const struct kdtls_cipher *cipher = kdtls_cipher_find(desc->cipher, desc->version);
	struct kdtls_negotiated *suite = &dsk->suite;
	struct kdtls_key *key;
	int err;

	sock_owned_by_me(&dsk->inet.sk);

	err = kdtls_key_desc_check(dsk, desc, cipher, use);
	if (err) {
		kdtls_sk_dbg(dsk, "key for epoch %u refused: %pe", desc->epoch, ERR_PTR(err));
		return ERR_PTR(err);
	}
	key = kdtls_key_new(cipher, desc->epoch, desc->secret, desc->secret_len, use == USE_RX);
	if (IS_ERR(key)) {
		kdtls_sk_dbg(dsk, "cannot set up cipher %u: %pe", cipher->id, key);
		return key;
	}

	if (!suite->cipher) {
		kdtls_cids_drop_unnegotiated(dsk);
		WRITE_ONCE(suite->version, desc->version);
		WRITE_ONCE(suite->number, desc->suite);
		WRITE_ONCE(suite->role, desc->role);
		/* Pairs with kdtls_info_get(). */
		smp_store_release(&suite->cipher, cipher);
		kdtls_conn_set_limits(dsk, dsk->options.limits);
	}
	suite->digests[use] = kdtls_key_desc_digest(desc, cipher);
	set_bit(keyed_flags[use], &dsk->flags);
	return key;
}

/* The result must go to kdtls_conn_use_tx_key(), or the socket must fail. */
struct kdtls_key *kdtls_conn_make_tx_key(struct kdtls_sock *dsk, const struct dtls_key *desc)
{
	return kdtls_conn_make_key(dsk, desc, USE_TX);
}

/* @blocks is how much the key has encrypted elsewhere. */
void kdtls_conn_use_tx_key(struct kdtls_sock *dsk, const struct dtls_key *desc,
			   struct kdtls_key *key, u64 blocks)
{
	kdtls_tx_lock(dsk);
	kdtls_tx_set_key(dsk, key);
	WRITE_ONCE(dsk->tx.blocks, blocks);
	dsk->tx.record_limit = desc->record_limit ?: DTLS_MAX_RECORD;
	/* RFC 9146 counts the inner type against the limit. */
	if (!kdtls_is_1_3(dsk) && dsk->tx.cid_len)
		dsk->tx.record_limit = min_t(u16, dsk->tx.record_limit, DTLS_MAX_RECORD - 1);
	dsk->control.message_seq = desc->message_seq;
	/* Acknowledge the tickets that arrived before there was a send key. */
	kdtls_control_post(dsk, KDTLS_EVENT_ACK);
	kdtls_tx_unlock(dsk);
}

int kdtls_conn_install_tx_key(struct kdtls_sock *dsk, const struct dtls_key *desc)
{
	struct kdtls_key *key = kdtls_conn_make_tx_key(dsk, desc);

	if (IS_ERR(key))
		return PTR_ERR(key);
	kdtls_conn_use_tx_key(dsk, desc, key, 0);
	return 0;
}

int kdtls_conn_install_rx_key(struct kdtls_sock *dsk, const struct dtls_key *desc)
{
	enum key_use use = desc->epoch == KDTLS_EPOCH_HANDSHAKE ? USE_RX_HANDSHAKE : USE_RX;
	struct kdtls_key *key = kdtls_conn_make_key(dsk, desc, use);
	struct kdtls_rx *rx = &dsk->rx;

	if (IS_ERR(key))
		return PTR_ERR(key);

	kdtls_rx_lock(dsk);
	if (use == USE_RX) {
		rx->keys[desc->epoch] = key;
		rx->message_seq = desc->message_seq;
		WRITE_ONCE(rx->epoch, desc->epoch);
		kdtls_rx_release_early(dsk);
	} else if (kdtls_rx_handshake_epoch_is_valid(rx)) {
		rx->keys[desc->epoch] = key;
		kdtls_rx_retire_key(rx, key, KDTLS_LAST_FLIGHT_LIFETIME);
	} else {
		kdtls_key_free(key);
	}
	kdtls_rx_unlock(dsk);
	return 0;
}

/* What a connection's peer has proved: nothing (0), its address (1), or its keys (2). */
static int kdtls_conn_proof_level(const struct kdtls_sock *dsk)
{
	if (kdtls_sk_failure(dsk))
		return 0;
	return kdtls_is_established(dsk) ? 2 : !kdtls_test_flag(dsk, KDTLS_UNVALIDATED);
}

/*
 * Ends the other connections on this socket's flow, unless their peers have proved more than
 * this one's, since anybody can send a ClientHello (RFC 9147 5.11). It runs whenever a proof
 * level rises, so a flow has three connections at most. A connection that has an ID only leaves
 * the flow table, because its peer may return from another address.
 */
void kdtls_conn_supersede(struct kdtls_sock *dsk)
{
	struct kdtls_flow_entry *entry, *next;

	lockdep_assert_held(&dsk->port->lock);

	if (!dsk->entry.listed || kdtls_sk_failure(dsk))
		return;

	rcu_read_lock();
	for (entry = kdtls_flow_first(KDTLS_CONNECTIONS, &dsk->entry.flow); entry; entry = next) {
		struct kdtls_sock *other = kdtls_entry_sk(entry);

		next = kdtls_flow_next(entry);
		if (other == dsk || kdtls_conn_proof_level(other) > kdtls_conn_proof_level(dsk))
			continue;
		kdtls_sk_dbg(other, "superseded by a new handshake");
		if (!kdtls_is_found_by_cid(other))
			kdtls_sk_fail(other, ECONNRESET);
		kdtls_flow_remove(KDTLS_CONNECTIONS, entry);
	}
	rcu_read_unlock();
}

int kdtls_conn_validate_peer(struct kdtls_sock *dsk)
{
	int err = kdtls_check_state(dsk, DTLS_STATE_HANDSHAKE);

	sock_owned_by_me(&dsk->inet.sk);

	if (err)
		return err;
	spin_lock_bh(&dsk->port->lock);
	if (test_and_clear_bit(KDTLS_UNVALIDATED, &dsk->flags))
		kdtls_conn_supersede(dsk);
	spin_unlock_bh(&dsk->port->lock);
	return 0;
}

/* Whether the socket could be established now. */
int kdtls_conn_check_keyed(struct kdtls_sock *dsk)
{
	int err = kdtls_check_alive(dsk, DTLS_STATE_HANDSHAKE);

	sock_owned_by_me(&dsk->inet.sk);

	if (err)
		return err;
	return kdtls_test_flag(dsk, KDTLS_TX_KEYED) && kdtls_test_flag(dsk, KDTLS_RX_KEYED) ?
		       0 :
		       -ENOKEY;
}

int kdtls_conn_establish(struct kdtls_sock *dsk)
{
	struct sock *sk = &dsk->inet.sk;
	int err = kdtls_conn_check_keyed(dsk);

	if (err)
		return err;
	if (kdtls_test_flag(dsk, KDTLS_ADOPTING))
		return -EBUSY;

	kdtls_rx_lock(dsk);
	kdtls_tx_lock(dsk);
	/* The port's lock orders this against an accept for the same peer. */
	spin_lock_bh(&dsk->port->lock);
	err = kdtls_sk_failure(dsk);
	if (!err) {
		assign_bit(KDTLS_BY_AGENT, &dsk->flags, kdtls_is_delegated(dsk));
		WRITE_ONCE(dsk->state, DTLS_STATE_ESTABLISHED);
		clear_bit_unlock(KDTLS_DELEGATED, &dsk->flags);
		kdtls_conn_supersede(dsk);
	}
	spin_unlock_bh(&dsk->port->lock);

	if (!err) {
		kdtls_record_queue_purge(dsk, &dsk->rx.handshake);
		clear_bit(KDTLS_UNVALIDATED, &dsk->flags);
		/*
		 * In DTLS 1.2, only the end that sent the last flight has anything to
		 * retransmit.
		 */
		if (!list_empty(&dsk->control.last_flight))
			kdtls_rx_schedule_expiry(&dsk->rx, dsk->control.last_flight_expires);
		else if (!kdtls_is_1_3(dsk))
			set_bit(KDTLS_CONFIRMED, &dsk->flags);
		if (kdtls_test_flag(dsk, KDTLS_PEER_CLOSED))
			kdtls_control_peer_closed(dsk);
		kdtls_sk_dbg(dsk, "established with suite %#06x", dsk->suite.number);
		kdtls_stats_add(dsk, DTLS_STAT_HANDSHAKES, 1);
		kdtls_control_post(dsk, KDTLS_EVENT_FLIGHT);
		kdtls_control_post(dsk, KDTLS_EVENT_PATH);
	}
	kdtls_tx_unlock(dsk);
	kdtls_rx_unlock(dsk);
	sk->sk_state_change(sk);
	kdtls_notifier_update(dsk);
	return err;
}
