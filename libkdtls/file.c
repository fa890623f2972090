// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <iconv.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <openssl/crypto.h>

#include "file.h"

#define FIRST_SIZE 4096
/* Room for a million pre-shared keys. */
#define MAX_SIZE (128 << 20)

int kdtls_file_fail(const struct kdtls_file *file, struct kdtls_error *err, const char *fmt, ...)
{
	char fault[sizeof(err->text)];
	va_list args;

	va_start(args, fmt);
	vsnprintf(fault, sizeof(fault), fmt, args);
	va_end(args);
	return kdtls_fail(err, KDTLS_ERROR_FILE, EINVAL, "the %s %s %s %s", file->what, file->form,
			  file->path, fault);
}

size_t kdtls_file_line(const struct kdtls_file *file, size_t offset)
{
	size_t line = 1;

	for (const char *at = file->data; at < file->data + offset; at++)
		line += *at == '\n' || (*at == '\r' && at[1] != '\n');
	return line;
}

/* Does not trust the size that stat() gives, so that a pipe works too. */
static int read_all(struct kdtls_file *file, int fd)
{
	size_t size = 0;
	ssize_t got;

	do {
		if (file->len == size) {
			char *larger;

			if (size == MAX_SIZE)
				return -EFBIG;
			size = size ? 2 * size : FIRST_SIZE;
			larger = OPENSSL_clear_realloc(file->data, file->len, size + 1);
			if (!larger)
				return -ENOMEM;
			file->data = larger;
		}
		got = TEMP_FAILURE_RETRY(read(fd, file->data + file->len, size - file->len));
		if (got < 0)
			return -errno;
		file->len += got;
	} while (got);
	file->data[file->len] = '\0';
	return 0;
}

static int convert_to_utf8(struct kdtls_file *file, const char *encoding)
{
	size_t size = 2 * file->len, in_left = file->len, out_left = size;
	char *text = OPENSSL_zalloc(size + 1), *in = file->data, *out = text;
	iconv_t converter;
	int result = 0;

	if (!text)
		return -ENOMEM;
	converter = iconv_open("UTF-8", encoding);
	if (converter == (iconv_t)-1 ||
	    iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1)
		result = -EILSEQ;
	if (converter != (iconv_t)-1)
		iconv_close(converter);
	kdtls_file_release(file);
	file->data = text;
	file->len = size - out_left;
	return result;
}

static int remove_byte_order_mark(struct kdtls_file *file)
{
	if (!strncmp(file->data, "\xff\xfe", 2) || !strncmp(file->data, "\xfe\xff", 2)) {
		/* PEM that was appended in UTF-8 would turn into other letters, and be skipped. */
		if (memmem(file->data, file->len, "-----", strlen("-----")))
			return -EILSEQ;
		return convert_to_utf8(file, "UTF-16");
	}
	/* Blanked, not removed, so that the whole buffer is still wiped. */
	if (!strncmp(file->data, KDTLS_UTF8_BOM, 3))
		memset(file->data, ' ', 3);
	return 0;
}

static int apply_byte_order_mark(struct kdtls_file *file, struct kdtls_error *err)
{
	int result = remove_byte_order_mark(file);

	if (result == -ENOMEM)
		return kdtls_fail_memory(err);
	return result ? kdtls_file_fail(file, err, "is not valid UTF-16; save it as UTF-8") : 0;
}

int kdtls_file_read(struct kdtls_file *file, const char *path, const char *what,
		    struct kdtls_error *err)
{
	int fd, errnum;

	*file = (struct kdtls_file){ .path = path, .what = what, .form = "file" };
	if (!path)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL, "no %s file was named", what);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	errnum = fd < 0 ? errno : -read_all(file, fd);
	if (fd >= 0)
		close(fd);
	if (!errnum)
		return apply_byte_order_mark(file, err);
	errno = errnum;
	return kdtls_fail(err, KDTLS_ERROR_FILE, errnum, "cannot read the %s file %s: %m; check %s",
			  what, path, errnum == EACCES ? "its owner and mode" : "the path");
}

int kdtls_file_copy(struct kdtls_file *file, const char *name, const char *what, const void *data,
		    size_t len, struct kdtls_error *err)
{
	*file = (struct kdtls_file){ .path = name, .what = what, .form = "data" };
	if (!name || !data || len > MAX_SIZE)
		return kdtls_fail(err, KDTLS_ERROR_USAGE, EINVAL,
				  "%s data needs a name, and a buffer of at most 128 MB", what);
	file->data = OPENSSL_zalloc(len + 1);
	if (!file->data)
		return kdtls_fail_memory(err);
	memcpy(file->data, data, len);
	file->len = len;
	return apply_byte_order_mark(file, err);
}

void kdtls_file_release(struct kdtls_file *file)
{
	OPENSSL_clear_free(file->data, file->len);
	file->data = NULL;
	file->len = 0;
}
