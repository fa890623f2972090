// SPDX-License-Identifier: MIT
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#include "util/hex.h"
#include "util/identity.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
/* The hex digits of a 16-byte key, which is the recommended minimum. */
#define USUAL_KEY_DIGITS 32

#define BAD_LENGTH "the identity must have 1 to 255 bytes"
#define KEY_IN_GROUPS \
	"the key seems to be in colon-separated groups; remove those colons, or put the identity in quotes (in a file, below the line 'version 2')"
#define KEY_IN_IDENTITY \
	"the identity seems to hold a key, as in joined files; end the line after it, or put the identity in quotes (in a file, below the line 'version 2')"
#define SEVERAL_COLONS \
	"there are several colons; quote an identity that has one, and write the key without any"

/* A quoted canonical form always has a backslash, so other identities need no quoting. */
static bool looks_escaped(const char *bytes, size_t len)
{
	return len && bytes[0] == '"' && memchr(bytes, '\\', len);
}

static void quote(const void *bytes, size_t len, const char *also, char text[KDTLS_IDENTITY_SIZE])
{
	len = kdtls_escape(text + 1, KDTLS_IDENTITY_SIZE - 2, bytes, len, also);
	text[0] = '"';
	memcpy(text + 1 + len, "\"", sizeof("\""));
}

void kdtls_identity_encode(const void *bytes, size_t len, char identity[KDTLS_IDENTITY_SIZE])
{
	if (memchr(bytes, '\0', len) || looks_escaped(bytes, len)) {
		quote(bytes, len, "\"\\", identity);
		return;
	}
	memcpy(identity, bytes, len);
	identity[len] = '\0';
}

size_t kdtls_quoted_len(const char *text)
{
	if (*text != '"')
		return 0;
	for (size_t i = 1; text[i]; i++) {
		if (text[i] == '"')
			return i + 1;
		i += text[i] == '\\' && text[i + 1];
	}
	return 0;
}

/* Returns the length of the character or escape at @text, or 0 if that is malformed. */
static size_t unescape(const char *text, unsigned char *byte)
{
	char digits[3] = {};
	size_t len = 1;

	if (text[0] != '\\') {
		*byte = text[0];
		return 1;
	}
	if (text[1] == '\\' || text[1] == '"') {
		*byte = text[1];
		return 2;
	}
	if (text[1] != 'x' || strspn(text + 2, HEX_DIGITS) < 2)
		return 0;
	kdtls_hex_decode(memcpy(digits, text + 2, 2), "", byte, &len);
	return 4;
}

static const char *unquote(const char *text, size_t len, struct kdtls_raw_identity *raw)
{
	size_t quoted_len = kdtls_quoted_len(text), step;

	if (!quoted_len)
		return "the identity has no closing quote";
	if (quoted_len != len)
		return "the identity goes on after its closing quote";
	raw->len = 0;
	for (size_t at = 1; at < len - 1; at += step) {
		if (raw->len == sizeof(raw->bytes))
			return BAD_LENGTH;
		step = unescape(text + at, &raw->bytes[raw->len++]);
		if (!step)
			return "the identity has an escape other than \\xNN, \\\" and \\\\";
	}
	return raw->len ? NULL : BAD_LENGTH;
}

static const char *read_raw(const char *text, size_t len, bool is_quoted,
			    struct kdtls_raw_identity *raw)
{
	if (is_quoted)
		return unquote(text, len, raw);
	if (!len || len > sizeof(raw->bytes))
		return BAD_LENGTH;
	memcpy(raw->bytes, text, len);
	raw->len = len;
	return NULL;
}

const char *kdtls_identity_decode(const char *identity, struct kdtls_raw_identity *raw)
{
	size_t len = strlen(identity);

	return read_raw(identity, len, looks_escaped(identity, len), raw);
}

static const char *read_identity(const char *text, size_t len, bool is_quoted,
				 char identity[KDTLS_IDENTITY_SIZE])
{
	struct kdtls_raw_identity raw;
	const char *problem = read_raw(text, len, is_quoted, &raw);

	if (!problem)
		kdtls_identity_encode(raw.bytes, raw.len, identity);
	/* On a malformed line, this may have been a key. */
	explicit_bzero(&raw, sizeof(raw));
	return problem;
}

