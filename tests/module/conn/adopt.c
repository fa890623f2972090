// SPDX-License-Identifier: MIT
/* DTLS_ADOPT. tests/library/offload/ has it under real libraries. */
#include <linux/filter.h>

#include "support/adopt.h"
#include "support/migration.h"
#include "support/stall.h"

static struct peer *peer_of_library(int *udp)
{
	struct peer *peer = peer_on(loopback_udp_socket(), DTLS_ROLE_CLIENT);

	*udp = udp_socket_towards(peer);
	peer->dtls = dtls_socket();
	return peer;
}

TEST(queued_and_buffered_records_arrive_in_order, ON_1_2 | EACH_CIPHER | EACH_FAMILY)
{
	struct dtls_adopt data = adopt_data("buffered");
	int udp;
	struct peer *peer = peer_of_library(&udp);

	peer_send_text(peer, "before");
	wait_for_event(udp, POLLIN);
	OK(try_adopt(peer->dtls, adopt_begin(peer, udp)));
	peer_send_text(peer, "between");
	OK(try_adopt(peer->dtls, data));
	FAILS(try_set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1), EBUSY);
	FAILS(try_set_int(dtls_socket(), SOL_DTLS, DTLS_SHARE_PORT, peer->dtls), EINVAL);
	OK(try_adopt(peer->dtls, adopt_finish(1)));
	expect_text(peer->dtls, "buffered");
	expect_text(peer->dtls, "before");
	expect_text(peer->dtls, "between");
	expect_address(local_address(peer->dtls), local_address(udp));
	expect_adopted(peer);
}

static struct message peeked;

static void peek_into(int udp, void *page)
{
	peeked.header = (struct msghdr){ .msg_iov = &(struct iovec){ page, 100 },
					 .msg_iovlen = 1,
					 .msg_control = peeked.controls,
					 .msg_controllen = sizeof(peeked.controls) };
	peeked.len = recvmsg(udp, &peeked.header, MSG_PEEK);
}

TEST(a_packet_that_is_being_peeked_at_stays_intact, ON_1_2)
{
	const struct in_pktinfo *info;
	struct stall *stall;
	int udp, len;
	struct peer *peer = peer_of_library(&udp);

	set_int(udp, SOL_IP, IP_PKTINFO, 1);
	peer_send_text(peer, "shared");
	wait_for_event(udp, POLLIN);
	len = queued_bytes(udp, SIOCINQ);
	stall = start_stall(udp, peek_into);
	OK(try_adopt(peer->dtls, adopt_begin(peer, udp)));
	OK(try_adopt(peer->dtls, adopt_finish(1)));
	end_stall(stall);

	RETURNS(peeked.len, len);
	info = find_control(&peeked, SOL_IP, IP_PKTINFO);
	RETURNS(info->ipi_ifindex, 1);
	RETURNS(info->ipi_spec_dst.s_addr, local_address(udp).v4.sin_addr.s_addr);
	expect_text(peer->dtls, "shared");
}

TEST(the_peers_skip_is_no_loss, ON_1_2)
{
	/* Below 0, its library has sent more after it gave its number. */
	for (int lost = -3; lost <= 3; lost += 3) {
		int udp;
		struct peer *peer = peer_of_library(&udp);

		OK(try_adopt(peer->dtls, adopt_begin(peer, udp)));
		OK(try_adopt(peer->dtls, adopt_finish(1)));
		peer->tx.next_seq = 1LL + DTLS_ADOPT_SKIP + lost;
		peer_send_text(peer, "skipped");
		expect_text(peer->dtls, "skipped");
		RETURNS(counter(peer->dtls, DTLS_STAT_RX_LOST), lost > 0 ? lost : 0);
	}
}

