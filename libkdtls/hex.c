// SPDX-License-Identifier: MIT
#include <stdbool.h>
#include <string.h>

#include "hex.h"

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

const char *kdtls_hex_decode(const char *text, const char *separators, unsigned char *out,
			     size_t *len)
{
	static const char odd[] = "has an odd number of hex digits";
	bool group_starts = true;
	size_t digits = 0;

	for (; *text; text++) {
		int value = digit_value(*text);
		bool prefix;

		if (strchr(separators, *text)) {
			/* "1 2" could be one byte or two. */
			if (digits % 2)
				return odd;
			group_starts = true;
			continue;
		}
		prefix = group_starts && text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
		group_starts = false;
		if (prefix) {
			text++;
			continue;
		}
		if (value < 0)
			return "has a character that is not a hex digit";
		if (digits / 2 == *len)
			return "is too long";
		out[digits / 2] = digits % 2 ? out[digits / 2] | value : value << 4;
		digits++;
	}
	*len = digits / 2;
	return digits % 2 ? odd : NULL;
}