const char *kdtls_identity_parse(const char *text, char identity[KDTLS_IDENTITY_SIZE])
{
	return read_identity(text, strlen(text), *text == '"', identity);
}

const char *kdtls_identity_show(const char *identity, char text[KDTLS_IDENTITY_SIZE])
{
	struct kdtls_raw_identity raw;

	if (kdtls_identity_decode(identity, &raw))
		raw.len = 0;
	if (!raw.len ||
	    kdtls_escape(text, KDTLS_IDENTITY_SIZE, raw.bytes, raw.len, "\"\\ :#") != raw.len)
		quote(raw.bytes, raw.len, "\"\\ ", text);
	return text;
}

const char *kdtls_psk_check_len(size_t key_len)
{
	if (key_len < KDTLS_PSK_MIN || key_len > KDTLS_PSK_MAX)
		return "the key must have 4 to 256 bytes, and should have 16 or more";
	return NULL;
}

static const char *read_key(const char *hex, struct kdtls_psk_entry *entry)
{
	size_t digits;

	if (strchr(hex, ':'))
		return "the key has a colon; remove it, or start a new line for the next identity";
	if (*kdtls_hex_skip(hex, KDTLS_BLANKS, &digits))
		return "the key has a character that is not a hex digit";
	entry->key_len = sizeof(entry->key);
	if (digits / 2 > entry->key_len)
		return kdtls_psk_check_len(digits / 2);
	if (kdtls_hex_decode(hex, KDTLS_BLANKS, entry->key, &entry->key_len))
		return "the key has an odd number of hex digits";
	return NULL;
}

static bool is_letter(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Whether @digits hex digits and then @next look like one line's key and the next identity. */
static bool looks_joined(size_t digits, char next, size_t key_digits)
{
	/* A field may be a UUID, or a digest as long as the key. */
	if (next == ':')
		return digits != key_digits && digits != USUAL_KEY_DIGITS &&
		       digits > MAX(MIN(key_digits, USUAL_KEY_DIGITS), USUAL_KEY_DIGITS / 2);
	return digits >=
	       (is_letter(next) ? MIN(key_digits, USUAL_KEY_DIGITS / 2) : USUAL_KEY_DIGITS);
}

/*
 * Identities are often URNs, so the key is what follows the last colon. If a newline is missing,
 * or the key has colons, that would put key material in the identity, which is sent in the
 * clear. Only the lengths of the hex fields between the colons reveal these mistakes.
 */
static const char *check_fields(const char *colon, const char *last_colon, size_t key_digits)
{
	size_t group = 0, previous = 0, digits;
	bool joined = false;

	for (; colon != last_colon; colon = strchr(colon + 1, ':')) {
		char next = *kdtls_hex_skip(colon + 1, KDTLS_BLANKS, &digits);

		joined |= looks_joined(digits, next, key_digits);
		previous = group;
		group = next == ':' ? digits : 0;
	}
	if (key_digits < USUAL_KEY_DIGITS && group &&
	    (group == key_digits || (group == previous && group > key_digits)))
		return KEY_IN_GROUPS;
	return joined ? KEY_IN_IDENTITY : NULL;
}

const char *kdtls_psk_parse(const char *text, enum kdtls_psk_syntax syntax,
			    struct kdtls_psk_entry *entry)
{
	bool is_quoted = syntax != KDTLS_PSK_FORMAT_1 && *text == '"';
	const char *first = strchr(text + (is_quoted ? kdtls_quoted_len(text) : 0), ':');
	const char *colon = is_quoted ? first : strrchr(text, ':'), *problem;
	size_t len;

	if (!colon)
		return "there is no colon before the key; write IDENTITY:HEX";
	if (syntax == KDTLS_PSK_FORMAT_2 && colon != first)
		return SEVERAL_COLONS;
	len = colon - text;
	while (syntax != KDTLS_PSK_ARGUMENT && len && strchr(KDTLS_BLANKS, text[len - 1]))
		len--;
	problem = read_identity(text, len, is_quoted, entry->identity) ?:
									 read_key(colon + 1, entry);
	if (!problem && entry->key_len)
		problem = check_fields(first, colon, 2 * entry->key_len);
	return problem ?: kdtls_psk_check_len(entry->key_len);
}
