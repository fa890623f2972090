// SPDX-License-Identifier: MIT
/* The system calls. */
#include <sys/epoll.h>
#include <sys/sendfile.h>

#include <linux/filter.h>
#include <linux/net_tstamp.h>

#include "chaos.h"

#define MAX_MESSAGES 4

/* All that a struct msghdr points to */
struct parts {
	struct iovec vectors[3];
	union address name;
	max_align_t controls[8];
};

static void add_control(struct msghdr *header, u8 *space)
{
	static const int kinds[][3] = {
		{ SOL_DTLS, DTLS_SEGMENT, 2 },	 { SOL_DTLS, DTLS_HANDSHAKE, 4 },
		{ SOL_DTLS, DTLS_HANDSHAKE, 4 }, { SOL_DTLS, DTLS_PATH, sizeof(struct dtls_path) },
		{ SOL_IP, IP_TOS, 4 },		 { SOL_IP, IP_TTL, 4 },
		{ SOL_IP, IP_PKTINFO, 12 },	 { SOL_IPV6, IPV6_TCLASS, 4 },
		{ SOL_IPV6, IPV6_HOPLIMIT, 4 },	 { SOL_IPV6, IPV6_PKTINFO, 20 },
		{ SOL_SOCKET, SO_MARK, 4 },	 { SOL_SOCKET, SO_TIMESTAMPING, 4 },
		{ SOL_SOCKET, SO_PRIORITY, 4 },	 { SOL_SOCKET, SCM_TXTIME, 8 },
		{ SOL_UDP, UDP_SEGMENT, 2 },
	};
	struct cmsghdr *control = (void *)(space + header->msg_controllen);
	const int *kind = kinds[below(ARRAY_SIZE(kinds))];
	int value = any_number();

	memset(control, 0, CMSG_SPACE(kind[2]));
	*control = (struct cmsghdr){ maybe_wrong(CMSG_LEN(kind[2])), kind[0], kind[1] };
	memcpy(CMSG_DATA(control), &value, sizeof(value));
	header->msg_controllen += CMSG_SPACE(kind[2]);
}

static struct msghdr any_message(struct parts *parts, bool sends)
{
	struct msghdr header = { .msg_iovlen = one_in(4) ? below(4) : 1 };

	for (size_t i = 0; i < ARRAY_SIZE(parts->vectors); i++) {
		size_t len = any_length();

		parts->vectors[i] = (struct iovec){ any_buffer(len), len };
	}
	header.msg_iov = maybe_bad(parts->vectors, sizeof(parts->vectors));
	if (one_in(sends ? 8 : 2)) {
		parts->name = any_address();
		header.msg_name = maybe_bad(&parts->name, sizeof(parts->name));
		header.msg_namelen = maybe_wrong(sizeof(parts->name));
	}
	header.msg_control = maybe_bad(parts->controls, sizeof(parts->controls));
	if (!sends)
		header.msg_controllen = below(sizeof(parts->controls));
	for (int i = 0; sends && i < 2 && one_in(3); i++)
		add_control(&header, (u8 *)parts->controls);
	return header;
}

static int any_flags(void)
{
	int flags = MSG_NOSIGNAL | (one_in(8) ? 0 : MSG_DONTWAIT);

	while (one_in(3))
		flags |= ONE_OF(MSG_MORE, MSG_MORE, MSG_PEEK, MSG_TRUNC, MSG_DTLS_HANDSHAKE,
				MSG_ERRQUEUE, MSG_WAITALL, MSG_EOR, MSG_DONTROUTE, MSG_CONFIRM,
				1L << below(31));
	return flags;
}

/* MSG_TRUNC has a receive give the record's length, and not what was copied. */
static long transfer(int fd, bool sends)
{
	struct parts parts;
	struct msghdr header = any_message(&parts, sends);
	void *pointer = maybe_bad(&header, sizeof(header));
	int flags = any_flags();
	long result = sends ? sendmsg(fd, pointer, flags) : recvmsg(fd, pointer, flags);
	long room = 0;

	for (size_t i = 0; i < header.msg_iovlen; i++)
		room += parts.vectors[i].iov_len;
	assert_true(result <= room || (!sends && (flags & MSG_TRUNC)));
	return result;
}

long call_send(int fd)
{
	return transfer(fd, true);
}

long call_receive(int fd)
{
	return transfer(fd, false);
}

static long transfer_many(int fd, bool sends)
{
	struct mmsghdr messages[MAX_MESSAGES];
	struct parts parts[MAX_MESSAGES];
	unsigned int count = below(MAX_MESSAGES + 1);

	for (unsigned int i = 0; i < count; i++)
		messages[i].msg_hdr = any_message(&parts[i], sends);
	return sends ? sendmmsg(fd, messages, count, any_flags()) :
		       recvmmsg(fd, messages, count, any_flags(), NULL);
}

long call_sendmmsg(int fd)
{
	return transfer_many(fd, true);
}

long call_recvmmsg(int fd)
{
	return transfer_many(fd, false);
}

long call_sendfile(int fd)
{
	return sendfile(fd, this_round.file, &(off_t){ below(PATTERN_LEN) }, any_length());
}

long call_splice(int fd)
{
	static __thread int ends[2];

	if (!*ends)
		OK(pipe2(ends, O_NONBLOCK));
	if (one_in(2))
		return splice(fd, NULL, ends[1], NULL, any_length(), SPLICE_F_NONBLOCK);
	return splice(ends[0], NULL, any_slot(), NULL, any_length(),
		      SPLICE_F_NONBLOCK | (one_in(2) ? SPLICE_F_MORE : 0));
}

