// SPDX-License-Identifier: GPL-2.0-only
/* Socket options. */
#include <net/ip.h>

#include "agent/settings.h"
#include "cleartext.h"
#include "sock.h"

#define MIN_RETRANSMIT_MS 10

/* Only those that this socket honours: the others would be accepted and ignored. */
static bool is_supported_ip_option(const struct sock *sk, int level, int name)
{
	static const u8 ip[] = {
		IP_TOS,	    IP_TTL,	IP_MTU,	    IP_MTU_DISCOVER, IP_RECVERR,
		IP_RECVTOS, IP_RECVTTL, IP_PKTINFO, IP_FREEBIND,     IP_BIND_ADDRESS_NO_PORT,
	};
	static const u8 ipv6[] = {
		IPV6_V6ONLY,	   IPV6_TCLASS,	  IPV6_UNICAST_HOPS, IPV6_MTU,
		IPV6_MTU_DISCOVER, IPV6_DONTFRAG, IPV6_RECVERR,	     IPV6_RECVTCLASS,
		IPV6_RECVHOPLIMIT, IPV6_FREEBIND, IPV6_RECVPKTINFO,
	};

	if (name != (u8)name)
		return false;
	if (level == SOL_IP)
		return memchr(ip, name, sizeof(ip));
	return level == SOL_IPV6 && sk->sk_family == AF_INET6 && memchr(ipv6, name, sizeof(ipv6));
}

/* A longer struct is a later version, and is fine if it uses nothing new. */
static int copy_struct(void *to, unsigned int size, sockptr_t from, unsigned int len)
{
	u8 extra;

	if (len < size || len > PAGE_SIZE)
		return -EINVAL;
	while (len-- > size) {
		if (copy_from_sockptr_offset(&extra, from, len, 1))
			return -EFAULT;
		if (extra)
			return -EINVAL;
	}
	return copy_from_sockptr(to, from, size) ? -EFAULT : 0;
}

static int set_key(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len)
{
	struct dtls_key desc;
	int err = copy_struct(&desc, sizeof(desc), value, len);

	if (!err && name == DTLS_TX_KEY)
		err = kdtls_install_tx_key(dsk, &desc);
	else if (!err)
		err = kdtls_install_rx_key(dsk, &desc);
	memzero_explicit(&desc, sizeof(desc));
	return err;
}

static int set_cid(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len)
{
	struct dtls_cid desc;
	int err = copy_struct(&desc, sizeof(desc), value, len);

	if (err)
		return err;
	if (name == DTLS_NEW_CID)
		return kdtls_cids_issue(dsk, &desc);
	return name == DTLS_RX_CID ? kdtls_set_rx_cid(dsk, &desc) : kdtls_set_tx_cid(dsk, &desc);
}

static int set_peer(struct kdtls_sock *dsk, sockptr_t value, unsigned int len)
{
	struct sockaddr_storage addr;

	if (len > sizeof(addr))
		return -EINVAL;
	return copy_from_sockptr(&addr, value, len) ? -EFAULT : kdtls_move_peer(dsk, &addr, len);
}

static int set_limits(struct kdtls_sock *dsk, sockptr_t value, unsigned int len)
{
	struct dtls_key_limits limits;
	int err = copy_struct(&limits, sizeof(limits), value, len);

	if (err)
		return err;

	kdtls_tx_lock(dsk);
	kdtls_set_limits(dsk, limits);
	clear_bit(KDTLS_EXPIRING, &dsk->flags);
	kdtls_control_post(dsk, KDTLS_EVENT_TRAFFIC);
	kdtls_tx_unlock(dsk);
	kdtls_wake(dsk, EPOLLOUT | EPOLLWRNORM | EPOLLWRBAND);
	return 0;
}

