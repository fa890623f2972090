/* SPDX-License-Identifier: MIT */
/* A configuration's files: their text, and error messages that name them. */
#ifndef LIBKDTLS_UTIL_FILE_H
#define LIBKDTLS_UTIL_FILE_H

#include "util/error.h"
#include "util/text.h"

/**
 * struct kdtls_file - a file's content, and what messages call it
 * @path: borrowed from the caller
 * @what: the file's purpose, such as "CA"
 * @form: "file", or "data" if it came from memory
 * @text: the content
 * @password: decrypts the content, or NULL; borrowed from the caller, who sets it after reading
 */
struct kdtls_file {
	const char *path;
	const char *what;
	const char *form;
	struct kdtls_text text;
	const char *password;
};

/* Release @file even if this fails. */
int kdtls_file_read(struct kdtls_file *file, const char *path, const char *what,
		    struct kdtls_error *err);
/* The same for content in memory, which messages call @name. */
int kdtls_file_copy(struct kdtls_file *file, const char *name, const char *what, const void *data,
		    size_t len, struct kdtls_error *err);
void kdtls_file_release(struct kdtls_file *file);

/* The number of the line that holds the byte at @offset. */
size_t kdtls_file_line(const struct kdtls_file *file, size_t offset);

/* Fails with "the WHAT FORM PATH ", followed by @fmt. */
__printf(3, 4) int kdtls_file_fail(const struct kdtls_file *file, struct kdtls_error *err,
				   const char *fmt, ...);

#endif /* LIBKDTLS_UTIL_FILE_H */
