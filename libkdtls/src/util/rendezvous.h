/* SPDX-License-Identifier: MIT */
/* Rendezvous (highest random weight) hashing. */
#ifndef LIBKDTLS_UTIL_RENDEZVOUS_H
#define LIBKDTLS_UTIL_RENDEZVOUS_H

#include <stddef.h>
#include <stdint.h>

/*
 * The candidate with the highest score gets @key, so adding or removing a candidate moves
 * no key between the others. The hash is not keyed: whoever picks @key can pick the winner.
 */
uint64_t kdtls_rendezvous_score(uint64_t candidate, const void *key, size_t len);

#endif /* LIBKDTLS_UTIL_RENDEZVOUS_H */