TEST(the_window_is_the_librarys, ON_1_2)
{
	for (u64 next = 4096 - 1; next <= 4096 + 1; next++) {
		struct dtls_adopt finish = adopt_finish(next);
		int udp;
		struct peer *peer = peer_of_library(&udp);

		finish.rx_missing = 1ULL << 63 | 1 << 1;
		OK(try_adopt(peer->dtls, adopt_begin(peer, udp)));
		OK(try_adopt(peer->dtls, finish));
		for (peer->tx.next_seq = next - 70; peer->tx.next_seq < next + 2;) {
			u64 seq = peer->tx.next_seq;
			bool is_new = seq >= next || seq == next - 2 || seq == next - 64;

			peer_send_text(peer, is_new ? "new" : "old");
			if (is_new)
				expect_text(peer->dtls, "new");
		}
		RETURNS(counter(peer->dtls, DTLS_STAT_RX_REPLAYS), 68);
		RETURNS(counter(peer->dtls, DTLS_STAT_RX_LOST), 0);
	}
}

TEST(the_old_socket_stays_dead, ON_1_2 | EACH_FAMILY)
{
	union address unspecified = {}, far;
	int udp, copy;
	struct peer *peer = peer_of_library(&udp);

	copy = OK(dup(udp));
	far = local_address(peer->udp);
	OK(try_adopt(peer->dtls, adopt_begin(peer, udp)));
	FAILS(try_adopt(peer->dtls, adopt_begin(peer, udp)), EISCONN);
	FAILS(try_adopt(dtls_socket(), adopt_begin(peer, copy)), EPIPE);
	FAILS(send(copy, "x", 1, 0), EPIPE);
	OK(try_connect(copy, unspecified));
	FAILS(try_bind(copy, address_of(family->loopback, 0)), EINVAL);
	FAILS(sendto(copy, "x", 1, 0, &far.any, sizeof(far)), EPIPE);
	connect_to(copy, far);
	FAILS(send(copy, "x", 1, 0), EPIPE);
	FAILS(try_adopt(dtls_socket(), adopt_begin(peer, copy)), EPIPE);
	close(copy);
	close(udp);

	OK(try_adopt(peer->dtls, adopt_finish(1)));
	FAILS(try_adopt(peer->dtls, adopt_finish(1)), EISCONN);
	expect_adopted(peer);
}

TEST(of_two_racing_adoptions_one_succeeds, ON_1_2)
{
	for (int round = 0; round < 5; round++) {
		int udp, other = dtls_socket();
		struct peer *peer = peer_of_library(&udp);
		pid_t child = start_child();

		if (!child)
			use_cpu(1);
		if (try_adopt(child ? peer->dtls : other, adopt_begin(peer, udp)))
			RETURNS(errno, EPIPE);
		if (!child)
			_exit(0);
		expect_child_success(child);
		RETURNS(!try_adopt(peer->dtls, adopt_finish(1)) +
				!try_adopt(other, adopt_finish(1)),
			1);
	}
}

TEST(an_exclusive_port_stays_so, ON_1_2 | EACH_FAMILY)
{
	int udp, rival = OK(socket(family->domain, SOCK_DGRAM, 0));
	struct peer *peer = peer_of_library(&udp);
	union address address = local_address(udp);

	OK(try_adopt(peer->dtls, adopt_begin(peer, udp)));
	RETURNS(get_int(udp, SOL_SOCKET, SO_REUSEPORT), 0);
	set_int(rival, SOL_SOCKET, SO_REUSEADDR, 1);
	set_int(rival, SOL_SOCKET, SO_REUSEPORT, 1);
	FAILS(try_bind(rival, address), EADDRINUSE);
	/* Also if it is closed halfway */
	close(peer->dtls);
	OK(try_bind(rival, address));
}

