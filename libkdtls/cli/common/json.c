// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "common/escape.h"
#include "common/json.h"

#define MAX_DEPTH 8

/* One for each open object or array. */
static char closing_brackets[MAX_DEPTH];
static unsigned int depth;
static bool level_is_empty;
static FILE *redirected;

void json_redirect(FILE *file)
{
	redirected = file;
}

static FILE *output(void)
{
	return redirected ?: stdout;
}

/* Each element of a top-level array gets its own line. */
static void begin_value(const char *key)
{
	if (depth && !level_is_empty)
		fputs(depth == 1 && !key ? ",\n " : ", ", output());
	if (key)
		fprintf(output(), "\"%s\": ", key);
	level_is_empty = false;
}

static void open_level(const char *key, char opening, char closing)
{
	begin_value(key);
	putc(opening, output());
	closing_brackets[depth++] = closing;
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
	putc(closing_brackets[--depth], output());
	level_is_empty = false;
	if (!depth)
		putc('\n', output());
}

void json_null(const char *key)
{
	begin_value(key);
	fputs("null", output());
}

void json_printable(const char *key, const char *value)
{
	if (!value) {
		json_null(key);
		return;
	}
	begin_value(key);
	putc('"', output());
	for (const char *at = value; *at; at++) {
		if (*at == '"' || *at == '\\')
			putc('\\', output());
		putc(*at, output());
	}
	putc('"', output());
}

void json_string(const char *key, const char *value)
{
	json_printable(key, value ? escaped(value, "\\") : NULL);
}

void json_integer(const char *key, uint64_t value)
{
	begin_value(key);
	fprintf(output(), "%" PRIu64, value);
}

void json_boolean(const char *key, bool value)
{
	begin_value(key);
	fputs(value ? "true" : "false", output());
}

void json_real(const char *key, double value)
{
	if (!isfinite(value)) {
		json_null(key);
		return;
	}
	begin_value(key);
	fprintf(output(), "%.3f", value);
}
