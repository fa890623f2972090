// SPDX-License-Identifier: GPL-2.0-only
/* Setting and reading the SOL_DTLS options of a connection. */
#include "base/optval.h"
#include "base/state.h"
#include "conn/cid.h"
#include "conn/info.h"
#include "conn/keys.h"
#include "conn/migrate.h"
#include "conn/options.h"
#include "core/timeouts.h"
#include "crypto/key.h"
#include "sock.h"
#include "tx/control.h"
#include "tx/encrypt.h"
#include "tx/flight.h"

static int kdtls_option_set_key(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len)
{
	struct dtls_key desc;
	int err = kdtls_optval_copy_struct(&desc, sizeof(desc), value, len);

	if (!err && name == DTLS_TX_KEY)
		err = kdtls_conn_install_tx_key(dsk, &desc);
	else if (!err)
		err = kdtls_conn_install_rx_key(dsk, &desc);
	memzero_explicit(&desc, sizeof(desc));
	return err;
}

static int kdtls_option_set_cid(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len)
{
	struct dtls_cid desc;
	int err = kdtls_optval_copy_struct(&desc, sizeof(desc), value, len);

	if (err)
		return err;
	if (name == DTLS_NEW_CID)
		return kdtls_cids_issue(dsk, &desc);
	return name == DTLS_RX_CID ? kdtls_cids_set_rx(dsk, &desc) : kdtls_cids_set_tx(dsk, &desc);
}

static int kdtls_option_set_peer(struct kdtls_sock *dsk, sockptr_t value, unsigned int len)
{
	struct sockaddr_storage addr;

	if (len > sizeof(addr))
		return -EINVAL;
	return copy_from_sockptr(&addr, value, len) ? -EFAULT : kdtls_migrate_peer(dsk, &addr, len);
}

static int kdtls_option_set_limits(struct kdtls_sock *dsk, sockptr_t value, unsigned int len)
{
	struct dtls_key_limits limits;
	int err = kdtls_optval_copy_struct(&limits, sizeof(limits), value, len);

	if (err)
		return err;

	kdtls_tx_lock(dsk);
	kdtls_conn_set_limits(dsk, limits);
	clear_bit(KDTLS_EXPIRING, &dsk->flags);
	kdtls_control_post(dsk, KDTLS_EVENT_TRAFFIC);
	kdtls_tx_unlock(dsk);
	kdtls_sk_wake(dsk, EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND);
	return 0;
}

static int kdtls_option_rekey(struct kdtls_sock *dsk, int flags)
{
	int err = kdtls_check_alive(dsk, DTLS_STATE_ESTABLISHED);

	if (flags & ~DTLS_REKEY_PEER)
		return -EINVAL;
	if (err)
		return err;
	if (!kdtls_is_1_3(dsk))
		return -EOPNOTSUPP;

	kdtls_tx_lock(dsk);
	if (kdtls_test_flag(dsk, KDTLS_SHUT_WR)) {
		err = -EPIPE;
	} else if (dsk->control.message_seq > U16_MAX) {
		err = -EKEYEXPIRED;
	} else {
		kdtls_control_want_update(dsk, flags & DTLS_REKEY_PEER);
		kdtls_control_post(dsk, KDTLS_EVENT_TRAFFIC);
	}
	kdtls_tx_unlock(dsk);
	return err;
}

static int kdtls_option_set_ranged(u16 *option, int value, int lowest, int highest)
{
	if (value < lowest || value > highest)
		return -EINVAL;
	WRITE_ONCE(*option, value);
	return 0;
}

static int kdtls_option_set_notify_moves(struct kdtls_sock *dsk, int value)
{
	int err = kdtls_option_set_ranged(&dsk->options.notify_moves, value, 0, 1);

	if (!err && value && kdtls_test_flag(dsk, KDTLS_MOVED))
		kdtls_sk_wake(dsk, EPOLLPRI);
	return err;
}

static int kdtls_option_set_int(struct kdtls_sock *dsk, int name, int value)
{
	struct kdtls_options *options = &dsk->options;

	switch (name) {
	case DTLS_SEGMENT:
		return kdtls_option_set_ranged(&options->segment, value, 0, DTLS_MAX_RECORD);
	case DTLS_GRO:
		return kdtls_option_set_ranged(&options->gro, value, 0, 1);
	case DTLS_FLOW_HASH:
		return kdtls_option_set_ranged(&options->flow_hash, value, 0, 1);
	case DTLS_PACK:
		return kdtls_option_set_ranged(&options->pack, value, 0, 1);
	case DTLS_PADDING:
		return kdtls_option_set_ranged(&options->padding, value, 0, DTLS_MAX_RECORD);
	case DTLS_RETRANSMIT_MS:
		return kdtls_option_set_ranged(&options->retransmit_ms, value,
					       KDTLS_MIN_RETRANSMIT_MS, KDTLS_MAX_RETRANSMIT_MS);
	case DTLS_FOLLOW:
		return kdtls_option_set_ranged(&options->follow, value, DTLS_FOLLOW_ALWAYS,
					       DTLS_FOLLOW_NEVER);
	case DTLS_NOTIFY_MOVES:
		return kdtls_option_set_notify_moves(dsk, value);
	case DTLS_REQUEST_CIDS:
		return kdtls_cids_request(dsk, value);
	case DTLS_REKEY:
		return kdtls_option_rekey(dsk, value);
	case DTLS_PEER_VALIDATED:
		return value == 1 ? kdtls_conn_validate_peer(dsk) : -EINVAL;
	case DTLS_ESTABLISH:
		return value == 1 ? kdtls_conn_establish(dsk) : -EINVAL;
	default:
		return -ENOPROTOOPT;
	}
}

