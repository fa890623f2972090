// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include <kdtls.h>

#include "common/escape.h"
#include "common/fail.h"

const char *escaped(const char *text, const char *also)
{
	size_t len = strlen(text), size = KDTLS_ESCAPED_SIZE(len);
	static char *result;

	result = check_alloc(realloc(result, size));
	kdtls_escape(result, size, text, len, also);
	return result;
}
