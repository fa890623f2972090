/* SPDX-License-Identifier: MIT */
/*
 * Reassembly of fragmented ClientHellos. This is the only state that an unvalidated address can
 * create, so the pool has a fixed size and evicts its oldest entry. An entry only has to last
 * from one fragment to the next, not for a round trip.
 *
 * Forked processes read the same socket, and each may get part of one hello. So the pool is in
 * shared memory, under a process-shared lock. Each process frees its own mapping.
 */
#ifndef LIBKDTLS_WIRE_REASSEMBLY_H
#define LIBKDTLS_WIRE_REASSEMBLY_H

#include "wire/client_hello.h"

#define KDTLS_HELLO_REASM_SLOTS 256

struct kdtls_hello_reasm;

/* Returns NULL if out of memory. */
struct kdtls_hello_reasm *kdtls_hello_reasm_new(void);
void kdtls_hello_reasm_free(struct kdtls_hello_reasm *pool);

/*
 * Adds a fragment of a hello of at most KDTLS_MAX_HELLO bytes. If the hello is now complete,
 * copies it to @body, which must be that large, makes *@fragment describe all of it and returns
 * true.
 */
bool kdtls_hello_reasm_add(struct kdtls_hello_reasm *pool, const struct dtls_path *path,
			   struct kdtls_fragment *fragment, u8 *body);
/* Drops the fragments received on @path. */
void kdtls_hello_reasm_drop(struct kdtls_hello_reasm *pool, const struct dtls_path *path);

#endif /* LIBKDTLS_WIRE_REASSEMBLY_H */