TEST(only_an_exclusive_port_is_opened_to_other_peers, ON_1_2 | EACH_FAMILY)
{
	static const int options[] = { SO_REUSEADDR, SO_REUSEPORT, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		int udp, sharer = dtls_socket(), wanted = options[i] ? -EOPNOTSUPP : 0;
		struct peer *peer = peer_of_library(&udp);

		if (options[i])
			set_int(udp, SOL_SOCKET, options[i], 1);
		OK(try_adopt(peer->dtls, adopt_begin(peer, udp)));
		OK(try_adopt(peer->dtls, adopt_finish(1)));
		RETURNS(try_move_peer(peer->dtls, local_address(peer->udp)), wanted);
		RETURNS(try_set_int(sharer, SOL_DTLS, DTLS_SHARE_PORT, peer->dtls), wanted);
		expect_adopted(peer);
	}
}

TEST(a_failure_leaves_no_use_of_the_options, ON_1_2)
{
	int udp;
	struct peer *peer = peer_of_library(&udp);
	struct dtls_adopt begin = adopt_begin(peer, udp);

	set_int(udp, SOL_SOCKET, SO_MARK, 5);
	begin.tx_seq = 0;
	FAILS(try_adopt(peer->dtls, begin), EINVAL);
	/* Its errno depends on the kernel. */
	assert_int_equal(try_bind(peer->dtls, address_of(family->loopback, 0)), -1);
	FAILS(listen(peer->dtls, 1), ECONNABORTED);
	FAILS(try_connect(peer->dtls, local_address(peer->udp)), ECONNABORTED);
	FAILS(try_set_int(peer->dtls, SOL_DTLS, DTLS_SHARE_PORT, loopback_dtls_socket()),
	      ECONNABORTED);
	FAILS(try_adopt(peer->dtls, adopt_begin(peer, udp)), ECONNABORTED);
}

TEST(its_own_mark_or_device_is_not_replaced, ON_1_2)
{
	static const int options[] = { SO_MARK, SO_BINDTOIFINDEX };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		int udp;
		struct peer *peer = peer_of_library(&udp);

		set_int(peer->dtls, SOL_SOCKET, options[i], 1);
		FAILS(try_adopt(peer->dtls, adopt_begin(peer, udp)), EINVAL);
		set_int(udp, SOL_SOCKET, options[i], 1);
		OK(try_adopt(peer->dtls, adopt_begin(peer, udp)));
	}
}

TEST(options_and_the_filter_carry_over, ON_1_2)
{
	struct sock_filter only_short[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, 100, 0, 1),
		BPF_STMT(BPF_RET, 0),
		BPF_STMT(BPF_RET, 65535),
	};
	struct sock_fprog program = { ARRAY_SIZE(only_short), only_short };
	int udp;
	struct peer *peer = peer_of_library(&udp);

	set_int(udp, SOL_SOCKET, SO_MARK, 5);
	set_int(udp, SOL_SOCKET, SO_BINDTOIFINDEX, 1);
	set_int(udp, SOL_IP, IP_TOS, 0x28);
	OK(setsockopt(udp, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)));
	OK(try_adopt(peer->dtls, adopt_begin(peer, udp)));
	OK(try_adopt(peer->dtls, adopt_finish(1)));
	RETURNS(get_int(peer->dtls, SOL_SOCKET, SO_MARK), 5);
	RETURNS(get_int(peer->dtls, SOL_SOCKET, SO_BINDTOIFINDEX), 1);
	RETURNS(get_int(peer->dtls, SOL_IP, IP_TOS), 0x28);
	peer_send_text(peer, memset(scratch(200), 'x', 199));
	expect_adopted(peer);
}

TEST(earlier_use_counts_against_the_key, ON_1_2)
{
	int udp;
	struct peer *peer = peer_of_library(&udp);
	struct dtls_adopt begin = adopt_begin(peer, udp);

	begin.tx_seq = 1 << 25;
	FAILS(try_adopt(dtls_socket(), begin), EKEYEXPIRED);
	begin.tx_seq = 10;
	OK(try_adopt(peer->dtls, begin));
	RETURNS(info_of(peer->dtls).tx_blocks, 10 * (DTLS_MAX_RECORD / 16 + 1));
}

