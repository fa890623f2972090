/* SPDX-License-Identifier: MIT */
#ifndef LIBKDTLS_HEX_H
#define LIBKDTLS_HEX_H

#include <stddef.h>

/*
 * Decodes hex digits of either case, which may have "0x" in front of each group
 * and any of @separators between them. *@len is the room in @out, and then the
 * bytes written. Returns NULL, or the fault as a predicate: "has an odd number...".
 */
const char *kdtls_hex_decode(const char *text, const char *separators, unsigned char *out,
			     size_t *len);
/* Counts the digits that @text starts with, in that syntax, and returns what follows them. */
const char *kdtls_hex_skip(const char *text, const char *separators, size_t *digits);

#endif /* LIBKDTLS_HEX_H */
