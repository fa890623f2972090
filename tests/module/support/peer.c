// SPDX-License-Identifier: MIT
#include "peer.h"

#define MARKER "nothing came before this"

static void add_receive_epoch(struct peer *peer, struct epoch keys)
{
	struct receive_epoch **slot = &peer->rx[keys.number % 4];

	if (*slot)
		memset(*slot, 0, sizeof(**slot));
	else
		*slot = scratch(sizeof(**slot));
	(*slot)->keys = keys;
	peer->rx_epoch = keys.number;
}

struct peer *peer_on(int udp, enum dtls_role role)
{
	struct peer *peer = scratch(sizeof(*peer));

	peer->udp = udp;
	peer->dtls = -1;
	peer->dtls_tx = fresh_key(role);
	peer->dtls_rx = fresh_key(role);
	peer->tx = first_epoch(&peer->dtls_rx);
	add_receive_epoch(peer, first_epoch(&peer->dtls_tx));
	return peer;
}

void peer_connect(struct peer *peer, int dtls)
{
	peer->dtls = dtls;
	connect_to(dtls, local_address(peer->udp));
	connect_to(peer->udp, local_address(dtls));
}

void peer_install_keys(struct peer *peer)
{
	OK(try_key(peer->dtls, DTLS_RX_KEY, peer->dtls_rx));
	OK(try_key(peer->dtls, DTLS_TX_KEY, peer->dtls_tx));
}

void peer_establish(struct peer *peer)
{
	establish(peer->dtls, peer->dtls_tx, peer->dtls_rx);
}

struct peer *peer_connected(enum dtls_role role)
{
	struct peer *peer = peer_on(loopback_udp_socket(), role);

	peer_connect(peer, dtls_socket());
	return peer;
}

struct peer *peer_keyed(enum dtls_role role)
{
	struct peer *peer = peer_connected(role);

	peer_install_keys(peer);
	return peer;
}

struct peer *peer_established(void)
{
	struct peer *peer = peer_connected(DTLS_ROLE_CLIENT);

	peer_establish(peer);
	return peer;
}

struct peer *peer_across(struct path path)
{
	struct peer *peer = peer_on(far_udp_socket(path), DTLS_ROLE_CLIENT);

	peer_connect(peer, dtls_socket());
	peer_establish(peer);
	return peer;
}

struct peer *peer_calling_from(int udp, union address listener)
{
	struct peer *peer = peer_on(udp, DTLS_ROLE_SERVER);

	connect_to(peer->udp, listener);
	peer_send_hello(peer);
	return peer;
}

struct peer *peer_calling(union address listener)
{
	return peer_calling_from(loopback_udp_socket(), listener);
}

struct peer *peer_calling_across(struct path path, int listener)
{
	int udp = far_udp_socket(path);

	return peer_calling_from(udp, address_of(family->near, port_of(local_address(listener))));
}

struct record fragment_record(struct fragment fragment)
{
	static struct buffer content;

	content.len = 0;
	append_fragment(&content, fragment);
	return record_of(HANDSHAKE, 0, content.bytes, content.len);
}

void peer_queue_hello(struct peer *peer)
{
	u8 body[HELLO_LEN - CLASSIC_HEADER_LEN - FRAGMENT_HEADER_LEN] = { 0xfe, 0xfd };
	struct fragment hello = { CLIENT_HELLO, 0, sizeof(body), 0, sizeof(body), body };

	memcpy(body + 2, peer->dtls_rx.secret, 32);
	append_plain(&peer->out, fragment_record(hello));
}

void peer_send_hello(struct peer *peer)
{
	peer_queue_hello(peer);
	peer_flush(peer);
}

void peer_accept(struct peer *peer, int listener)
{
	union address from = { .v6 = {} };

	peer->dtls = OK(accept4(listener, &from.any, &(socklen_t){ sizeof(from) }, SOCK_CLOEXEC));
	expect_address(from, local_address(peer->udp));
	peer_queue_hello(peer);
	expect_bytes(peer->dtls, MSG_DTLS_HANDSHAKE, peer->out.bytes, peer->out.len);
	peer->out.len = 0;
}

struct peer *peer_accepted(int listener)
{
	u16 port = port_of(local_address(listener));
	struct peer *peer = peer_calling(address_of(family->loopback, port));

	peer_accept(peer, listener);
	return peer;
}

struct peer *peer_established_through(int listener)
{
	struct peer *peer = peer_accepted(listener);

	peer_establish(peer);
	return peer;
}

int peer_other_socket(struct peer *peer, union address address)
{
	int udp = udp_socket_at(address);

	connect_to(udp, peer_address(peer->udp));
	return udp;
}

int peer_rebind(struct peer *peer)
{
	int old = peer->udp;

	peer->udp = peer_other_socket(peer, address_of(family->loopback, 0));
	return old;
}

struct record peer_queue(struct peer *peer, struct record record)
{
	record.epoch = peer->tx.number;
	record.seq = peer->tx.next_seq++;
	append_encrypted(&peer->out, &peer->tx, record);
	return record;
}

