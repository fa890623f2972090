/* SPDX-License-Identifier: MIT */
/* libkdtls in the test's own process, for what needs the listener or the descriptor at hand. */
#ifndef PEERS_NATIVE_H
#define PEERS_NATIVE_H

#include <kdtls.h>

#include "steps.h"

#define NATIVE_CID_LEN 8

/* On a free port of 127.0.0.1, with IDs for clients that want them. @keylog may be NULL. */
struct kdtls_listener *native_listen(const char *keylog);

/* Makes @listener the server of @trial, and starts the peer as its client. */
bool native_start(struct trial *trial, struct kdtls_listener *listener, const struct shape *shape);
/* Relays and accepts for a moment. Returns a new connection, or -1. */
int native_pump(struct trial *trial, struct kdtls_listener *listener, const char *awaited);
/* Until both ends are established. Returns the connection, or -1. */
int native_accept(struct trial *trial, struct kdtls_listener *listener);

#endif /* PEERS_NATIVE_H */
