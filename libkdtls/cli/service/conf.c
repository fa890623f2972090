// SPDX-License-Identifier: MIT
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "service/conf.h"
#include "util/text.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define MAX_ERRORS 20

bool conf_load(struct kdtls_text *text, const char *path, size_t max_len, bool optional,
	       conf_error_fn *report, void *arg)
{
	int errnum = -kdtls_text_read(text, path, max_len);
	char message[PATH_MAX + 128];

	if (!errnum || (optional && errnum == ENOENT))
		return true;
	if (errnum == EILSEQ)
		snprintf(message, sizeof(message), "%s is not valid UTF-16; save the file as UTF-8",
			 path);
	else
		snprintf(message, sizeof(message), "cannot read %s: %s", path, strerror(errnum));
	report(arg, 0, message);
	return false;
}

void conf_error(struct conf_reader *reader, const char *fmt, ...)
{
	char text[256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	reader->report(reader->arg, reader->position.number, text);
	reader->aborted |= ++reader->errors == MAX_ERRORS;
}

void conf_error_unknown(struct conf_reader *reader)
{
	/* A line of a PSK file may have strayed here, and its key must not reach the log. */
	size_t len = strcspn(reader->name, ":");

	conf_error(reader, "there is no setting '%.*s'; see %s", len < 40 ? (int)len : 40,
		   reader->name, reader->format->manual);
}

bool conf_set_once(struct conf_reader *reader, unsigned int *line)
{
	if (*line) {
		conf_error(reader, "%s is set on line %u too; keep only one", reader->name, *line);
		return false;
	}
	*line = reader->position.number;
	return true;
}

bool conf_is(struct conf_reader *reader, const char *name)
{
	if (strcasecmp(reader->name, name))
		return false;
	reader->name = name;
	return true;
}

/* Also skips no-break spaces, which come with text copied from a web page. */
static char *skip_blanks(char *text)
{
	text += strspn(text, CONF_BLANKS);
	while (!strncmp(text, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
		text += strlen(NO_BREAK_SPACE) + strspn(text + strlen(NO_BREAK_SPACE), CONF_BLANKS);
	return text;
}

static bool is_line_end(char *text)
{
	text = skip_blanks(text);
	return !*text || *text == '#';
}

static void trim_end(char *text, char *end)
{
	while (end > text && strchr(CONF_BLANKS, end[-1]))
		end--;
	*end = '\0';
}

static bool unquote(struct conf_reader *reader)
{
	char *end = strchr(reader->value + 1, *reader->value);

	if (!end || !is_line_end(end + 1)) {
		conf_error(reader, "the value of %s must end with its closing quote", reader->name);
		return false;
	}
	*end = '\0';
	reader->value++;
	return true;
}

/* A '#' inside a word belongs to the value. */
static void remove_comment(char *text)
{
	char *end = text;

	while (*end && !(*end == '#' && (end == text || strchr(CONF_BLANKS, end[-1]))))
		end++;
	trim_end(text, end);
}

bool conf_read_value(struct conf_reader *reader, const char *implied)
{
	char *text = skip_blanks(reader->value);

	if (implied && is_line_end(text)) {
		reader->value = strcpy(reader->buffer, implied);
		return true;
	}
	reader->value = skip_blanks(text + (*text == '='));
	if (*reader->value != '"' && *reader->value != '\'')
		remove_comment(reader->value);
	else if (!unquote(reader))
		return false;
	if (*skip_blanks(reader->value))
		return true;
	conf_error(reader, "%s has no value; give one, or remove the line", reader->name);
	return false;
}

static void read_version(struct conf_reader *reader)
{
	const struct conf_format *format = reader->format;

	if (!conf_read_value(reader, NULL))
		return;
	if (!strcmp(reader->value, format->version)) {
		conf_set_once(reader, &reader->version_line);
		return;
	}
	conf_error(reader, "this %s reads version %s of the format, not '%.40s'; upgrade it",
		   format->program, format->version, reader->value);
	reader->aborted = true;
}

/* A section's name may hold a bracket too. */
static bool read_section(struct conf_reader *reader, char *text)
{
	char *end = strchr(text, ']');

	while (end && !is_line_end(end + 1))
		end = strchr(end + 1, ']');
	if (!end) {
		conf_error(reader, "the name of a section must end with ']'");
		reader->aborted = true;
		return false;
	}
	reader->section = skip_blanks(text + 1);
	trim_end(reader->section, end);
	return true;
}

/* Returns whether the line is for the caller of conf_next(). */
static bool read_line(struct conf_reader *reader, const char *bytes, size_t len)
{
	/* The spare byte in front lets the name get its NUL without harm to what follows it. */
	char *text = reader->buffer + 1;

	if (memchr(bytes, 0, len)) {
		conf_error(reader, "this is not text, or is UTF-16; save the file as UTF-8");
		reader->aborted = true;
		return false;
	}
	if (len > CONF_MAX_LINE) {
		conf_error(reader, "the line is longer than %d bytes", CONF_MAX_LINE);
		return false;
	}
	memcpy(text, bytes, len);
	text[len] = '\0';
	if (is_line_end(text))
		return false;
	text = skip_blanks(text);
	reader->section = NULL;
	if (*text == '[' && reader->format->has_sections)
		return read_section(reader, text);

	len = strcspn(text, CONF_BLANKS NO_BREAK_SPACE "=");
	reader->value = text + len;
	reader->name = memmove(text - 1, text, len);
	reader->value[-1] = '\0';
	if (!conf_is(reader, "version"))
		return true;
	read_version(reader);
	return false;
}

bool conf_next(struct conf_reader *reader)
{
	struct kdtls_line *line = &reader->position;

	while (!reader->aborted && kdtls_line_next(line, reader->data, reader->len)) {
		if (read_line(reader, reader->data + line->start, line->len))
			return true;
	}
	explicit_bzero(reader->buffer, sizeof(reader->buffer));
	return false;
}

/* libkdtls would take those blanks for part of a name. */
void conf_compact_list(char *list)
{
	char *out = list;

	for (const char *in = list; *in;) {
		size_t blanks = strspn(in, CONF_BLANKS);

		if (blanks && (out == list || strchr(",:", out[-1]) || strchr(",:", in[blanks])))
			in += blanks;
		else
			*out++ = *in++;
	}
	*out = '\0';
}

char *conf_resolve_path(const char *path, const char *value)
{
	const char *slash = strrchr(path, '/');
	int dir_len = slash && *value != '/' ? slash + 1 - path : 0;
	char *resolved;

	return asprintf(&resolved, "%.*s%s", dir_len, path, value) < 0 ? NULL : resolved;
}
