// SPDX-License-Identifier: MIT
/* Socket filters see plaintext, and can drop or trim it. */
#include <net/if.h>

#include <linux/filter.h>
#include <linux/if_arp.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>

#include "support/bpf.h"
#include "support/drops.h"
#include "support/peer.h"

#define ALL 0xffffffff
#define LOAD(size, offset) BPF_STMT(BPF_LD | (size) | BPF_ABS, offset)
#define RETURN(value) BPF_STMT(BPF_RET | BPF_K, value)
#define IF(wanted) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, wanted, 0, 1)

#define ATTACH(fd, ...)                                       \
	({                                                    \
		struct sock_filter code_[] = { __VA_ARGS__ }; \
		try_attach(fd, code_, ARRAY_SIZE(code_));     \
	})

static int try_attach(int fd, struct sock_filter *code, size_t len)
{
	struct sock_fprog program = { len, code };

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
}

static int try_detach(int fd)
{
	return try_set_int(fd, SOL_SOCKET, SO_DETACH_FILTER, 0);
}

/* Drops what starts with d, and keeps four bytes of what starts with t. */
static void attach_classic(int fd)
{
	OK(ATTACH(fd, LOAD(BPF_B, 0), IF('d'), RETURN(0), IF('t'), RETURN(4), RETURN(ALL)));
}

static void attach_extended(int fd, const struct program *program)
{
	int loaded = load_program(program, BPF_PROG_TYPE_SOCKET_FILTER);

	set_int(fd, SOL_SOCKET, SO_ATTACH_BPF, loaded);
	close(loaded);
}

/* As attach_classic(), and counts its runs in the map that it returns. */
static int attach_counting(int fd)
{
	union bpf_attr create = {
		.map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = 8, .max_entries = 1
	};
	int map = call_bpf(BPF_MAP_CREATE, &create);
	struct program *program = new_program();

	emit(program, BPF_LD | BPF_DW | BPF_IMM, BPF_REG_2, BPF_PSEUDO_MAP_VALUE, 0, map);
	emit(program, 0, 0, 0, 0, 0);
	set(program, BPF_REG_3, 1);
	emit(program, BPF_STX | BPF_DW | BPF_ATOMIC, BPF_REG_2, BPF_REG_3, 0, BPF_ADD);
	load_first_byte(program, BPF_FUNC_skb_load_bytes, 0);
	emit(program, BPF_LDX | BPF_MEM | BPF_B, BPF_REG_0, BPF_REG_10, -1, 0);
	finish_unless(program, BPF_JNE, 'd', 0);
	finish_unless(program, BPF_JNE, 't', 4);
	finish(program, ALL);
	attach_extended(fd, program);
	return map;
}

static u64 runs_of(int map)
{
	u32 index = 0;
	u64 runs;
	union bpf_attr lookup = { .map_fd = map,
				  .key = (uintptr_t)&index,
				  .value = (uintptr_t)&runs };

	call_bpf(BPF_MAP_LOOKUP_ELEM, &lookup);
	return runs;
}

static void send_one_of_each(struct peer *peer)
{
	peer_send_text(peer, "dropped");
	peer_send_text(peer, "trimmed");
	peer_send_text(peer, "whole");
}

static void expect_filtering(struct peer *peer)
{
	send_one_of_each(peer);
	expect_text(peer->dtls, "trim");
	expect_text(peer->dtls, "whole");
}

static void expect_no_filtering(struct peer *peer)
{
	peer_send_text(peer, "delivered");
	expect_text(peer->dtls, "delivered");
}

TEST(drops_and_trims, EACH_SUITE)
{
	struct peer *peer = peer_established();

	start_counting_drops();
	attach_classic(peer->dtls);
	expect_filtering(peer);
	expect_drops(peer->dtls, DTLS_STAT_RX_FILTERED, 1);
	RETURNS(counter(peer->dtls, DTLS_STAT_RX_RECORDS), 3);
	RETURNS(socket_memory(peer->dtls, SK_MEMINFO_DROPS), 0);

	peer_send_text(peer, "trimmed");
	RETURNS(try_receive(peer->dtls, MSG_TRUNC), 4);
	OK(try_detach(peer->dtls));
	expect_no_filtering(peer);
}

TEST(sees_all_of_the_largest_record_and_no_more, EACH_VERSION)
{
	struct peer *peer = peer_established();
	const size_t last = DTLS_MAX_RECORD - 1;

	OK(ATTACH(peer->dtls, LOAD(BPF_B, last), IF(pattern[last]), RETURN(ALL), RETURN(1)));
	/* Behind this one's end are its type and its tag. */
	peer_send(peer, record_of(DATA, 0, pattern, last));
	peer_send(peer, record_of(DATA, 0, pattern, last + 1));
	expect_pattern(peer->dtls, 0, last + 1);
}