static int rekey(struct kdtls_sock *dsk, int flags)
{
	int err = kdtls_need_live(dsk, DTLS_STATE_ESTABLISHED);

	if (flags & ~DTLS_REKEY_PEER)
		return -EINVAL;
	if (err)
		return err;
	if (!kdtls_is_1_3(dsk))
		return -EOPNOTSUPP;

	kdtls_tx_lock(dsk);
	if (kdtls_test(dsk, KDTLS_SHUT_WR)) {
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

static int set_ranged(u16 *option, int value, int lowest, int highest)
{
	if (value < lowest || value > highest)
		return -EINVAL;
	WRITE_ONCE(*option, value);
	return 0;
}

static int set_notify_moves(struct kdtls_sock *dsk, int value)
{
	int err = set_ranged(&dsk->options.notify_moves, value, 0, 1);

	if (!err && value && kdtls_test(dsk, KDTLS_MOVED))
		kdtls_wake(dsk, EPOLLPRI);
	return err;
}

int kdtls_copy_int(int *number, sockptr_t value, unsigned int len)
{
	if (len < sizeof(*number))
		return -EINVAL;
	return copy_from_sockptr(number, value, sizeof(*number)) ? -EFAULT : 0;
}

static int set_int(struct kdtls_sock *dsk, int name, int value)
{
	struct kdtls_options *options = &dsk->options;

	switch (name) {
	case DTLS_SEGMENT:
		return set_ranged(&options->segment, value, 0, DTLS_MAX_RECORD);
	case DTLS_GRO:
		return set_ranged(&options->gro, value, 0, 1);
	case DTLS_PADDING:
		return set_ranged(&options->padding, value, 0, DTLS_MAX_RECORD);
	case DTLS_RETRANSMIT_MS:
		return set_ranged(&options->retransmit_ms, value, MIN_RETRANSMIT_MS,
				  KDTLS_MAX_RETRANSMIT_MS);
	case DTLS_FOLLOW:
		return set_ranged(&options->follow, value, DTLS_FOLLOW_ALWAYS, DTLS_FOLLOW_NEVER);
	case DTLS_NOTIFY_MOVES:
		return set_notify_moves(dsk, value);
	case DTLS_REQUEST_CIDS:
		return kdtls_cids_request(dsk, value);
	case DTLS_LISTEN_VALIDATE:
		return kdtls_validation_set(dsk, value);
	case DTLS_REKEY:
		return rekey(dsk, value);
	case DTLS_PEER_VALIDATED:
		return value == 1 ? kdtls_validate_peer(dsk) : -EINVAL;
	case DTLS_ESTABLISH:
		return value == 1 ? kdtls_establish(dsk) : -EINVAL;
	default:
		return -ENOPROTOOPT;
	}
}

int kdtls_set_option(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len)
{
	int number;

	sock_owned_by_me(&dsk->inet.sk);

	switch (name) {
	case DTLS_TX_KEY:
	case DTLS_RX_KEY:
		return set_key(dsk, name, value, len);
	case DTLS_KEY_LIMITS:
		return set_limits(dsk, value, len);
	case DTLS_RX_CID:
	case DTLS_TX_CID:
	case DTLS_NEW_CID:
		return set_cid(dsk, name, value, len);
	case DTLS_MOVE_PEER:
		return set_peer(dsk, value, len);
	default:
		return kdtls_copy_int(&number, value, len) ?: set_int(dsk, name, number);
	}
}

/* These name another socket, whose lock must not nest in this one's. */
static int set_port(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len)
{
	bool share = name == DTLS_SHARE_PORT;
	struct kdtls_binding binding;
	int fd, err;

	err = copy_struct(&fd, sizeof(fd), value, len);
	if (!err)
		err = kdtls_port_borrow(dsk, fd, share, &binding);
	if (err)
		return err;

	lock_sock(&dsk->inet.sk);
	err = share ? kdtls_share_port(dsk, &binding) : kdtls_move_local(dsk, &binding);
	release_sock(&dsk->inet.sk);
	kdtls_port_put(binding.port, NULL);
	return err;
}

static int set_for_owner(struct kdtls_sock *dsk, int name, sockptr_t value, unsigned int len)
{
	if (kdtls_is_agent_option(name))
		return kdtls_settings_set(dsk, name, value, len);
	if (kdtls_is_delegated(dsk) &&
	    (kdtls_is_handshake_option(name) || name == DTLS_LISTEN_VALIDATE))
		return -EPERM;
	return kdtls_set_option(dsk, name, value, len);
}

int kdtls_setsockopt(struct socket *sock, int level, int name, sockptr_t value, unsigned int len)
{
	struct sock *sk = sock->sk;
	int err;

	if (level == SOL_DTLS && (name == DTLS_SHARE_PORT || name == DTLS_MOVE_LOCAL))
		return set_port(kdtls_sk(sk), name, value, len);
	if (level == SOL_DTLS) {
		lock_sock(sk);
		err = set_for_owner(kdtls_sk(sk), name, value, len);
		release_sock(sk);
		return err;
	}

	if (!is_supported_ip_option(sk, level, name) || (level == SOL_IPV6 && name == IPV6_MTU))
		return -ENOPROTOOPT;
	if (level == SOL_IP)
		return ip_setsockopt(sk, level, name, value, len);
	return ipv6_setsockopt(sk, level, name, value, len);
}

/* Takes no lock, so the fields may be of slightly different moments. */
void kdtls_get_info(struct kdtls_sock *dsk, struct dtls_info *info)
{
	/* Pairs with make_key(). */
	const struct kdtls_cipher *cipher = smp_load_acquire(&dsk->suite.cipher);
	/* Pairs with the barriers before the flags of the alerts are set. */
	unsigned long flags = smp_load_acquire(&dsk->flags);

	memset(info, 0, sizeof(*info));
	info->error = -kdtls_failure(dsk);
	info->state = info->error ? DTLS_STATE_FAILED : READ_ONCE(dsk->state);
	if (cipher) {
		info->role = dsk->suite.role;
		info->cipher = cipher->id;
		info->version = dsk->suite.version;
		info->suite = dsk->suite.number;
		strscpy(info->driver, kdtls_engine_driver(cipher), sizeof(info->driver));
	}
	if (flags & BIT(KDTLS_ALERT_RECEIVED)) {
		info->flags |= DTLS_INFO_ALERT_RECEIVED;
		info->alert_received = READ_ONCE(dsk->alert_received);
	}
	if (flags & BIT(KDTLS_ALERT_SENT)) {
		info->flags |= DTLS_INFO_ALERT_SENT;
		info->alert_sent = READ_ONCE(dsk->alert_sent);
	}
	if (flags & BIT(KDTLS_IN_FLIGHT))
		info->flags |= DTLS_INFO_UNACKNOWLEDGED;
	if (flags & BIT(KDTLS_EXPIRING))
		info->flags |= DTLS_INFO_KEY_EXPIRING;
	if (flags & BIT(KDTLS_MOVED))
		info->flags |= DTLS_INFO_MOVED;
	if (flags & BIT(KDTLS_CIDS))
		info->flags |= DTLS_INFO_CIDS;
	if (flags & BIT(KDTLS_PATH_CHECKS))
		info->flags |= DTLS_INFO_PATH_CHECKS;
	if (READ_ONCE(dsk->paths.check))
		info->flags |= DTLS_INFO_CHECKING;
	info->rx_cid_len = READ_ONCE(dsk->cids.len);
	info->tx_cid_len = READ_ONCE(dsk->tx.cid_len);
	info->spare_cids = READ_ONCE(dsk->cids.spare_count);
	info->tickets = READ_ONCE(dsk->rx.tickets.count);
	info->last_rx_ms = min_t(u64, jiffies64_to_msecs(jiffies - READ_ONCE(dsk->rx.last_record)),
				 U32_MAX);
	info->tx_epoch = READ_ONCE(dsk->tx.epoch);
	info->rx_epoch = READ_ONCE(dsk->rx.epoch);
	info->tx_blocks = READ_ONCE(dsk->tx.blocks);
}

void kdtls_get_stats(struct kdtls_sock *dsk, u64 *stats)
{
	unsigned int i;

	for (i = 0; i < __DTLS_STAT_COUNT; i++)
		stats[i] = atomic64_read(&dsk->stats[i]);
}

/* This also brings the cached route up to date. */
static int get_max_payload(struct kdtls_sock *dsk)
{
	int ret;

	kdtls_tx_lock(dsk);
	ret = kdtls_query_max_payload(dsk);
	kdtls_tx_unlock(dsk);
	return ret;
}

/* Returns the value, which is never negative, or an error. */
static int get_int(struct kdtls_sock *dsk, int name)
{
	switch (name) {
	case DTLS_ABI:
		return DTLS_ABI_MAGIC | DTLS_ABI_REVISION;
	case DTLS_MAX_PAYLOAD:
		return get_max_payload(dsk);
	case DTLS_SEGMENT:
		return READ_ONCE(dsk->options.segment);
	case DTLS_GRO:
		return READ_ONCE(dsk->options.gro);
	case DTLS_PADDING:
		return READ_ONCE(dsk->options.padding);
	case DTLS_RETRANSMIT_MS:
		return READ_ONCE(dsk->options.retransmit_ms);
	case DTLS_FOLLOW:
		return READ_ONCE(dsk->options.follow);
	case DTLS_NOTIFY_MOVES:
		return READ_ONCE(dsk->options.notify_moves);
	case DTLS_LISTEN_VALIDATE:
		return kdtls_validates(dsk);
	case DTLS_PEER_VALIDATED:
		return !kdtls_test(dsk, KDTLS_UNVALIDATED);
	default:
		return -ENOPROTOOPT;
	}
}

static int get_agent_option(struct kdtls_sock *dsk, int name, sockptr_t value, int *len)
{
	int err = kdtls_lock_sock_killable(&dsk->inet.sk);

	if (err)
		return err;
	err = kdtls_settings_get(dsk, name, value, len);
	release_sock(&dsk->inet.sk);
	return err;
}

/* *@len is the room at @value, and becomes the length of the answer, also with -ERANGE. */
int kdtls_read_option(struct kdtls_sock *dsk, int name, sockptr_t value, int *len)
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

	if (kdtls_is_agent_option(name))
		return get_agent_option(dsk, name, value, len);

	switch (name) {
	case DTLS_INFO:
		kdtls_get_info(dsk, &result.info);
		size = sizeof(result.info);
		break;
	case DTLS_STATS:
		kdtls_get_stats(dsk, result.stats.counters);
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
		kdtls_get_rx_cid(dsk, &result.cid);
		size = sizeof(result.cid);
		break;
	case DTLS_TX_CID:
		kdtls_get_tx_cid(dsk, &result.cid);
		size = sizeof(result.cid);
		break;
	case DTLS_MOVED:
		if (kdtls_take_moved(dsk, &result.path))
			return -EAGAIN;
		size = sizeof(result.path);
		break;
	default:
		result.number = get_int(dsk, name);
		if (result.number < 0)
			return result.number;
		size = sizeof(result.number);
	}

	*len = min(*len, size);
	return copy_to_sockptr(value, &result, *len) ? -EFAULT : 0;
}

int kdtls_get_option(struct kdtls_sock *dsk, int name, char __user *value, int __user *len_out)
{
	int len, err;

	if (get_user(len, len_out))
		return -EFAULT;
	if (len < 0)
		return -EINVAL;
	if (name == DTLS_TICKET)
		return kdtls_ticket_take(dsk, value, len_out, len);

	err = kdtls_read_option(dsk, name, USER_SOCKPTR(value), &len);
	return (!err || err == -ERANGE) && put_user(len, len_out) ? -EFAULT : err;
}

int kdtls_getsockopt(struct socket *sock, int level, int name, char __user *value, int __user *len)
{
	struct sock *sk = sock->sk;

	if (level == SOL_DTLS)
		return kdtls_get_option(kdtls_sk(sk), name, value, len);
	if (!is_supported_ip_option(sk, level, name))
		return -ENOPROTOOPT;

	if (name == (level == SOL_IP ? IP_MTU : IPV6_MTU))
		get_max_payload(kdtls_sk(sk));
	if (level == SOL_IP)
		return ip_getsockopt(sk, level, name, value, len);
	return ipv6_getsockopt(sk, level, name, value, len);
}
