// SPDX-License-Identifier: GPL-2.0-only
/* The receive keys: their epochs, their expiry and their limit on forgeries. */
#include "base/drop.h"
#include "base/trace.h"
#include "rx/keys.h"
#include "rx/reassembly.h"
#include "sock.h"
#include "tx/control.h"

/* One maximum segment lifetime, for reordered records under the previous key */
#define OLD_KEY_LIFETIME (120 * HZ)

static void kdtls_rx_free_key(struct kdtls_key **slot)
{
	kdtls_key_free(*slot);
	*slot = NULL;
}

void kdtls_rx_free_keys(struct kdtls_rx *rx)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(rx->keys); i++)
		kdtls_rx_free_key(&rx->keys[i]);
}

void kdtls_rx_schedule_expiry(struct kdtls_rx *rx, unsigned long expires)
{
	if (!rx->next_expiry || time_before(expires, rx->next_expiry))
		rx->next_expiry = expires;
}

void kdtls_rx_retire_key(struct kdtls_rx *rx, struct kdtls_key *key, unsigned long lifetime)
{
	key->expires = (jiffies + lifetime) | 1;
	kdtls_rx_schedule_expiry(rx, key->expires);
}

void kdtls_rx_expire_keys(struct kdtls_rx *rx)
{
	struct kdtls_key **slot;

	rx->next_expiry = 0;
	for (slot = rx->keys; slot < rx->keys + ARRAY_SIZE(rx->keys); slot++) {
		if (!*slot || !kdtls_rx_key_is_retired(*slot))
			continue;
		if (time_after(jiffies, (*slot)->expires))
			kdtls_rx_free_key(slot);
		else
			kdtls_rx_schedule_expiry(rx, (*slot)->expires);
	}
}

static int kdtls_rx_derive_next_key(struct kdtls_rx *rx)
{
	struct kdtls_key **slot = kdtls_rx_key_slot(rx, rx->epoch + 1);
	struct kdtls_key *next;

	/* Once derived it is kept, so that its count of forgeries is not reset. */
	if (*slot)
		return 0;
	next = kdtls_key_next(*kdtls_rx_key_slot(rx, rx->epoch));
	if (IS_ERR(next))
		return PTR_ERR(next);
	*slot = next;
	return 0;
}

/* Makes the successor the newest key. The old one stays until the peer has moved on. */
int kdtls_rx_next_epoch(struct kdtls_sock *dsk)
{
	struct kdtls_rx *rx = &dsk->rx;
	int err = kdtls_rx_derive_next_key(rx);

	lockdep_assert_held(&rx->lock);

	if (err)
		return err;
	WRITE_ONCE(rx->epoch, rx->epoch + 1);
	kdtls_rx_free_key(kdtls_rx_key_slot(rx, rx->epoch + 1));
	kdtls_reassembly_abandon(dsk);
	clear_bit(KDTLS_UPDATE_REQUESTED, &dsk->flags);
	kdtls_stats_add(dsk, DTLS_STAT_RX_REKEYS, 1);
	if (trace_kdtls_rekey_enabled())
		trace_kdtls_rekey(&dsk->inet.sk, sock_i_ino(&dsk->inet.sk), false, rx->epoch);
	return 0;
}

/* Returns the key for epoch bits that kdtls_rx_newest_key() has none for, or NULL. */
struct kdtls_key *kdtls_rx_find_other_key(struct kdtls_rx *rx, unsigned int epoch_bits)
{
	struct kdtls_key **slot = kdtls_rx_key_slot(rx, epoch_bits);

	if (slot == kdtls_rx_key_slot(rx, rx->epoch + 1))
		return kdtls_rx_derive_next_key(rx) ? NULL : *slot;

	if (*slot && kdtls_rx_key_is_retired(*slot) && time_after(jiffies, (*slot)->expires))
		kdtls_rx_free_key(slot);
	/* The handshake key is rarely needed, so it gets its replay window only on first use. */
	if (*slot && !(*slot)->is_rx && kdtls_key_add_rx_state(slot))
		return NULL;
	return *slot;
}

static void kdtls_rx_request_rekey(struct kdtls_sock *dsk)
{
	if (!kdtls_is_1_3(dsk) || kdtls_test_flag(dsk, KDTLS_LAST_KEY))
		kdtls_control_warn_expiring(dsk);
	else if (!kdtls_test_any_flag(dsk,
				      BIT(KDTLS_UPDATE_REQUESTED) | BIT(KDTLS_WANT_PEER_UPDATE)))
		kdtls_control_want_update(dsk, true);
}

/* Enforces the integrity limit (RFC 9147 4.5.3). Returns false if @key must not be used again. */
bool kdtls_rx_count_forgery(struct kdtls_sock *dsk, struct kdtls_key *key, unsigned int bytes)
{
	u64 limit = READ_ONCE(dsk->options.limits.forgeries);
	struct kdtls_rx *rx = &dsk->rx;

	kdtls_drop_count(dsk, DTLS_STAT_RX_FORGERIES, bytes);
	if (++key->rx_state->forgeries >= limit) {
		if (kdtls_rx_key_is_retired(key))
			kdtls_rx_free_key(kdtls_rx_key_slot(rx, key->epoch));
		else
			kdtls_control_abort(dsk, EBADMSG, KDTLS_ALERT_BAD_RECORD_MAC);
		return false;
	}

	/* A new key also renews the allowance for resynchronisation. */
	if ((key->rx_state->forgeries >= limit / 2 ||
	     key->rx_state->trials > limit / KDTLS_RESYNC_SHARE / 2) &&
	    key->epoch >= rx->epoch)
		kdtls_rx_request_rekey(dsk);
	return true;
}

/* For the first record that @key has authenticated */
void kdtls_rx_key_first_use(struct kdtls_sock *dsk, struct kdtls_key *key)
{
	struct kdtls_rx *rx = &dsk->rx;
	unsigned int i;

	/*
	 * OpenSSL changes its key without waiting for our ACK, and may never resend a
	 * KeyUpdate that was lost. A record under the next key proves that there was one.
	 */
	if (key->epoch > rx->epoch && !kdtls_rx_next_epoch(dsk)) {
		rx->message_seq++;
		rx->update_skipped = true;
	}

	for (i = 0; i < ARRAY_SIZE(rx->keys); i++) {
		struct kdtls_key *old = rx->keys[i];

		if (old && old->epoch < key->epoch && !kdtls_rx_key_is_retired(old))
			kdtls_rx_retire_key(rx, old, OLD_KEY_LIFETIME);
	}
}
