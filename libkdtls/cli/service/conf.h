/* SPDX-License-Identifier: MIT */
/*
 * The syntax that all settings files share: "name = value" lines, comments, quotes, "[sections]"
 * and a format version. It knows no setting. kdtlsd uses it too.
 */
#ifndef KDTLS_SERVICE_CONF_H
#define KDTLS_SERVICE_CONF_H

#include <stdbool.h>
#include <stddef.h>

#include "util/macros.h"
#include "util/text.h"

#define CONF_BLANKS " \t"
#define CONF_MAX_LINE 4096

/* @text may quote the file, and so needs escaping. @line is 0 for the file as a whole. */
typedef void conf_error_fn(void *arg, unsigned int line, const char *text);

/**
 * struct conf_format - one kind of file
 * @program: its reader, for messages
 * @manual: the man page that lists its settings
 * @version: the one version of the format that there is
 * @has_sections: a line in square brackets starts a section
 */
struct conf_format {
	const char *program;
	const char *manual;
	const char *version;
	bool has_sections;
};

/**
 * struct conf_reader - an iterator over a file's settings; set the first five fields, zero the rest
 * @format: what kind of file it is
 * @data: the file's content
 * @len: its length
 * @report: called for each error
 * @arg: for @report
 * @errors: how many there were
 * @aborted: further errors would only mislead
 * @position: the current line
 * @version_line: the line that gave the version, or 0
 * @section: the text between the brackets if the current line starts a section, or else NULL
 * @name: the current line's setting
 * @value: its value, after conf_read_value()
 * @buffer: holds those three, and is wiped at the end, since a value may be a key
 */
struct conf_reader {
	const struct conf_format *format;
	const char *data;
	size_t len;
	conf_error_fn *report;
	void *arg;
	unsigned int errors;
	bool aborted;
	struct kdtls_line position;
	unsigned int version_line;
	char *section;
	const char *name;
	char *value;
	char buffer[CONF_MAX_LINE + 2];
};

/* Reads a file into @text. Reports a failure, except ENOENT if @optional, and returns false. */
bool conf_load(struct kdtls_text *text, const char *path, size_t max_len, bool optional,
	       conf_error_fn *report, void *arg);

/* Advances to the next setting or section. Returns false at the end. */
bool conf_next(struct conf_reader *reader);
/* Whether the current setting is @name, in any case. If so, messages use that spelling. */
bool conf_is(struct conf_reader *reader, const char *name);
/* Sets @reader->value, to @implied if the line has none. Reports an error and returns false. */
bool conf_read_value(struct conf_reader *reader, const char *implied);

/* These report an error in the current line. */
__printf(2, 3) void conf_error(struct conf_reader *reader, const char *fmt, ...);
void conf_error_unknown(struct conf_reader *reader);
/* Stores the current line in *@line. If that was set, it reports an error and returns false. */
bool conf_set_once(struct conf_reader *reader, unsigned int *line);

/* Removes the blanks around the commas and colons of a list. */
void conf_compact_list(char *list);
/* Returns the path that @value means in the file @path, to be freed, or NULL without memory. */
char *conf_resolve_path(const char *path, const char *value);

#endif /* KDTLS_SERVICE_CONF_H */
