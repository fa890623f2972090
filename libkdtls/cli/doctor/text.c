// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "doctor/text.h"
#include "util/text.h"

/* Far more than the longest file that is read, the kernel's configuration or a build log. */
#define MAX_FILE_SIZE (64 << 20)
#define SHELL_SAFE_CHARS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=.,/:@"

char *vformat(const char *fmt, va_list args)
{
	char *text;

	if (vasprintf(&text, fmt, args) < 0)
		err(EXIT_FAILURE, NULL);
	return text;
}

char *format(const char *fmt, ...)
{
	va_list args;
	char *text;

	va_start(args, fmt);
	text = vformat(fmt, args);
	va_end(args);
	return text;
}

char *copy(const char *text)
{
	return format("%s", text);
}

const char *shell_quote(const char *text)
{
	const char *quoted = "", *quote;

	if (*text && !text[strspn(text, SHELL_SAFE_CHARS)])
		return text;
	for (; (quote = strchr(text, '\'')); text = quote + 1)
		quoted = format("%s%.*s'\\''", quoted, (int)(quote - text), text);
	return format("'%s%s'", quoted, text);
}

char *normalize_name(const char *name)
{
	char *result = copy(name);

	for (char *dash = result; (dash = strchr(dash, '-'));)
		*dash = '_';
	return result;
}

bool equals(const char *text, const char *expected)
{
	return text && !strcmp(text, expected);
}

bool contains(const char *text, const char *part)
{
	return text && strstr(text, part);
}

bool has_word(const char *text, const char *word)
{
	char *rest = copy(text ?: "");

	while (rest) {
		if (equals(strsep(&rest, BLANKS "\"'"), word))
			return true;
	}
	return false;
}

char *line_after(const char *text, const char *start)
{
	size_t len = strlen(start);

	while (text && *text) {
		const char *end = strchrnul(text, '\n');

		if (!strncmp(text, start, len))
			return format("%.*s", (int)(end - text - len), text + len);
		text = *end ? end + 1 : end;
	}
	return NULL;
}

bool exists(const char *path)
{
	return !access(path, F_OK);
}

bool is_absent(const char *path)
{
	return access(path, F_OK) && (errno == ENOENT || errno == ENOTDIR);
}

char *read_text(const char *path)
{
	struct kdtls_text text;

	if (kdtls_text_read(&text, path, MAX_FILE_SIZE))
		return NULL;
	if (!text.len) {
		kdtls_text_release(&text);
		return NULL;
	}
	if (text.data[text.len - 1] == '\n')
		text.data[text.len - 1] = '\0';
	return text.data;
}

glob_t find_paths(const char *pattern)
{
	glob_t found = {};

	if (glob(pattern, GLOB_BRACE, NULL, &found) == GLOB_NOSPACE)
		errx(EXIT_FAILURE, "out of memory");
	return found;
}
