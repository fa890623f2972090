/* SPDX-License-Identifier: MIT */
/*
 * The cases in which clients call a server on loopback. Each exists for kdtls and for a library.
 *
 * A handshake case is a connection's whole life at both ends: new sockets, a full handshake, one
 * message, and the close. The variant "1.2" chooses that version.
 *
 * A server case is the same with the defaults of kdtls, and holds only the server's share. The
 * variant is a version, which "-resumed" or "-psk" may follow.
 *
 * A busy case is an echo server. In a round each client sends one record, and gets it back. The
 * figure has all of the server's work, and the clients' plain UDP sends, since the server's kernel
 * receives within those. It lacks the clients' cryptography and their receives.
 */
#ifndef BENCH_SERVERS_H
#define BENCH_SERVERS_H

#include "../peers/library.h"

#define BUSY_CLIENTS 64

/* clients.c */
const struct suite *handshake_suite(const struct flow *flow);
void check_greeting(const struct flow *flow, const uint8_t *data, ssize_t len);
/* Returns a busy server's next client, connected but before its handshake. */
struct end *add_client(void);
/* @serve echoes one record for each client. */
void busy_round(struct flow *flow, void (*serve)(void));

enum admission admission_of(const struct flow *flow);
const struct suite *admission_suite(const struct flow *flow);
/* Runs @work and takes this thread's time for it off the figure. */
void run_as_client(struct flow *flow, void (*work)(struct flow *));

#endif
