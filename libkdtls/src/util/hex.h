/* SPDX-License-Identifier: MIT */
#ifndef LIBKDTLS_UTIL_HEX_H
#define LIBKDTLS_UTIL_HEX_H

#include <stddef.h>

/*
 * Decodes hex digits of either case, which may have "0x" before each group and any of
 * @separators between groups. *@len is the size of @out on entry, and the bytes written on
 * return. Returns NULL, or an error phrase such as "has an odd number of hex digits".
 */
const char *kdtls_hex_decode(const char *text, const char *separators, unsigned char *out,
			     size_t *len);
/* Counts the digits that @text starts with, in that syntax, and returns what follows them. */
const char *kdtls_hex_skip(const char *text, const char *separators, size_t *digits);

#endif /* LIBKDTLS_UTIL_HEX_H */