TEST(runs_once_for_each_record_whoever_decrypts_it, EACH_VERSION)
{
	struct peer *peer = peer_established();
	int map = attach_counting(peer->dtls);

	expect_filtering(peer);
	RETURNS(runs_of(map), 3);

	send_one_of_each(peer);
	wait_for_event(peer->dtls, POLLIN);
	RETURNS(queued_bytes(peer->dtls, SIOCINQ), 4);
	expect_bytes(peer->dtls, MSG_PEEK, "trim", 4);
	expect_bytes(peer->dtls, MSG_PEEK, "trim", 4);
	expect_text(peer->dtls, "trim");
	expect_bytes(peer->dtls, MSG_PEEK, "whole", 5);
	expect_text(peer->dtls, "whole");
	RETURNS(runs_of(map), 6);

	/* Nobody reads, so the worker processes these. */
	send_one_of_each(peer);
	WAIT_UNTIL(runs_of(map) == 9);
	expect_text(peer->dtls, "trim");
	expect_text(peer->dtls, "whole");
	RETURNS(runs_of(map), 9);
}

TEST(a_dropped_record_is_not_readable, ONCE)
{
	struct peer *peer = peer_established();

	attach_classic(peer->dtls);
	peer_send_text(peer, "dropped");
	RETURNS(events_of(peer->dtls), POLLOUT);
	expect_counter(peer->dtls, DTLS_STAT_RX_FILTERED, 1);
	FAILS(try_receive(peer->dtls, MSG_DONTWAIT), EAGAIN);
}

TEST(joined_records_are_filtered_one_by_one, ONCE)
{
	static const char *const texts[] = { "trimmed", "drop", "four", "tail end", "too long!" };
	struct peer *peer = peer_established();
	int map = attach_counting(peer->dtls);
	struct message *message;

	set_int(peer->dtls, SOL_DTLS, DTLS_GRO, 1);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		peer_queue(peer, text_record(texts[i]));
	peer_queue(peer, text_record("longer than the others"));
	peer_flush(peer);

	message = receive_message(peer->dtls, 100, 0);
	RETURNS(message->len, 16);
	assert_memory_equal(message->data, "trimfourtailtoo ", 16);
	RETURNS(control_value(message, SOL_DTLS, DTLS_GRO), 4);
	expect_text(peer->dtls, "longer than the others");
	RETURNS(runs_of(map), 6);
}

TEST(sees_only_authentic_application_data, ONCE)
{
	struct peer *peer = peer_established();
	int map = attach_counting(peer->dtls);
	struct buffer *datagram;

	peer_queue(peer, text_record("dropped, then replayed"));
	datagram = peer_hold(peer);
	peer_send_datagram(peer, datagram);
	peer_send_datagram(peer, datagram);
	peer_send_forgery(peer);
	peer_send_text(peer, "");
	peer_update_key(peer, false);
	peer_send_alert(peer, WARNING, CLOSE_NOTIFY);
	RETURNS(try_receive(peer->dtls, 0), 0);
	RETURNS(runs_of(map), 1);
}

TEST(leaves_the_handshake_alone_but_not_early_data, ONCE)
{
	struct peer *peer = peer_keyed(DTLS_ROLE_CLIENT);

	OK(ATTACH(peer->dtls, RETURN(2)));
	peer_send_text(peer, "early");
	peer_queue_hello(peer);
	peer_send_datagram(peer, &peer->out);
	expect_bytes(peer->dtls, MSG_DTLS_HANDSHAKE, peer->out.bytes, peer->out.len);
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	expect_text(peer->dtls, "ea");
}

static void expect_ancillary(struct peer *peer, int which, u32 wanted)
{
	OK(ATTACH(peer->dtls, LOAD(BPF_W, SKF_AD_OFF + which), IF(wanted), RETURN(ALL), RETURN(1)));
	expect_no_filtering(peer);
}

TEST(ancillary_loads, ONCE | EACH_FAMILY)
{
	struct peer *peer = peer_established();

	set_int(peer->udp, SOL_SOCKET, SO_MARK, 77);
	expect_ancillary(peer, SKF_AD_MARK, 77);
	expect_ancillary(peer, SKF_AD_PROTOCOL, family->ip->level ? ETH_P_IPV6 : ETH_P_IP);
	expect_ancillary(peer, SKF_AD_IFINDEX, if_nametoindex("lo"));
	expect_ancillary(peer, SKF_AD_HATYPE, ARPHRD_LOOPBACK);
	expect_ancillary(peer, SKF_AD_PKTTYPE, PACKET_HOST);
	expect_ancillary(peer, SKF_AD_QUEUE, 0);
	expect_ancillary(peer, SKF_AD_RXHASH, 0);
	expect_ancillary(peer, SKF_AD_VLAN_TAG_PRESENT, 0);
	expect_ancillary(peer, SKF_AD_PAY_OFFSET, 0);
	expect_ancillary(peer, SKF_AD_NLATTR, 0);
	expect_ancillary(peer, SKF_AD_NLATTR_NEST, 0);
}