long call_rekey(int fd)
{
	return try_set_int(fd, SOL_DTLS, DTLS_REKEY, below(2));
}

union value {
	int number;
	struct dtls_key key;
	struct dtls_adopt adopt;
	struct dtls_cid cid;
	struct dtls_key_limits limits;
	union address address;
	struct linger linger;
	struct sock_fprog filter;
	struct sock_txtime txtime;
	char text[16];
	u8 room[4200];
};

static size_t dtls_value(int name, union value *value)
{
	switch (name) {
	case DTLS_TX_KEY:
	case DTLS_RX_KEY:
		value->key = this_round.keys[below(2)];
		value->key.epoch -= one_in(4);
		return sizeof(value->key);
	case DTLS_RX_CID:
	case DTLS_TX_CID:
	case DTLS_NEW_CID:
		value->cid = random_cid(ID_LEN, name == DTLS_TX_CID ? 0 : below(ID_LEN + 1));
		value->cid.flags = below(3);
		return sizeof(value->cid);
	case DTLS_ADOPT:
		value->adopt = any_adopt_step(DTLS_ADOPT_BEGIN + below(3));
		return sizeof(value->adopt);
	case DTLS_KEY_LIMITS:
		value->limits = (struct dtls_key_limits){ any_number(), any_number() };
		return sizeof(value->limits);
	case DTLS_MOVE_PEER:
		value->address = any_address();
		return sizeof(value->address);
	case DTLS_SHARE_PORT:
	case DTLS_MOVE_LOCAL:
		value->number = any_slot();
		return sizeof(value->number);
	case DTLS_PEER_NAME ... DTLS_SERVER_NAME:
	case DTLS_PEER_SUBJECT ... DTLS_CLIENT_ADDRESSES:
		return below(sprintf(value->text, "identity") + 2);
	default:
		return sizeof(value->number);
	}
}

static size_t socket_value(int name, union value *value)
{
	static __thread struct sock_filter program = BPF_STMT(BPF_RET, 0);

	if (name == SO_LINGER) {
		value->linger = (struct linger){ below(2), below(2) };
		return sizeof(value->linger);
	}
	if (name == SO_TXTIME) {
		value->txtime = (struct sock_txtime){ ONE_OF(CLOCK_MONOTONIC, CLOCK_TAI),
						      below(4) };
		return sizeof(value->txtime);
	}
	if (name == SO_TIMESTAMPING && !one_in(4))
		value->number = any_timestamps();
	if (name == SO_ATTACH_FILTER) {
		program.k = any_number();
		value->filter = (struct sock_fprog){ 1, &program };
		return sizeof(value->filter);
	}
	return sizeof(value->number);
}

static int any_level(void)
{
	return ONE_OF(SOL_DTLS, SOL_DTLS, SOL_DTLS, SOL_DTLS, SOL_SOCKET, SOL_SOCKET, SOL_IP,
		      SOL_IPV6, SOL_UDP);
}

static int any_name(int level)
{
	if (level == SOL_DTLS && one_in(2))
		return 1 + below(DTLS_ADOPT);
	if (level == SOL_DTLS && one_in(2))
		return DTLS_HANDSHAKE + below(DTLS_TX_CID - DTLS_HANDSHAKE + 1);
	if (level == SOL_SOCKET && one_in(4))
		return ONE_OF(SO_TIMESTAMPING, SO_TXTIME, SO_NO_CHECK, SO_BUSY_POLL);
	return below(level == SOL_IP ? 30 : 90);
}

long call_setsockopt(int fd)
{
	int level = any_level(), name = any_name(level);
	union value value = { .number = any_number() };
	size_t len = sizeof(value.number);

	if (level == SOL_DTLS)
		len = dtls_value(name, &value);
	else if (level == SOL_SOCKET)
		len = socket_value(name, &value);
	if (level == SOL_DTLS && name != DTLS_MOVE_PEER)
		maybe_damage(&value, len);
	return setsockopt(fd, level, name, maybe_bad(&value, len), maybe_wrong(len));
}

long call_getsockopt(int fd)
{
	size_t room = one_in(2) ? 512 : any_length();
	socklen_t len = one_in(40) ? -1U : room;
	int level = any_level();

	return getsockopt(fd, level, any_name(level), any_buffer(room), maybe_bad(&len, 0));
}

long call_address(int fd)
{
	union address address = any_address();
	socklen_t len = maybe_wrong(sizeof(address));
	void *pointer = maybe_bad(&address, sizeof(address));

	switch (below(8)) {
	case 0:
		return bind(fd, pointer, len);
	case 1:
	case 2:
		return connect(fd, pointer, len);
	case 3:
		return listen(fd, any_number());
	case 4:
		return shutdown(fd, below(4));
	case 5:
		return getsockname(fd, pointer, &len);
	default:
		return getpeername(fd, pointer, &len);
	}
}

long call_poll(int fd)
{
	struct epoll_event event = { .events = below(1 << 14) | (one_in(2) ? EPOLLET : 0) };
	static __thread int epoll;

	epoll = epoll ?: OK(epoll_create1(0));
	if (one_in(2))
		return poll(&(struct pollfd){ fd, event.events, 0 }, 1, one_in(50));
	epoll_ctl(epoll, one_in(4) ? EPOLL_CTL_DEL : EPOLL_CTL_ADD, fd, &event);
	return epoll_wait(epoll, &event, 1, 0);
}

long call_ioctl(int fd)
{
	return ioctl(fd,
		     ONE_OF(SIOCINQ, SIOCINQ, SIOCOUTQ, SIOCOUTQNSD, SIOCATMARK, SIOCGSTAMP_OLD,
			    SIOCGSTAMPNS_OLD),
		     any_buffer(32));
}
