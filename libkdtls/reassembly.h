/* SPDX-License-Identifier: MIT */
/*
 * Hellos that came in fragments. This is all the state that an unproved address can
 * cause, so it has a fixed size, and the oldest entry makes way. An entry has only to
 * last from one fragment to the next, not for a round trip.
 *
 * The children of a fork read the same socket, and each may get a part of one hello.
 * So they share the pool's memory, under its lock, and each frees its own mapping.
 */
#ifndef LIBKDTLS_REASSEMBLY_H
#define LIBKDTLS_REASSEMBLY_H

#include "hello.h"

#define KDTLS_PARTIAL_HELLOS 256

struct kdtls_reassembly;

/* NULL if memory is short. */
struct kdtls_reassembly *kdtls_reassembly_new(void);
void kdtls_reassembly_free(struct kdtls_reassembly *pool);

/*
 * Adds a fragment of a hello of at most KDTLS_MAX_HELLO bytes. If that completes the hello,
 * copies it to @body, which has that much room, makes *@fragment all of it and returns true.
 */
bool kdtls_reassemble(struct kdtls_reassembly *pool, const struct dtls_path *path,
		      struct kdtls_fragment *fragment, u8 *body);
/* Drops what came by @path. */
void kdtls_reassembly_forget(struct kdtls_reassembly *pool, const struct dtls_path *path);

#endif /* LIBKDTLS_REASSEMBLY_H */
