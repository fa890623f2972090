/* SPDX-License-Identifier: MIT */
/*
 * The one reader of text files, for the library, the command and kdtlsd.
 *
 * A file that starts with a UTF-16 byte-order mark (BOM) is converted to UTF-8. Any other is
 * left as it is, since it may be DER or have comments in Latin-1. Files may hold keys, so
 * every buffer is wiped before it is freed.
 */
#ifndef LIBKDTLS_UTIL_TEXT_H
#define LIBKDTLS_UTIL_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* A file's content. @data may hold NULs, and has one more after its @len bytes. */
struct kdtls_text {
	char *data;
	size_t len;
};

/*
 * Reads a file or pipe of at most @max_len bytes. Returns 0 or -errno: -EFBIG if it is longer,
 * and -EILSEQ if it is invalid UTF-16. On failure there is nothing to release.
 */
int kdtls_text_read(struct kdtls_text *text, const char *path, size_t max_len);
/* The same for content that is already in memory. */
int kdtls_text_copy(struct kdtls_text *text, const void *data, size_t len);
void kdtls_text_release(struct kdtls_text *text);

/* The length of the UTF-8 BOM that the @len bytes at @data start with, or 0. */
size_t kdtls_text_bom_len(const char *data, size_t len);

/**
 * struct kdtls_line - an iterator over lines; start with all zeros
 * @number: the line number, from 1
 * @start: the offset of the line, after any BOM, which each of several joined files may have
 * @len: its length, without the LF, CR LF or CR that ends it
 * @next: the offset of the next line
 */
struct kdtls_line {
	size_t number;
	size_t start;
	size_t len;
	size_t next;
};

/* Advances @line within the @len bytes at @data. Returns false after the last line. */
bool kdtls_line_next(struct kdtls_line *line, const char *data, size_t len);

#endif /* LIBKDTLS_UTIL_TEXT_H */
