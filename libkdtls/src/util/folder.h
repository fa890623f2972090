/* SPDX-License-Identifier: MIT */
/* Reading every file of a folder. */
#ifndef LIBKDTLS_UTIL_FOLDER_H
#define LIBKDTLS_UTIL_FOLDER_H

#include "util/file.h"

bool kdtls_is_folder(const char *path);

typedef int kdtls_file_fn(void *arg, struct kdtls_file *file, struct kdtls_error *err);

/*
 * Calls @visit for each file in the folder @path, but does not enter the folders within. Fails at
 * the first that cannot be read or that @visit refuses, and if there is none.
 */
int kdtls_folder_read(const char *path, const char *what, kdtls_file_fn *visit, void *arg,
		      struct kdtls_error *err);

#endif /* LIBKDTLS_UTIL_FOLDER_H */
