/* SPDX-License-Identifier: MIT */
/* Runs libkdtls in the test's own process, for tests that need the listener or the descriptor. */
#ifndef PEERS_IN_PROCESS_H
#define PEERS_IN_PROCESS_H

#include <kdtls.h>

#include "steps.h"

#define IN_PROCESS_CID_LEN 8

/* Listens on a free port of 127.0.0.1, and offers connection IDs. @keylog may be NULL. */
struct kdtls_listener *in_process_listen(const char *keylog);

/* Makes @listener the server of @fixture, and starts the peer as its client. */
bool in_process_start(struct fixture *fixture, struct kdtls_listener *listener,
		      const struct scenario *scenario);
/* Relays and accepts for a moment. Returns a new connection, or -1. */
int in_process_poll(struct fixture *fixture, struct kdtls_listener *listener, const char *awaited);
/* Waits until both ends are established. Returns the connection, or -1. */
int in_process_accept(struct fixture *fixture, struct kdtls_listener *listener);

#endif /* PEERS_IN_PROCESS_H */
