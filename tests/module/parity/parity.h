/* SPDX-License-Identifier: MIT */
/* Doing the same to a UDP socket and to a DTLS socket, and comparing what happens. */
#ifndef SOCKET_PARITY_H
#define SOCKET_PARITY_H

#include "../../support/constants.h"
#include "support/peer.h"

enum origin {
	UNCONNECTED,
	CONNECTED,
	ACCEPTED
};

/**
 * struct end - a socket under test, of either protocol
 * @fd: that socket
 * @far: the UDP socket that it is connected to, or -1
 * @peer: what drives @far if @fd is an established DTLS socket, or NULL
 */
struct end {
	int fd, far;
	struct peer *peer;
};

struct twins {
	struct end udp, dtls;
};

/* The UDP twin of an accepted socket is bound and connected. */
struct end udp_on_loopback(enum origin origin);
struct end dtls_on_loopback(enum origin origin);
struct twins twins_on_loopback(enum origin origin);
void close_end(struct end end);
/* Both are connected from the current namespace, each to one of these UDP sockets. */
struct twins twins_to(int far_of_udp, int far_of_dtls);
/* Runs @check on a UDP socket, which shows that it is right, and then on each kind of DTLS one. */
void check_each_end(void (*check)(struct end end));

/* Has the far socket send one message, and waits for it. */
void deliver(struct end end);
struct message *deliver_and_receive(struct end end);

/* A value for an option or a control message. */
struct value {
	size_t len;
	int words[34];
};

/* Returns the result of a call, or its negative errno. */
static inline long outcome(long result)
{
	return result < 0 ? -errno : result;
}

/* What one send has caused. If @result is an error, the rest is zero. */
struct sent {
	int result, packets, tos, ttl, mark, queued_errors;
};

#define SENT_LEN 8

/* @result is what the send has just returned. */
struct sent observe(struct end end, long result);
/* Returns a description that lasts until the call after the next. */
const char *describe_sent(struct sent sent);

/* Returns the errno that kdtls(7) gives for this use of a name, or 0 if it is not in the table. */
int refusal(const char *use, int level, int name);
/* Notes what a DTLS socket gave. Returns true if that is the table's error. */
bool is_refused(const char *use, int level, int name, long result);
/* Checks that each of the table's rows for @use and @level has been seen by is_refused(). */
void expect_all_refused(const char *use, int level);

/* A sweep goes on after a difference, so that one run shows them all. */
void report_difference(const char *format, ...) __attribute__((format(printf, 1, 2)));
void expect_no_difference(void);

#endif /* SOCKET_PARITY_H */
