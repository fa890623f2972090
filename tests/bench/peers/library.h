/* SPDX-License-Identifier: MIT */
/*
 * A DTLS library on callbacks. Their symbols collide, so each library has a program of its own,
 * which links ssl.c or wolfssl.c. Any failure ends the program.
 */
#ifndef BENCH_LIBRARY_H
#define BENCH_LIBRARY_H

#include <string.h>

#include "../../support/keys.h"
#include "../bench.h"

/* Every handshake verifies a P-256 certificate for this name, and uses X25519. */
#define PKI "build/tests/pki/"
#define SERVER_NAME "localhost"
#define GROUPS "X25519:P-256"
/* What two ends of kdtls agree on by default in DTLS 1.3 */
#define HYBRID_GROUP "X25519MLKEM768"
#define PSK_IDENTITY "device"
#define PSK_KEY "0123456789abcdef"

/* How a server with the defaults of kdtls comes to admit a client */
enum admission {
	BARE, /* not with those defaults */
	BY_CERTIFICATE,
	BY_TICKET,
	BY_PSK,
};

/**
 * struct end - one end of a connection
 * @ssl: the library's own state
 * @fd: a UDP socket
 * @put: takes a datagram from the library
 * @get: gives the library a datagram and returns its length, or -1 if none waits
 */
struct end {
	void *ssl;
	int fd;
	void (*put)(struct end *end, const void *datagram, size_t len);
	ssize_t (*get)(struct end *end, void *datagram, size_t room);
};

/* ssl.c or wolfssl.c */
extern const char *const library_name;
/* The connections have no cookie, no ticket and no session cache. */
void library_init(const struct suite *suite);
/* In its place: cookies, one ticket for each client, and in DTLS 1.3 the hybrid group. */
void library_init_admitting(const struct suite *suite, enum admission admission);
extern const bool library_has_cookies;
void library_open(struct end *end, enum dtls_role role);
/* Returns true once the handshake is done. */
bool library_step(struct end *end);
unsigned int library_suite(const struct end *end);
/* Has the next client offer this one's ticket. */
void library_keep_ticket(struct end *client);
bool library_resumed(const struct end *client);
void library_write(struct end *end, const void *data, size_t len);
/* Returns 0 if no message waits. */
size_t library_read(struct end *end, void *data, size_t room);
void library_close(struct end *end);

/* ends.c */
const struct suite *suite_of(const struct flow *flow);
/* The end sends and receives on @fd, which is connected, and never waits. */
void open_end(struct end *end, int fd, enum dtls_role role);
/* Ends the program if a handshake has taken too many steps. */
void check_steps(int steps);
void run_handshake(struct end *client, struct end *server);
/* Lets the ends take the acknowledgements that follow a handshake. @other may be NULL. */
void drain_ends(struct end *one, struct end *other);
/* Connects the flow, and two ends on it, which wait for what they receive. */
void connect_ends(struct flow *flow, struct end *client, struct end *server);

/* For a @get that has the datagram in memory */
static inline size_t hand_over(void *to, size_t room, const void *datagram, size_t len)
{
	if (len > room)
		errx(1, "the library has no room for a datagram");
	memcpy(to, datagram, len);
	return len;
}

#endif