void peer_send_datagram(struct peer *peer, const struct buffer *datagram)
{
	RETURNS(send(peer->udp, datagram->bytes, datagram->len, 0), datagram->len);
}

void peer_flush(struct peer *peer)
{
	peer_send_datagram(peer, &peer->out);
	peer->out.len = 0;
}

struct buffer *peer_hold(struct peer *peer)
{
	struct buffer *datagram = scratch(sizeof(*datagram));

	append_bytes(datagram, peer->out.bytes, peer->out.len);
	peer->out.len = 0;
	return datagram;
}

struct record peer_send(struct peer *peer, struct record record)
{
	record = peer_queue(peer, record);
	peer_flush(peer);
	return record;
}

void peer_send_text(struct peer *peer, const char *text)
{
	peer_send(peer, text_record(text));
}

/* Only the tag is wrong, so a receiver that skipped the check would deliver the text. */
void peer_send_forgery(struct peer *peer)
{
	peer_queue(peer, text_record("this record has a bad tag"));
	peer->out.bytes[peer->out.len - 1] ^= 1;
	peer_flush(peer);
}

void peer_send_alert(struct peer *peer, u8 level, u8 description)
{
	u8 alert[] = { level, description };

	peer_send(peer, record_of(ALERT, 0, alert, sizeof(alert)));
}

void peer_send_ack(struct peer *peer, struct record record)
{
	static struct buffer ack;

	ack.len = 0;
	append_number(&ack, 16, 2);
	append_number(&ack, record.epoch, 8);
	append_number(&ack, record.seq, 8);
	peer_send(peer, record_of(ACK, 0, ack.bytes, ack.len));
}

struct record peer_send_fragment(struct peer *peer, struct fragment fragment)
{
	return peer_send(peer, fragment_record(fragment));
}

struct fragment peer_next_body(struct peer *peer, u8 type, const void *body, size_t len)
{
	return (struct fragment){ type, peer->dtls_rx.message_seq++, len, 0, len, body };
}

struct fragment peer_next_message(struct peer *peer, u8 type, size_t len)
{
	return peer_next_body(peer, type, pattern + peer->dtls_rx.message_seq, len);
}

struct fragment peer_next_key_update(struct peer *peer, bool update_requested)
{
	return peer_next_body(peer, KEY_UPDATE, update_requested ? "\1" : "\0", 1);
}

void peer_update_key(struct peer *peer, bool update_requested)
{
	peer_expect_ack(peer,
			peer_send_fragment(peer, peer_next_key_update(peer, update_requested)));
	peer->tx = next_epoch(&peer->tx);
}

void peer_read_datagram(struct peer *peer)
{
	assert_int_equal(peer->in_at, peer->in.len);
	peer->in.len = OK(recv(peer->udp, peer->in.bytes, sizeof(peer->in.bytes), 0));
	peer->in_at = 0;
}

static struct record decrypt_unseen(struct receive_epoch *epoch, struct cid cid, u8 *bytes,
				    size_t left)
{
	struct record record;
	bool number_repeats;

	assert_non_null(epoch);
	epoch->keys.cid = cid;
	record = decrypt_record(&epoch->keys, bytes, left);
	assert_true(record.seq < PEER_MAX_SEQ);
	number_repeats = epoch->seen[record.seq / 8] & 1 << record.seq % 8;
	assert_false(number_repeats);
	epoch->seen[record.seq / 8] |= 1 << record.seq % 8;
	if (record.seq >= epoch->keys.next_seq)
		epoch->keys.next_seq = record.seq + 1;
	return record;
}

struct record peer_receive(struct peer *peer)
{
	struct record record;
	size_t left;
	u8 *bytes;

	if (peer->in_at == peer->in.len)
		peer_read_datagram(peer);
	bytes = peer->in.bytes + peer->in_at;
	left = peer->in.len - peer->in_at;
	if (bytes[0] <= ACK && !read_number(bytes + 3, 2))
		record = parse_plain(bytes, left);
	else
		record = decrypt_unseen(peer->rx[is_1_3() ? bytes[0] % 4 : 1], peer->rx_cid, bytes,
					left);
	assert_true(record.epoch || record.type != DATA);
	peer->in_at += record.wire_len;
	return record;
}

struct record peer_expect(struct peer *peer, u8 type, const void *content, size_t len)
{
	struct record record = peer_receive(peer);

	RETURNS(record.type, type);
	RETURNS(record.len, len);
	assert_false(memcmp(record.content, content, len));
	return record;
}

struct record peer_expect_text(struct peer *peer, const char *text)
{
	return peer_expect(peer, DATA, text, strlen(text));
}

struct record peer_expect_pattern(struct peer *peer, size_t offset, size_t len)
{
	return peer_expect(peer, DATA, pattern + offset, len);
}

void peer_expect_segments(struct peer *peer, size_t offset, size_t len, size_t segment)
{
	for (size_t at = 0; at < len; at += segment)
		peer_expect_pattern(peer, offset + at, len - at < segment ? len - at : segment);
}

