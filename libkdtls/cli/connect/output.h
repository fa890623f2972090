/* SPDX-License-Identifier: MIT */
/* A queue in front of standard output, so that a slow reader blocks nothing else. */
#ifndef KDTLS_CONNECT_OUTPUT_H
#define KDTLS_CONNECT_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

/* Returns how many more bytes the queue takes. */
size_t output_room(void);
/* Whether it takes a record of any size. */
bool output_has_room(void);
size_t output_pending(void);
/* Queues the records, which must fit, and calls output_flush(). */
void output_add(const struct iovec *records, unsigned int count);
/* Writes what can be written without blocking. */
void output_flush(void);
/*
 * Writes the rest, or reports it as lost and returns false. It waits without limit for a slow
 * reader. After one signal it gives up on a stalled reader, and after two it does not wait.
 */
bool output_finish(int signals, unsigned int signal_count);

#endif /* KDTLS_CONNECT_OUTPUT_H */
