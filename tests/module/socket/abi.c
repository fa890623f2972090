// SPDX-License-Identifier: MIT
/* Layouts, lengths and ranges: what must never change under a compiled program. */
#include <time.h>

#include "support/cids.h"

#define EXPECT_FIELD(type, field, at) RETURNS(offsetof(struct type, field), at)

TEST(structs_keep_their_layout, ONCE)
{
	RETURNS(sizeof(struct dtls_key), 80);
	EXPECT_FIELD(dtls_key, cipher, 4);
	EXPECT_FIELD(dtls_key, secret_len, 7);
	EXPECT_FIELD(dtls_key, message_seq, 8);
	EXPECT_FIELD(dtls_key, flags, 12);
	EXPECT_FIELD(dtls_key, secret, 16);

	RETURNS(sizeof(struct dtls_key_limits), 16);
	EXPECT_FIELD(dtls_key_limits, forgeries, 8);

	RETURNS(sizeof(struct dtls_path), 40);
	EXPECT_FIELD(dtls_path, peer, 16);
	EXPECT_FIELD(dtls_path, scope, 32);
	EXPECT_FIELD(dtls_path, peer_port, 36);

	RETURNS(sizeof(struct dtls_info), 120);
	EXPECT_FIELD(dtls_info, version, 4);
	EXPECT_FIELD(dtls_info, flags, 8);
	EXPECT_FIELD(dtls_info, alert_received, 12);
	EXPECT_FIELD(dtls_info, rx_cid_len, 14);
	EXPECT_FIELD(dtls_info, error, 16);
	EXPECT_FIELD(dtls_info, last_rx_ms, 20);
	EXPECT_FIELD(dtls_info, tx_epoch, 24);
	EXPECT_FIELD(dtls_info, tx_blocks, 40);
	EXPECT_FIELD(dtls_info, driver, 48);
	EXPECT_FIELD(dtls_info, spare_cids, 112);

	RETURNS(sizeof(struct dtls_cid), 260);
	EXPECT_FIELD(dtls_cid, len, 2);
	EXPECT_FIELD(dtls_cid, random_len, 3);
	EXPECT_FIELD(dtls_cid, id, 4);
}

TEST(a_socket_says_what_it_is, ONCE | EACH_FAMILY)
{
	int fd = dtls_socket();

	RETURNS(get_int(fd, SOL_DTLS, DTLS_ABI), DTLS_ABI_MAGIC | DTLS_ABI_REVISION);
	RETURNS(get_int(fd, SOL_SOCKET, SO_PROTOCOL), 254);
	RETURNS(get_int(fd, SOL_SOCKET, SO_TYPE), SOCK_DGRAM);
	RETURNS(get_int(fd, SOL_SOCKET, SO_DOMAIN), family->domain);
}

TEST(a_kernel_with_all_ciphers_lists_them, ONCE)
{
	struct dtls_ciphers ciphers;
	socklen_t len = sizeof(ciphers);

	OK(getsockopt(dtls_socket(), SOL_DTLS, DTLS_CIPHERS, &ciphers, &len));
	RETURNS(ciphers.dtls_1_2, 0xfe);
	RETURNS(ciphers.dtls_1_3, 0x1e);
}

TEST(a_get_fills_what_fits, ONCE)
{
	const int options[][2] = {
		{ DTLS_INFO, sizeof(struct dtls_info) },
		{ DTLS_STATS, __DTLS_STAT_COUNT * sizeof(u64) },
		{ DTLS_KEY_LIMITS, sizeof(struct dtls_key_limits) },
		{ DTLS_CIPHERS, sizeof(struct dtls_ciphers) },
		{ DTLS_RX_CID, sizeof(struct dtls_cid) },
		{ DTLS_TX_CID, sizeof(struct dtls_cid) },
	};
	int fd = peer_established()->dtls;

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		u8 whole[512], part[512];
		socklen_t len = sizeof(whole);

		OK(getsockopt(fd, SOL_DTLS, options[i][0], whole, &len));
		RETURNS(len, options[i][1]);
		memcpy(part, pattern, sizeof(part));
		len = 8;
		OK(getsockopt(fd, SOL_DTLS, options[i][0], part, &len));
		RETURNS(len, 8);
		assert_memory_equal(part, whole, 8);
		assert_memory_equal(part + 8, pattern + 8, sizeof(part) - 8);

		FAILS(getsockopt(fd, SOL_DTLS, options[i][0], NULL, &len), EFAULT);
		FAILS(getsockopt(fd, SOL_DTLS, options[i][0], part, NULL), EFAULT);
		FAILS(getsockopt(fd, SOL_DTLS, options[i][0], part, &(socklen_t){ -1 }), EINVAL);
	}
}

