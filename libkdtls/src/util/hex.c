// SPDX-License-Identifier: MIT
#include <stdbool.h>
#include <string.h>

#include "util/hex.h"

static int digit_value(char digit)
{
	if (digit >= '0' && digit <= '9')
		return digit - '0';
	if (digit >= 'a' && digit <= 'f')
		return digit - 'a' + 10;
	if (digit >= 'A' && digit <= 'F')
		return digit - 'A' + 10;
	return -1;
}

/*
 * Returns the next digit's value and advances *@text past it. If there is no digit, returns -1
 * and leaves *@text at the character that is there.
 */
static int next_digit(const char **text, const char *separators, bool is_first)
{
	size_t gap = strspn(*text, separators);
	int value;

	while ((gap || is_first) && !strncasecmp(*text + gap, "0x", 2)) {
		*text += gap + 2;
		gap = strspn(*text, separators);
		is_first = false;
	}
	*text += gap;
	value = digit_value(**text);
	*text += value >= 0;
	return value;
}

const char *kdtls_hex_skip(const char *text, const char *separators, size_t *digits)
{
	for (*digits = 0; next_digit(&text, separators, !*digits) >= 0;)
		++*digits;
	return text;
}

const char *kdtls_hex_decode(const char *text, const char *separators, unsigned char *out,
			     size_t *len)
{
	size_t count = 0;
	int high;

	while ((high = next_digit(&text, separators, !count)) >= 0) {
		int low = digit_value(*text);

		/* "1 2" could be one byte or two. */
		if (!*text || strchr(separators, *text))
			return "has an odd number of hex digits";
		if (low < 0)
			break;
		if (count == *len)
			return "is too long";
		out[count++] = high << 4 | low;
		text++;
	}
	*len = count;
	return *text ? "has a character that is not a hex digit" : NULL;
}
