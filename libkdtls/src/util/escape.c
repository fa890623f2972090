// SPDX-License-Identifier: MIT
#include <stdbool.h>
#include <string.h>

#include "kdtls.h"

size_t kdtls_escape(char *out, size_t size, const void *text, size_t len, const char *also)
{
	static const char digits[] = "0123456789abcdef";
	const unsigned char *bytes = text;
	size_t needed = 0, written = 0;

	for (size_t i = 0; i < len; i++) {
		unsigned char byte = bytes[i];
		const char escape[] = { '\\', 'x', digits[byte >> 4], digits[byte & 0xf] };
		bool is_plain = byte >= ' ' && byte <= '~' && !(also && strchr(also, byte));

		needed += is_plain ? 1 : sizeof(escape);
		if (needed >= size)
			continue;
		if (is_plain)
			out[written] = byte;
		else
			memcpy(out + written, escape, sizeof(escape));
		written = needed;
	}
	if (size)
		out[written] = '\0';
	return needed;
}
