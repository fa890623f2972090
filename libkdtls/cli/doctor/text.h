/* SPDX-License-Identifier: MIT */
/* Strings and small files. Results are allocated, and lack of memory ends the program. */
#ifndef KDTLS_DOCTOR_TEXT_H
#define KDTLS_DOCTOR_TEXT_H

#include <glob.h>
#include <stdarg.h>
#include <stdbool.h>

#include "util/macros.h"

#define BLANKS " \t\n"

__printf(1, 2) char *format(const char *fmt, ...);
__printf(1, 0) char *vformat(const char *fmt, va_list args);
char *copy(const char *text);
/* Returns @text quoted as one shell word, or @text itself if it needs no quotes. */
const char *shell_quote(const char *text);
/* Replaces dashes with underscores, which the kernel and modprobe treat as equal in names. */
char *normalize_name(const char *name);

/* These accept a NULL @text, which matches nothing. */
bool equals(const char *text, const char *expected);
bool contains(const char *text, const char *part);
bool has_word(const char *text, const char *word);
/* Returns the rest of the first line that begins with @start, or NULL. */
char *line_after(const char *text, const char *start);

/* Both return false if a directory in @path denies search permission. */
bool exists(const char *path);
bool is_absent(const char *path);
/* Returns the content without its final newline, or NULL if it is empty or unreadable. */
char *read_text(const char *path);
/* @pattern may have braces. */
glob_t find_paths(const char *pattern);

#endif /* KDTLS_DOCTOR_TEXT_H */