static void expect_versioned(int fd, int option, const void *value, size_t len)
{
	u8 longer[400] = { [399] = 1 };

	memcpy(longer, value, len);
	FAILS(setsockopt(fd, SOL_DTLS, option, longer, len - 1), EINVAL);
	FAILS(setsockopt(fd, SOL_DTLS, option, longer, 400), EINVAL);
	FAILS(setsockopt(fd, SOL_DTLS, option, NULL, len), EFAULT);
	OK(setsockopt(fd, SOL_DTLS, option, longer, 399));
}

TEST(a_set_takes_a_longer_struct_if_the_excess_is_zero, ONCE)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);
	struct dtls_key_limits limits = { 100000, 5000 };
	struct dtls_cid cid = fixed_cid(pattern_cid(0, 4), 0);

	peer->tx.cid = pattern_cid(0, 4);
	peer->rx_cid = peer->tx.cid;
	expect_versioned(peer->dtls, DTLS_RX_CID, &cid, sizeof(cid));
	expect_versioned(peer->dtls, DTLS_TX_CID, &cid, sizeof(cid));
	expect_versioned(peer->dtls, DTLS_TX_KEY, &peer->dtls_tx, sizeof(peer->dtls_tx));
	expect_versioned(peer->dtls, DTLS_RX_KEY, &peer->dtls_rx, sizeof(peer->dtls_rx));
	expect_versioned(peer->dtls, DTLS_KEY_LIMITS, &limits, sizeof(limits));
	set_int(peer->dtls, SOL_DTLS, DTLS_ESTABLISH, 1);
	expect_quiet_and_working(peer);
	RETURNS(limits_of(peer->dtls).blocks, limits.blocks);
}

TEST(options_have_their_defaults_and_ranges, ONCE)
{
	const struct {
		int name, initial, least, most;
	} options[] = {
		{ DTLS_SEGMENT, 0, 0, 16384 },
		{ DTLS_GRO, 0, 0, 1 },
		{ DTLS_PADDING, 0, 0, 16384 },
		{ DTLS_PACK, 0, 0, 1 },
		{ DTLS_FLOW_HASH, 0, 0, 1 },
		{ DTLS_RETRANSMIT_MS, 1000, 10, 60000 },
		{ DTLS_FOLLOW, DTLS_FOLLOW_ALWAYS, 0, DTLS_FOLLOW_NEVER },
		{ DTLS_NOTIFY_MOVES, 0, 0, 1 },
	};
	int fd = OK(socket(AF_INET, SOCK_DGRAM, IPPROTO_DTLS));

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		int name = options[i].name;

		RETURNS(get_int(fd, SOL_DTLS, name), options[i].initial);
		set_int(fd, SOL_DTLS, name, options[i].least);
		set_int(fd, SOL_DTLS, name, options[i].most);
		FAILS(try_set_int(fd, SOL_DTLS, name, options[i].least - 1), EINVAL);
		FAILS(try_set_int(fd, SOL_DTLS, name, options[i].most + 1), EINVAL);
		FAILS(setsockopt(fd, SOL_DTLS, name, "\0\0", 3), EINVAL);
		RETURNS(get_int(fd, SOL_DTLS, name), options[i].most);
	}
}

TEST(other_options_are_unknown, ONCE | EACH_FAMILY)
{
	const int unsettable[][2] = {
		{ SOL_DTLS, 0 },
		{ SOL_DTLS, DTLS_ABI },
		{ SOL_DTLS, DTLS_INFO },
		{ SOL_DTLS, DTLS_STATS },
		{ SOL_DTLS, DTLS_MAX_PAYLOAD },
		{ SOL_DTLS, DTLS_TICKET },
		{ SOL_DTLS, DTLS_MOVED },
		{ SOL_UDP, UDP_CORK },
		{ SOL_IP, IP_OPTIONS },
		{ SOL_IP, IP_TRANSPARENT },
		{ SOL_IP, IP_ADD_MEMBERSHIP },
		{ SOL_IPV6, IPV6_ADDRFORM },
		{ SOL_IPV6, IPV6_RTHDR },
		{ SOL_IPV6, IPV6_MTU },
	};
	int fd = peer_established()->dtls, value;

	for (size_t i = 0; i < ARRAY_SIZE(unsettable); i++)
		FAILS(try_set_int(fd, unsettable[i][0], unsettable[i][1], 1), ENOPROTOOPT);
	FAILS(getsockopt(fd, SOL_DTLS, DTLS_REKEY, &value, &(socklen_t){ sizeof(value) }),
	      ENOPROTOOPT);
}
