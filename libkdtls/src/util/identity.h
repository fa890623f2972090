/* SPDX-License-Identifier: MIT */
/*
 * PSK identities, which may hold any byte, as text. The command links this too.
 *
 * The library's API passes each identity as a string in one canonical form, so that strcmp() can
 * compare them. Users may also write any identity in double quotes. kdtls_config_add_psk(3)
 * describes both forms.
 *
 * A function that can fail returns NULL on success, or an error message. The message never
 * quotes the input, which may be a key.
 */
#ifndef LIBKDTLS_UTIL_IDENTITY_H
#define LIBKDTLS_UTIL_IDENTITY_H

#include "kdtls.h"

#define KDTLS_IDENTITY_MAX 255
/* Room for any identity as text, with quotes and the closing NUL. */
#define KDTLS_IDENTITY_SIZE (KDTLS_ESCAPED_SIZE(KDTLS_IDENTITY_MAX) + 2)
#define KDTLS_PSK_MIN 4
#define KDTLS_BLANKS " \t"

/* An identity as it is on the wire. */
struct kdtls_raw_identity {
	unsigned char bytes[KDTLS_IDENTITY_MAX];
	size_t len;
};

/* Writes the canonical form of at most KDTLS_IDENTITY_MAX bytes. */
void kdtls_identity_encode(const void *bytes, size_t len, char identity[KDTLS_IDENTITY_SIZE]);
const char *kdtls_identity_decode(const char *identity, struct kdtls_raw_identity *raw);

/* Converts what a user wrote, plain or in quotes, to the canonical form. */
const char *kdtls_identity_parse(const char *text, char identity[KDTLS_IDENTITY_SIZE]);
/* The reverse, as one word of printable ASCII. Returns @text. */
const char *kdtls_identity_show(const char *identity, char text[KDTLS_IDENTITY_SIZE]);
/* The length of the quoted string that @text starts with, or 0. */
size_t kdtls_quoted_len(const char *text);

enum kdtls_psk_syntax {
	KDTLS_PSK_FORMAT_1, /* quotes, and all colons but the last, are part of the identity */
	KDTLS_PSK_FORMAT_2, /* an identity with a colon needs quotes */
	KDTLS_PSK_ARGUMENT, /* an identity may have quotes, and keeps its outer blanks */
};

struct kdtls_psk_entry {
	char identity[KDTLS_IDENTITY_SIZE];
	unsigned char key[KDTLS_PSK_MAX];
	size_t key_len;
};

/* Parses IDENTITY:HEX. The caller must wipe @entry, even after an error. */
const char *kdtls_psk_parse(const char *text, enum kdtls_psk_syntax syntax,
			    struct kdtls_psk_entry *entry);
const char *kdtls_psk_check_len(size_t key_len);

#endif /* LIBKDTLS_UTIL_IDENTITY_H */
