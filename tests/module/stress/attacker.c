// SPDX-License-Identifier: MIT
/* An attacker: a peer that has valid keys, and sends arbitrary records. */
#include "chaos.h"

static __thread struct buffer content, datagram;

static long send_to_slot(int fd, int udp)
{
	union address to = {};

	if (getsockname(fd, &to.any, &(socklen_t){ sizeof(to) }))
		return -1;
	to = address_of(family->loopback, port_of(to));
	/* Drain the socket, which would otherwise fill up. */
	while (recv(udp, NULL, 0, MSG_DONTWAIT) >= 0 && !one_in(4))
		;
	return sendto(udp, datagram.bytes, datagram.len, 0, &to.any, sizeof(to));
}

static struct dtls_info try_info(int fd)
{
	struct dtls_info info = {};

	getsockopt(fd, SOL_DTLS, DTLS_INFO, &info, &(socklen_t){ sizeof(info) });
	return info;
}

static long send_encrypted(int fd, u8 type, bool faithfully)
{
	struct record record = record_of(type, 0, content.bytes, content.len);
	u64 index = try_info(fd).rx_epoch - kernel_epoch();
	struct dtls_cid cid = {};
	struct epoch epoch;

	if (!faithfully && one_in(8))
		index += ONE_OF(-1, 1);
	epoch = this_round.epochs[index < EPOCHS && is_1_3() ? index : 0];
	getsockopt(fd, SOL_DTLS, DTLS_RX_CID, &cid, &(socklen_t){ sizeof(cid) });
	epoch.cid.len = cid.len;
	memcpy(epoch.cid.bytes, cid.id, cid.len);

	datagram.len = 0;
	do {
		record.seq = this_round.numbers[fd - FIRST_SLOT].record++;
		if (!faithfully && one_in(16))
			record.seq += ONE_OF(200, 40000, 1000000);
		record.padding = one_in(8) ? below(100) : 0;
		record.short_seq = one_in(8);
		record.no_length = one_in(16);
		append_encrypted(&datagram, &epoch, record);
	} while (datagram.len < 1000 && one_in(4));
	if (!faithfully && one_in(4))
		maybe_damage(datagram.bytes, datagram.len);
	return send_to_slot(fd, this_round.attackers[one_in(10) ? below(ATTACKERS) : 0]);
}

/* Writes an IPv4 header that passes a device's first checks. */
static void write_packet(const char *from_and_to)
{
	size_t len = 20 + any_length() % (DTLS_MAX_RECORD - 20);

	content.len = 0;
	append_number(&content, 0x4500 << 16 | len, 4);
	append_number(&content, (u64)below(2) << 46 | 64 << 24 | IPPROTO_UDP << 16, 8);
	append_bytes(&content, from_and_to, 8);
	append_bytes(&content, pattern, len - 20);
	maybe_damage(content.bytes, 12);
}

long attacker_data(int fd)
{
	write_packet("\12\10\0\2\12\10\0\1");
	return send_encrypted(fd, DATA, true);
}

long send_to_device(int fd)
{
	(void)fd;
	write_packet("\12\10\0\1\12\10\0\2");
	return send(this_round.device.tap, content.bytes, content.len, MSG_DONTWAIT);
}

static void write_message(int fd)
{
	struct fragment piece = { ONE_OF(KEY_UPDATE, KEY_UPDATE, TICKET, NEW_CIDS, REQUEST_CIDS,
					 FINISHED, CLIENT_HELLO, HELLO_REQUEST),
				  .body = pattern, .message_len = below(3000) };
	atomic_uint *next = &this_round.numbers[fd - FIRST_SLOT].message;
	u8 body[] = { below(2), 5, 4, below(256), 0, 0, 0, below(2) };

	if (piece.type == KEY_UPDATE || piece.type == REQUEST_CIDS || piece.type == NEW_CIDS) {
		piece.message_len = piece.type == NEW_CIDS ? sizeof(body) : 1;
		piece.body = body;
		*body *= piece.type != NEW_CIDS;
	}
	piece.offset = one_in(8) ? below(piece.message_len + 1) : 0;
	piece.len = piece.message_len - piece.offset;
	if (one_in(8))
		piece.len = below(piece.len + 1);
	piece.message_seq = piece.len == piece.message_len ? (*next)++ : *next;
	append_fragment(&content, piece);
}

/* The attacker does not read what it receives, so it guesses the record numbers. */
static void write_ack(int fd)
{
	unsigned int count = below(64), first = one_in(2) ? 0 : below(200);
	u64 epoch = try_info(fd).tx_epoch;

	append_number(&content, 16 * count, 2);
	while (count--) {
		append_number(&content, epoch, 8);
		append_number(&content, first++, 8);
	}
}

long attacker_garbage(int fd)
{
	u8 type = ONE_OF(HANDSHAKE, HANDSHAKE, HANDSHAKE, ACK, ACK, PATH_CHECK, ALERT, below(256));

	content.len = 0;
	if (type == HANDSHAKE) {
		do
			write_message(fd);
		while (content.len < 1000 && one_in(6));
	} else if (type == ACK) {
		write_ack(fd);
	} else if (type == PATH_CHECK) {
		append_number(&content, below(4), 1);
		append_bytes(&content, pattern, PATH_MESSAGE_LEN - 1);
	} else if (type == ALERT) {
		append_number(&content, ONE_OF(WARNING, WARNING, FATAL), 1);
		append_number(&content, ONE_OF(USER_CANCELED, CLOSE_NOTIFY, below(256)), 1);
	} else {
		append_bytes(&content, pattern, below(100));
	}
	maybe_damage(content.bytes, content.len);
	return send_encrypted(fd, type, false);
}

long attacker_hello(int fd)
{
	struct fragment hello = { CLIENT_HELLO, below(2), 100, 0, 100, pattern + below(3) };

	content.len = 0;
	datagram.len = 0;
	append_fragment(&content, hello);
	append_plain(&datagram, record_of(HANDSHAKE, 0, content.bytes, content.len));
	maybe_damage(datagram.bytes, CLASSIC_HEADER_LEN + FRAGMENT_HEADER_LEN);
	/* The first byte of a STUN message */
	if (one_in(8))
		datagram.bytes[0] = 0;
	return send_to_slot(fd, this_round.attackers[below(ATTACKERS)]);
}
