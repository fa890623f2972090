// SPDX-License-Identifier: MIT
#include "text.h"

#define PLAIN_IN_SHELL "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=.,/:@"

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

const char *shell_word(const char *text)
{
	const char *quoted = "", *quote;

	if (*text && !text[strspn(text, PLAIN_IN_SHELL)])
		return text;
	for (; (quote = strchr(text, '\'')); text = quote + 1)
		quoted = format("%s%.*s'\\''", quoted, (int)(quote - text), text);
	return format("'%s%s'", quoted, text);
}

char *underscored(const char *name)
{
	char *result = copy(name);

	for (char *dash = result; (dash = strchr(dash, '-'));)
		*dash = '_';
	return result;
}

bool is(const char *text, const char *expected)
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
		if (is(strsep(&rest, BLANKS "\"'"), word))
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
	FILE *file = fopen(path, "re");
	char *text = NULL;
	size_t size = 0;
	ssize_t len;

	if (!file)
		return NULL;
	len = getdelim(&text, &size, '\0', file);
	fclose(file);
	if (len <= 0) {
		free(text);
		return NULL;
	}
	if (text[len - 1] == '\n')
		text[len - 1] = '\0';
	return text;
}

glob_t find_paths(const char *pattern)
{
	glob_t found = {};

	if (glob(pattern, GLOB_BRACE, NULL, &found) == GLOB_NOSPACE)
		errx(EXIT_FAILURE, "out of memory");
	return found;
}
