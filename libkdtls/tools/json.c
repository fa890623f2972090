// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <math.h>

#include "command.h"
#include "json.h"

#define MAX_DEPTH 8

/* What closes each open level. */
static char closers[MAX_DEPTH];
static unsigned int depth;
static bool level_is_empty;

/* Each element of an array at the top has a line of its own. */
static void begin_value(const char *key)
{
	if (depth && !level_is_empty)
		fputs(depth == 1 && !key ? ",\n " : ", ", stdout);
	if (key)
		printf("\"%s\": ", key);
	level_is_empty = false;
}

static void open_level(const char *key, char opener, char closer)
{
	begin_value(key);
	putchar(opener);
	closers[depth++] = closer;
	level_is_empty = true;
}

void json_object(const char *key)
{
	open_level(key, '{', '}');
}

void json_array(const char *key)
{
	open_level(key, '[', ']');
}

void json_end(void)
{
	putchar(closers[--depth]);
	level_is_empty = false;
	if (!depth)
		putchar('\n');
}

void json_null(const char *key)
{
	begin_value(key);
	fputs("null", stdout);
}

void json_string(const char *key, const char *value)
{
	if (!value) {
		json_null(key);
		return;
	}
	begin_value(key);
	putchar('"');
	for (const char *at = escaped(value, "\\"); *at; at++) {
		if (*at == '"' || *at == '\\')
			putchar('\\');
		putchar(*at);
	}
	putchar('"');
}

void json_integer(const char *key, uint64_t value)
{
	begin_value(key);
	printf("%" PRIu64, value);
}

void json_real(const char *key, double value)
{
	if (!isfinite(value)) {
		json_null(key);
		return;
	}
	begin_value(key);
	printf("%.3f", value);
}