TEST(a_fatal_alert_ends_it, ON_1_2)
{
	struct dtls_adopt finish = adopt_finish(1);
	int udp;
	struct peer *peer = peer_of_library(&udp);

	finish.alert[0] = 2;
	finish.alert[1] = 40;
	OK(try_adopt(peer->dtls, adopt_begin(peer, udp)));
	OK(try_adopt(peer->dtls, finish));
	expect_failed(peer->dtls, ECONNRESET);
	RETURNS(info_of(peer->dtls).alert_received, 40);
}

#define REFUSES(fd, valid, change, error)          \
	({                                         \
		struct dtls_adopt step = valid;    \
		step.change;                       \
		FAILS(try_adopt(fd, step), error); \
	})

TEST(bad_steps_change_nothing, ON_1_2)
{
	struct dtls_adopt data = adopt_data("buffered");
	struct dtls_adopt finish = adopt_finish(3), begin;
	int udp, failed = dtls_socket();
	struct peer *peer = peer_of_library(&udp);

	begin = adopt_begin(peer, udp);
	RETURNS(sizeof(begin), 208);
	FAILS(try_adopt(peer->dtls, data), ENOTCONN);
	FAILS(try_adopt(peer_keyed(DTLS_ROLE_CLIENT)->dtls, finish), EINVAL);
	FAILS(try_adopt(loopback_dtls_socket(), begin), EINVAL);
	FAILS(try_adopt(OK(socket(AF_INET6, SOCK_DGRAM, IPPROTO_DTLS)), begin), EAFNOSUPPORT);
	REFUSES(dtls_socket(), begin, step = 0, EINVAL);
	REFUSES(dtls_socket(), begin, rx_seq = 1, EINVAL);
	REFUSES(dtls_socket(), begin, tx_seq = 0, EINVAL);
	REFUSES(dtls_socket(), begin, tx_seq = 1ULL << 48, EINVAL);
	REFUSES(dtls_socket(), begin, tx_key.version = DTLS_PROTOCOL_1_3, EINVAL);
	REFUSES(dtls_socket(), begin, udp_fd = -1, EBADF);
	REFUSES(dtls_socket(), begin, udp_fd = loopback_udp_socket(), ENOTCONN);
	REFUSES(dtls_socket(), begin, udp_fd = OK(socket(AF_INET, SOCK_STREAM, 0)), EPROTOTYPE);
	REFUSES(peer->dtls, begin, udp_fd = peer->dtls, EPROTOTYPE);

	/* This one had a valid send key, with which it must send nothing. */
	REFUSES(failed, begin, rx_key = begin.tx_key, EINVAL);
	FAILS(try_adopt(failed, finish), ECONNABORTED);
	FAILS(try_send(failed, 0), ECONNABORTED);
	close(failed);
	send_text(udp, "still here");
	expect_text(peer->udp, "still here");

	OK(try_adopt(peer->dtls, begin));
	REFUSES(peer->dtls, data, data_len = 0, EINVAL);
	REFUSES(peer->dtls, data, data_len = DTLS_MAX_RECORD + 1, EINVAL);
	REFUSES(peer->dtls, data, data = 1, EFAULT);
	REFUSES(peer->dtls, data, udp_fd = udp, EINVAL);
	REFUSES(peer->dtls, finish, rx_seq = 0, EINVAL);
	REFUSES(peer->dtls, finish, rx_missing = 1 << 3, EINVAL);
	REFUSES(peer->dtls, finish, alert[1] = 40, EINVAL);
	REFUSES(peer->dtls, finish, reserved = 1, EINVAL);
	OK(try_adopt(peer->dtls, adopt_finish(1)));
	expect_adopted(peer);

	enter_new_namespace();
	FAILS(try_adopt(dtls_socket(), begin), EINVAL);
}