TEST(a_record_has_no_headers, ONCE)
{
	static const int offsets[] = { SKF_NET_OFF,    SKF_NET_OFF + 12, SKF_LL_OFF,
				       SKF_LL_OFF + 1, SKF_NET_OFF - 1,	 SKF_AD_OFF - 1 };
	struct peer *peer = peer_established();

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		OK(ATTACH(peer->dtls, LOAD(BPF_B, offsets[i]), RETURN(ALL)));
		peer_send(peer, record_of(DATA, 0, pattern, 100));
		expect_counter(peer->dtls, DTLS_STAT_RX_FILTERED, i + 1);
	}
	OK(ATTACH(peer->dtls, BPF_STMT(BPF_LDX | BPF_IMM, -1),
		  BPF_STMT(BPF_LD | BPF_B | BPF_IND, 0), RETURN(ALL)));
	peer_send(peer, record_of(DATA, 0, pattern, 100));
	expect_counter(peer->dtls, DTLS_STAT_RX_FILTERED, ARRAY_SIZE(offsets) + 1);
}

static void require_field(struct program *program, size_t offset, int value)
{
	emit(program, BPF_LDX | BPF_MEM | BPF_W, BPF_REG_0, BPF_REG_6, offset, 0);
	finish_unless(program, BPF_JEQ, value, 1);
}

TEST(helpers_and_fields, ONCE)
{
	const size_t scratch_word = offsetof(struct __sk_buff, cb[0]);
	struct program *program = new_program();
	struct peer *peer = peer_established();

	call(program, BPF_FUNC_get_socket_uid);
	finish_unless(program, BPF_JEQ, NOBODY, 1);
	load_first_byte(program, BPF_FUNC_skb_load_bytes_relative, BPF_HDR_START_NET);
	finish_unless(program, BPF_JEQ, -EFAULT, 1);
	load_first_byte(program, BPF_FUNC_skb_load_bytes_relative, BPF_HDR_START_MAC);
	finish_unless(program, BPF_JEQ, -EFAULT, 1);
	require_field(program, offsetof(struct __sk_buff, len), strlen("delivered"));
	require_field(program, offsetof(struct __sk_buff, ingress_ifindex), if_nametoindex("lo"));
	require_field(program, scratch_word, 0);
	set(program, BPF_REG_0, 1);
	emit(program, BPF_STX | BPF_MEM | BPF_W, BPF_REG_6, BPF_REG_0, scratch_word, 0);
	finish(program, ALL);

	OK(fchown(peer->dtls, NOBODY, NOBODY));
	attach_extended(peer->dtls, program);
	expect_no_filtering(peer);
	expect_no_filtering(peer);
}

TEST(accepted_sockets_inherit_it, ONCE)
{
	int listener = loopback_listener(1);
	struct peer *first, *second;

	attach_classic(listener);
	first = peer_established_through(listener);
	attach_counting(listener);
	second = peer_established_through(listener);
	RETURNS(socket_memory(second->dtls, SK_MEMINFO_OPTMEM),
		socket_memory(listener, SK_MEMINFO_OPTMEM));
	close(listener);

	expect_filtering(first);
	OK(try_detach(first->dtls));
	RETURNS(socket_memory(first->dtls, SK_MEMINFO_OPTMEM), 0);
	expect_no_filtering(first);
	expect_filtering(second);
}

TEST(accepted_sockets_inherit_its_lock, ONCE)
{
	int listener = loopback_listener(1);
	struct peer *peer;

	attach_classic(listener);
	set_int(listener, SOL_SOCKET, SO_LOCK_FILTER, 1);
	peer = peer_established_through(listener);
	FAILS(try_detach(peer->dtls), EPERM);
	FAILS(ATTACH(peer->dtls, RETURN(ALL)), EPERM);
	expect_filtering(peer);
}

TEST(a_cleartext_socket_filters_its_datagrams, ONCE | EACH_FAMILY)
{
	int listener = loopback_listener(1), clear = dtls_socket(), udp = loopback_udp_socket();
	struct message *message;

	start_counting_drops();
	set_int(clear, SOL_DTLS, DTLS_SHARE_PORT, listener);
	connect_to(udp, local_address(listener));
	attach_classic(clear);
	send_text(udp, "dropped");
	send_text(udp, "trimmed");
	message = receive_message(clear, 100, 0);
	RETURNS(message->len, 4);
	expect_address(message->from, local_address(udp));

	send_batch(udp, "dddddtttttwwwww", 15, 5);
	expect_text(clear, "tttt");
	expect_text(clear, "wwwww");
	expect_drops(clear, DTLS_STAT_RX_FILTERED, 2);

	/* These do have an IP header, whose version is the verdict here. */
	OK(ATTACH(clear, LOAD(BPF_B, SKF_NET_OFF), BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 4),
		  BPF_STMT(BPF_RET | BPF_A, 0)));
	send_text(udp, "versions");
	expect_text(clear, family->ip->level ? "versio" : "vers");
}
