// SPDX-License-Identifier: MIT
#include "cids.h"

#define RANDOM_LEN 4

struct cid pattern_cid(size_t offset, size_t len)
{
	struct cid cid = { .len = len };

	memcpy(cid.bytes, pattern + offset, len);
	return cid;
}

bool same_cid(struct cid one, struct cid other)
{
	return !memcmp(&one, &other, sizeof(one));
}

struct dtls_cid fixed_cid(struct cid cid, u16 flags)
{
	struct dtls_cid value = { .flags = flags, .len = cid.len };

	memcpy(value.id, cid.bytes, cid.len);
	return value;
}

struct dtls_cid random_cid(size_t len, size_t random_len)
{
	struct dtls_cid value = { .len = len, .random_len = random_len };

	memcpy(value.id, pattern, len - random_len);
	return value;
}

int try_cid(int fd, int option, struct dtls_cid value)
{
	return setsockopt(fd, SOL_DTLS, option, &value, sizeof(value));
}

struct dtls_cid cid_option(int fd, int option)
{
	struct dtls_cid value;

	get_option(fd, SOL_DTLS, option, &value, sizeof(value));
	for (size_t i = value.len; i < sizeof(value.id); i++)
		assert_int_equal(value.id[i], 0);
	return value;
}

struct cid cid_of(int fd, int option)
{
	struct dtls_cid value = cid_option(fd, option);
	struct cid cid = { .len = value.len };

	memcpy(cid.bytes, value.id, value.len);
	return cid;
}

void peer_negotiate_cids(struct peer *peer, struct dtls_cid kernels, size_t peers_len, u16 flags)
{
	OK(try_cid(peer->dtls, DTLS_RX_CID, kernels));
	peer->tx.cid = cid_of(peer->dtls, DTLS_RX_CID);
	RETURNS(peer->tx.cid.len, kernels.len);
	peer->rx_cid = pattern_cid(1000 + lrand48() % 100000, peers_len);
	OK(try_cid(peer->dtls, DTLS_TX_CID, fixed_cid(peer->rx_cid, flags)));
}

struct peer *peer_with_lengths(size_t kernels, size_t peers, u16 flags)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);

	peer_negotiate_cids(peer, random_cid(kernels, kernels < RANDOM_LEN ? kernels : RANDOM_LEN),
			    peers, flags);
	peer_establish(peer);
	return peer;
}

struct peer *peer_with_cids(u16 flags)
{
	return peer_with_lengths(KERNEL_CID_LEN, PEER_CID_LEN, flags);
}

void peer_establish_with_cids(struct peer *peer, u16 flags)
{
	peer_negotiate_cids(peer, random_cid(KERNEL_CID_LEN, RANDOM_LEN), PEER_CID_LEN, flags);
	peer_establish(peer);
}

struct peer *peer_with_cids_through(int listener, u16 flags)
{
	struct peer *peer = peer_accepted(listener);

	peer_establish_with_cids(peer, flags);
	return peer;
}

struct pair pair_with_lengths(int listener, size_t clients, size_t servers, u16 flags)
{
	struct peer *hello = peer_on(-1, DTLS_ROLE_CLIENT);
	struct dtls_key up = hello->dtls_tx, down = hello->dtls_rx;
	struct pair pair = { .client = dtls_socket() };

	connect_to(pair.client, local_address(listener));
	peer_queue_hello(hello);
	OK(send_handshake(pair.client, DTLS_HANDSHAKE_DATAGRAM, hello->out.bytes, hello->out.len));
	pair.server = OK(accept4(listener, NULL, NULL, SOCK_CLOEXEC));

	OK(try_cid(pair.server, DTLS_RX_CID, random_cid(servers, RANDOM_LEN)));
	OK(try_cid(pair.client, DTLS_RX_CID, random_cid(clients, RANDOM_LEN)));
	OK(try_cid(pair.server, DTLS_TX_CID, fixed_cid(cid_of(pair.client, DTLS_RX_CID), flags)));
	OK(try_cid(pair.client, DTLS_TX_CID, fixed_cid(cid_of(pair.server, DTLS_RX_CID), flags)));
	establish(pair.client, up, down);
	up.role = DTLS_ROLE_SERVER;
	down.role = DTLS_ROLE_SERVER;
	establish(pair.server, down, up);
	return pair;
}

struct pair pair_with_cids(int listener, u16 flags)
{
	return pair_with_lengths(listener, PEER_CID_LEN, KERNEL_CID_LEN, flags);
}

struct fragment peer_next_cids(struct peer *peer, struct cid_list list)
{
	struct buffer *body = scratch(sizeof(*body));
	size_t len = 0;

	for (size_t i = 0; i < list.count; i++)
		len += 1 + list.each[i].len;
	append_number(body, len, 2);
	for (size_t i = 0; i < list.count; i++) {
		append_number(body, list.each[i].len, 1);
		append_bytes(body, list.each[i].bytes, list.each[i].len);
	}
	append_number(body, list.usage, 1);
	return peer_next_body(peer, NEW_CIDS, body->bytes, body->len);
}

void peer_give_cids(struct peer *peer, struct cid_list list)
{
	if (list.usage == CID_IMMEDIATE)
		peer->rx_cid = list.each[0];
	peer_expect_ack(peer, peer_send_fragment(peer, peer_next_cids(peer, list)));
}

struct fragment peer_take_message(struct peer *peer, struct record record, u8 type)
{
	struct fragment message = parse_fragment(record);

	RETURNS(message.type, type);
	RETURNS(message.message_seq, peer->dtls_tx.message_seq);
	assert_true(message.offset == 0 && message.len == message.message_len);
	peer->dtls_tx.message_seq++;
	return message;
}

struct cid_list peer_take_cids(struct peer *peer, struct record record)
{
	struct fragment message = peer_take_message(peer, record, NEW_CIDS);
	const u8 *at = message.body + 2, *end = message.body + message.len - 1;
	struct cid_list list = { .usage = *end };

	RETURNS(message.len, 2 + read_number(message.body, 2) + 1);
	for (; at < end; at += 1 + *at) {
		assert_true(list.count < ARRAY_SIZE(list.each) && at + 1 + *at <= end);
		list.each[list.count].len = *at;
		memcpy(list.each[list.count++].bytes, at + 1, *at);
	}
	return list;
}

struct cid_list peer_accept_cids(struct peer *peer)
{
	struct record record = peer_receive(peer);
	struct cid_list list = peer_take_cids(peer, record);

	peer_send_ack(peer, record);
	expect_nothing_received(peer);
	return list;
}
