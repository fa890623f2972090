// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>

#include "util/file.h"

/* Room for a million pre-shared keys. */
#define MAX_SIZE (128 << 20)

int kdtls_file_fail(const struct kdtls_file *file, struct kdtls_error *err, const char *fmt, ...)
{
	char problem[sizeof(err->text)];
	va_list args;

	va_start(args, fmt);
	vsnprintf(problem, sizeof(problem), fmt, args);
	va_end(args);
	return kdtls_error_set(err, KDTLS_ERROR_FILE, EINVAL, "the %s %s %s %s", file->what,
			       file->form, file->path, problem);
}

size_t kdtls_file_line(const struct kdtls_file *file, size_t offset)
{
	struct kdtls_line line = {};

	while (kdtls_line_next(&line, file->text.data, file->text.len) && line.next <= offset)
		;
	return line.number;
}

static int fail_encoding(const struct kdtls_file *file, struct kdtls_error *err)
{
	return kdtls_file_fail(file, err, "is not valid UTF-16; save it as UTF-8");
}

int kdtls_file_read(struct kdtls_file *file, const char *path, const char *what,
		    struct kdtls_error *err)
{
	int errnum;

	*file = (struct kdtls_file){ .path = path, .what = what, .form = "file" };
	if (!path)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL, "no %s file was named",
				       what);
	errnum = -kdtls_text_read(&file->text, path, MAX_SIZE);
	if (!errnum)
		return 0;
	if (errnum == EILSEQ)
		return fail_encoding(file, err);
	if (errnum == ENOMEM)
		return kdtls_error_nomem(err);
	errno = errnum;
	return kdtls_error_set(err, KDTLS_ERROR_FILE, errnum, "cannot read the %s file %s: %m; %s",
			       what, path,
			       errnum == EACCES ? "check its owner and mode" : "check the path");
}

int kdtls_file_copy(struct kdtls_file *file, const char *name, const char *what, const void *data,
		    size_t len, struct kdtls_error *err)
{
	int errnum;

	*file = (struct kdtls_file){ .path = name, .what = what, .form = "data" };
	if (!name || !data || len > MAX_SIZE)
		return kdtls_error_set(err, KDTLS_ERROR_USAGE, EINVAL,
				       "%s data needs a name, and a buffer of at most 128 MB",
				       what);
	errnum = -kdtls_text_copy(&file->text, data, len);
	if (errnum == EILSEQ)
		return fail_encoding(file, err);
	return errnum ? kdtls_error_nomem(err) : 0;
}

void kdtls_file_release(struct kdtls_file *file)
{
	kdtls_text_release(&file->text);
}
