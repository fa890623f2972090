// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "util/folder.h"

bool kdtls_is_folder(const char *path)
{
	struct stat status;

	return path && !stat(path, &status) && S_ISDIR(status.st_mode);
}

/* Returns 1 for a file, 0 for a folder, or -1. A dangling link fails: it may be a lost CRL. */
static int read_entry(const char *path, const char *what, kdtls_file_fn *visit, void *arg,
		      struct kdtls_error *err)
{
	struct kdtls_file file __cleanup(kdtls_file_release) = {};
	struct stat status;

	if (stat(path, &status) || S_ISREG(status.st_mode))
		return kdtls_file_read(&file, path, what, err) ?: visit(arg, &file, err) ?: 1;
	if (S_ISDIR(status.st_mode))
		return 0;
	return kdtls_error_set(err, KDTLS_ERROR_FILE, EINVAL,
			       "%s is not a regular file; remove it from the %s folder", path,
			       what);
}

int kdtls_folder_read(const char *path, const char *what, kdtls_file_fn *visit, void *arg,
		      struct kdtls_error *err)
{
	struct dirent **entries;
	int count = scandir(path, &entries, NULL, versionsort), found = 0;

	if (count < 0)
		return kdtls_error_set(err, KDTLS_ERROR_FILE, errno,
				       "cannot read the %s folder %s: %m; check its owner and mode",
				       what, path);
	for (int i = 0; i < count; i++) {
		char *name;

		if (found >= 0 &&
		    asprintf(&name, "%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/",
			     entries[i]->d_name) < 0)
			found = kdtls_error_nomem(err);
		if (found >= 0) {
			found = read_entry(name, what, visit, arg, err) ?: found;
			free(name);
		}
		free(entries[i]);
	}
	free(entries);
	if (!found)
		return kdtls_error_set(err, KDTLS_ERROR_FILE, EINVAL,
				       "the %s folder %s holds no file; fill it, or name another",
				       what, path);
	return found < 0 ? -1 : 0;
}