int kdtls_option_set(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len)
{
	int number;

	sock_owned_by_me(&dsk->inet.sk);

	switch (name) {
	case DTLS_TX_KEY:
	case DTLS_RX_KEY:
		return kdtls_option_set_key(dsk, name, value, len);
	case DTLS_KEY_LIMITS:
		return kdtls_option_set_limits(dsk, value, len);
	case DTLS_RX_CID:
	case DTLS_TX_CID:
	case DTLS_NEW_CID:
		return kdtls_option_set_cid(dsk, name, value, len);
	case DTLS_MOVE_PEER:
		return kdtls_option_set_peer(dsk, value, len);
	default:
		return kdtls_optval_copy_int(&number, value, len) ?:
			       kdtls_option_set_int(dsk, name, number);
	}
}

/* This also brings the cached route up to date. */
int kdtls_option_get_max_payload(struct kdtls_sock *dsk)
{
	int ret;

	kdtls_tx_lock(dsk);
	ret = kdtls_tx_query_max_payload(dsk);
	kdtls_tx_unlock(dsk);
	return ret;
}

/* Returns the value, which is never negative, or an error. */
static int kdtls_option_get_int(struct kdtls_sock *dsk, int name)
{
	switch (name) {
	case DTLS_ABI:
		return DTLS_ABI_MAGIC | DTLS_ABI_REVISION;
	case DTLS_MAX_PAYLOAD:
		return kdtls_option_get_max_payload(dsk);
	case DTLS_SEGMENT:
		return READ_ONCE(dsk->options.segment);
	case DTLS_GRO:
		return READ_ONCE(dsk->options.gro);
	case DTLS_FLOW_HASH:
		return READ_ONCE(dsk->options.flow_hash);
	case DTLS_PACK:
		return READ_ONCE(dsk->options.pack);
	case DTLS_PADDING:
		return READ_ONCE(dsk->options.padding);
	case DTLS_RETRANSMIT_MS:
		return READ_ONCE(dsk->options.retransmit_ms);
	case DTLS_FOLLOW:
		return READ_ONCE(dsk->options.follow);
	case DTLS_NOTIFY_MOVES:
		return READ_ONCE(dsk->options.notify_moves);
	case DTLS_LISTEN_VALIDATE:
		return kdtls_validation_is_enabled(dsk);
	case DTLS_PEER_VALIDATED:
		return !kdtls_test_flag(dsk, KDTLS_UNVALIDATED);
	default:
		return -ENOPROTOOPT;
	}
}

/* *@len is the size of @value on entry, and the length of the result on return. */
int kdtls_option_get(struct kdtls_sock *dsk, int name, sockptr_t value, int *len)
{
	union {
		struct dtls_key_limits limits;
		struct dtls_ciphers ciphers;
		struct kdtls_stats stats;
		struct dtls_info info;
		struct dtls_path path;
		struct dtls_cid cid;
		int number;
	} result;
	int size, err;

	switch (name) {
	case DTLS_INFO:
		kdtls_info_get(dsk, &result.info);
		size = sizeof(result.info);
		break;
	case DTLS_STATS:
		kdtls_stats_get(dsk, result.stats.counters);
		size = sizeof(result.stats);
		break;
	case DTLS_KEY_LIMITS:
		result.limits.blocks = READ_ONCE(dsk->options.limits.blocks);
		result.limits.forgeries = READ_ONCE(dsk->options.limits.forgeries);
		size = sizeof(result.limits);
		break;
	case DTLS_CIPHERS:
		err = kdtls_key_list_ciphers(&result.ciphers);
		if (err)
			return err;
		size = sizeof(result.ciphers);
		break;
	case DTLS_RX_CID:
		kdtls_cids_get_rx(dsk, &result.cid);
		size = sizeof(result.cid);
		break;
	case DTLS_TX_CID:
		kdtls_cids_get_tx(dsk, &result.cid);
		size = sizeof(result.cid);
		break;
	case DTLS_MOVED:
		if (kdtls_migrate_take_event(dsk, &result.path))
			return -EAGAIN;
		size = sizeof(result.path);
		break;
	default:
		result.number = kdtls_option_get_int(dsk, name);
		if (result.number < 0)
			return result.number;
		size = sizeof(result.number);
	}

	*len = min(*len, size);
	return copy_to_sockptr(value, &result, *len) ? -EFAULT : 0;
}
