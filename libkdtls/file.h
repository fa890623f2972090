/* SPDX-License-Identifier: MIT */
/* Reading the small files of a configuration, which may hold secrets. */
#ifndef LIBKDTLS_FILE_H
#define LIBKDTLS_FILE_H

#include "error.h"

#define KDTLS_UTF8_BOM "\xef\xbb\xbf"

/**
 * struct kdtls_file - a file's content
 * @path: the caller's string
 * @what: the file's purpose, for messages
 * @form: "file", or "data" for what came from memory
 * @data: with a NUL after it; text that had a byte-order mark is now plain UTF-8
 * @len: of @data
 */
struct kdtls_file {
	const char *path;
	const char *what;
	const char *form;
	char *data;
	size_t len;
};

/* Release @file whatever this returns. */
int kdtls_file_read(struct kdtls_file *file, const char *path, const char *what,
		    struct kdtls_error *err);
/* The same for content that is in memory, and that messages call @name. */
int kdtls_file_copy(struct kdtls_file *file, const char *name, const char *what, const void *data,
		    size_t len, struct kdtls_error *err);
void kdtls_file_release(struct kdtls_file *file);

/* The number of the line that has the byte at @offset. */
size_t kdtls_file_line(const struct kdtls_file *file, size_t offset);

/* Fails with "the WHAT FORM PATH ", and then @fmt. */
__printf(3, 4) int kdtls_file_fail(const struct kdtls_file *file, struct kdtls_error *err,
				   const char *fmt, ...);

#endif /* LIBKDTLS_FILE_H */
