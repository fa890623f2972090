/* SPDX-License-Identifier: MIT */
/* Strings and small files. Results are allocated, and lack of memory ends the program. */
#ifndef KDTLS_DOCTOR_TEXT_H
#define KDTLS_DOCTOR_TEXT_H

#include <glob.h>
#include <stdarg.h>

#include "../command.h"

#define BLANKS " \t\n"

__printf(1, 2) char *format(const char *fmt, ...);
__printf(1, 0) char *vformat(const char *fmt, va_list args);
char *copy(const char *text);
/* @text as one word of a shell command. */
const char *shell_word(const char *text);
/* The kernel and modprobe take a dash and an underscore in a name for the same. */
char *underscored(const char *name);

/* These take NULL for a text that has nothing. */
bool is(const char *text, const char *expected);
bool contains(const char *text, const char *part);
bool has_word(const char *text, const char *word);
/* The rest of the first line that starts with @start, or NULL. */
char *line_after(const char *text, const char *start);

/* Neither is true of a path that this user may not search. */
bool exists(const char *path);
bool is_absent(const char *path);
/* Without its last newline, or NULL if it cannot be read. */
char *read_text(const char *path);
/* @pattern may have braces. */
glob_t find_paths(const char *pattern);

#endif /* KDTLS_DOCTOR_TEXT_H */