void peer_expect_alert(struct peer *peer, u8 level, u8 description)
{
	struct record record = peer_receive(peer);
	const u8 *alert = record.content;

	RETURNS(record.type, ALERT);
	assert_true(record.epoch && record.len == 2);
	RETURNS(alert[0], level);
	RETURNS(alert[1], description);
}

bool acknowledges(struct record ack, struct record record)
{
	const u8 *bytes = ack.content;
	bool found = false;

	RETURNS(ack.type, ACK);
	assert_true(ack.len % 16 == 2 && read_number(bytes, 2) == ack.len - 2);
	for (const u8 *entry = bytes + 2; entry < bytes + ack.len; entry += 16) {
		assert_true(entry == bytes + 2 || memcmp(entry - 16, entry, 16) < 0);
		found |= read_number(entry, 8) == record.epoch &&
			 read_number(entry + 8, 8) == record.seq;
	}
	return found;
}

struct record peer_expect_ack(struct peer *peer, struct record record)
{
	struct record ack = peer_receive(peer);

	assert_true(acknowledges(ack, record));
	return ack;
}

void peer_check_key_update(struct peer *peer, struct record record, bool update_requested)
{
	struct fragment update = parse_fragment(record);

	RETURNS(update.type, KEY_UPDATE);
	RETURNS(update.message_seq, peer->dtls_tx.message_seq);
	assert_true(update.message_len == 1 && update.offset == 0 && update.len == 1);
	RETURNS(update.body[0], update_requested);
	RETURNS(record.epoch, peer->rx_epoch);
}

struct record peer_expect_key_update(struct peer *peer, bool update_requested)
{
	struct record record = peer_receive(peer);

	/* An ACK may come first in the same datagram. */
	if (record.type == ACK && peer->in_at < peer->in.len)
		record = peer_receive(peer);
	peer_check_key_update(peer, record, update_requested);
	return record;
}

void peer_allow_next_key(struct peer *peer)
{
	add_receive_epoch(peer, next_epoch(&peer->rx[peer->rx_epoch % 4]->keys));
	peer->dtls_tx.message_seq++;
}

void peer_accept_key_update(struct peer *peer, struct record key_update)
{
	peer_allow_next_key(peer);
	peer_send_ack(peer, key_update);
	WAIT_UNTIL(info_of(peer->dtls).tx_epoch == peer->rx_epoch);
}

ssize_t send_handshake_record(int fd, u32 kind, struct record record)
{
	static struct buffer datagram;

	datagram.len = 0;
	append_plain(&datagram, record);
	return send_handshake(fd, kind, datagram.bytes, datagram.len);
}

void expect_handshake_record(int fd, struct record record)
{
	static struct buffer plain;

	plain.len = 0;
	append_plain(&plain, record);
	expect_bytes(fd, MSG_DTLS_HANDSHAKE, plain.bytes, plain.len);
}

void expect_nothing_sent(struct peer *peer)
{
	send_text(peer->dtls, MARKER);
	RETURNS(peer_expect_text(peer, MARKER).epoch, peer->rx_epoch);
}

void expect_nothing_received(struct peer *peer)
{
	peer_send_text(peer, MARKER);
	expect_text(peer->dtls, MARKER);
}

void expect_quiet_and_working(struct peer *peer)
{
	expect_nothing_received(peer);
	expect_nothing_sent(peer);
}

void skip_to_marker(struct peer *peer)
{
	expect_nothing_received(peer);
	/* An ACK that was due may still follow the first marker. */
	for (int markers = 0; markers < 2; markers++) {
		send_text(peer->dtls, MARKER);
		WAIT_UNTIL(peer_receive(peer).type == DATA);
	}
}

void expect_no_damage_to_pass(struct peer *peer)
{
	struct buffer *record;

	peer_queue(peer, text_record("intact"));
	record = peer_hold(peer);
	for (size_t at = 0; at < record->len; at++) {
		record->bytes[at] ^= 1;
		peer_send_datagram(peer, record);
		record->bytes[at] ^= 1;
		RETURNS(send(peer->udp, record->bytes, at, 0), at);
		expect_nothing_received(peer);
	}
	peer_send_datagram(peer, record);
	expect_text(peer->dtls, "intact");
	expect_nothing_sent(peer);
}

void expect_silence(struct peer *peer, int ms)
{
	struct pollfd arrival = { peer->udp, POLLIN, 0 };

	assert_int_equal(peer->in_at, peer->in.len);
	RETURNS(poll(&arrival, 1, ms), 0);
}

void expect_failed(int fd, int error)
{
	for (int again = 0; again < 2; again++) {
		FAILS(try_receive(fd, 0), error);
		FAILS(try_send(fd, 0), error);
		RETURNS(events_of(fd) & (POLLERR | POLLHUP), POLLERR | POLLHUP);
	}
	RETURNS(info_of(fd).state, DTLS_STATE_FAILED);
	RETURNS(info_of(fd).error, error);
}
