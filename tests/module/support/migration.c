// SPDX-License-Identifier: MIT
#include "migration.h"

struct record path_record(u8 type, u64 cookie)
{
	u8 *message = scratch(PATH_MESSAGE_LEN);

	message[0] = type;
	memcpy(message + 1, &cookie, sizeof(cookie));
	return record_of(PATH_CHECK, 0, message, PATH_MESSAGE_LEN);
}

u64 cookie_of(struct record record, u8 type)
{
	const u8 *message = record.content;
	u64 cookie;

	RETURNS(record.type, PATH_CHECK);
	RETURNS(record.len, PATH_MESSAGE_LEN);
	RETURNS(message[0], type);
	memcpy(&cookie, message + 1, sizeof(cookie));
	return cookie;
}

u64 peer_expect_path_message(struct peer *peer, u8 type)
{
	return cookie_of(peer_receive(peer), type);
}

void peer_answer_challenge(struct peer *peer)
{
	peer_send(peer, path_record(PATH_RESPONSE, peer_expect_path_message(peer, PATH_CHALLENGE)));
}

u64 peer_trigger_check(struct peer *peer)
{
	expect_nothing_received(peer);
	return peer_expect_path_message(peer, PATH_CHALLENGE);
}

void expect_settled(struct peer *peer, u64 moves)
{
	expect_counter(peer->dtls, DTLS_STAT_MOVES, moves);
	WAIT_UNTIL(!has_flag(peer->dtls, DTLS_INFO_CHECKING));
	expect_address(peer_address(peer->dtls), local_address(peer->udp));
	expect_nothing_sent(peer);
	RETURNS(counter(peer->dtls, DTLS_STAT_MOVES), moves);
}

static void write_mapped(u8 *bytes, union address address)
{
	if (address.any.sa_family == AF_INET6) {
		memcpy(bytes, &address.v6.sin6_addr, 16);
	} else {
		memset(bytes + 10, 0xff, 2);
		memcpy(bytes + 12, &address.v4.sin_addr, 4);
	}
}

void expect_reported(int fd, int udp)
{
	struct dtls_path path, wanted = { .peer_port = local_address(udp).v4.sin_port };

	write_mapped(wanted.local, peer_address(udp));
	write_mapped(wanted.peer, local_address(udp));
	WAIT_UNTIL(has_flag(fd, DTLS_INFO_MOVED));
	get_option(fd, SOL_DTLS, DTLS_MOVED, &path, sizeof(path));
	assert_memory_equal(&path, &wanted, sizeof(path));
	expect_no_report(fd);
}

void expect_no_report(int fd)
{
	struct dtls_path path;

	assert_false(has_flag(fd, DTLS_INFO_MOVED));
	assert_false(events_of(fd) & POLLPRI);
	FAILS(getsockopt(fd, SOL_DTLS, DTLS_MOVED, &path, &(socklen_t){ sizeof(path) }), EAGAIN);
}

void expect_empty(int udp)
{
	FAILS(try_receive(udp, MSG_DONTWAIT), EAGAIN);
}

int try_move_peer(int fd, union address address)
{
	return setsockopt(fd, SOL_DTLS, DTLS_MOVE_PEER, &address,
			  address.any.sa_family == AF_INET ? sizeof(address.v4) : sizeof(address));
}

void move_local(int fd, union address address)
{
	int place = dtls_socket_at(address);

	set_int(fd, SOL_DTLS, DTLS_MOVE_LOCAL, place);
	OK(close(place));
}
