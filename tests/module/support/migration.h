/* SPDX-License-Identifier: MIT */
/* Changes of address, and the synthetic peer's part in the path checks of RFC 9853. */
#ifndef SOCKET_MIGRATION_H
#define SOCKET_MIGRATION_H

#include "cids.h"

#define PATH_MESSAGE_LEN 9

enum {
	PATH_CHALLENGE,
	PATH_RESPONSE,
	PATH_DROP
};

struct record path_record(u8 type, u64 cookie);
/* @record must be a message of this type. */
u64 cookie_of(struct record record, u8 type);
u64 peer_expect_path_message(struct peer *peer, u8 type);
void peer_answer_challenge(struct peer *peer);
/*
 * Sends a record from the peer's current address, and returns the cookie of the resulting path
 * challenge.
 */
u64 peer_trigger_check(struct peer *peer);

/*
 * Checks that the socket has migrated @moves times, has no path check running, and sends to
 * the peer's current address.
 */
void expect_settled(struct peer *peer, u64 moves);
/* Takes the path that DTLS_MOVED gives, which must be that of this UDP socket. */
void expect_reported(int fd, int udp);
void expect_no_report(int fd);
/* No datagram waits on this UDP socket. */
void expect_empty(int udp);

int try_move_peer(int fd, union address address);
/* Sets DTLS_MOVE_LOCAL, using a temporary socket that is bound to @address. */
void move_local(int fd, union address address);

#endif /* SOCKET_MIGRATION_H */
