// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/text.h"

#define FIRST_SIZE 4096
#define UTF8_BOM "\xef\xbb\xbf"
#define PEM_DASHES "-----"

void kdtls_text_release(struct kdtls_text *text)
{
	if (text->data)
		explicit_bzero(text->data, text->len);
	free(text->data);
	*text = (struct kdtls_text){};
}

/* Copies @len bytes to a new buffer of @size. realloc() would not wipe the old one. */
static int replace_buffer(struct kdtls_text *text, const void *data, size_t len, size_t size)
{
	char *buffer = calloc(1, size + 1);

	if (!buffer)
		return -ENOMEM;
	if (len)
		memcpy(buffer, data, len);
	kdtls_text_release(text);
	*text = (struct kdtls_text){ buffer, len };
	return 0;
}

/* Does not use stat(), which gives no size for a pipe or a file in /proc. */
static int read_all(struct kdtls_text *text, int fd, size_t max_len)
{
	size_t size = 0;
	ssize_t got;

	do {
		if (text->len == size) {
			size = size ? 2 * size : FIRST_SIZE;
			if (size >= max_len)
				size = max_len + 1;
			if (replace_buffer(text, text->data, text->len, size))
				return -ENOMEM;
		}
		got = TEMP_FAILURE_RETRY(read(fd, text->data + text->len, size - text->len));
		if (got < 0)
			return -errno;
		text->len += got;
	} while (got && text->len <= max_len);
	return got ? -EFBIG : 0;
}

/* iconv takes the byte order from the BOM, and removes it. */
static int decode(struct kdtls_text *text)
{
	size_t size = 2 * text->len, in_left = text->len, out_left = size;
	char *in = text->data, *utf8, *out;
	iconv_t converter;
	int result = 0;

	if (strncmp(in, "\xff\xfe", 2) && strncmp(in, "\xfe\xff", 2))
		return 0;
	/* A CRL appended in ASCII would decode as other characters, and be skipped as a comment. */
	if (memmem(in, in_left, PEM_DASHES, strlen(PEM_DASHES)))
		return -EILSEQ;
	converter = iconv_open("UTF-8", "UTF-16");
	if (converter == (iconv_t)-1)
		return -EILSEQ;
	utf8 = calloc(1, size + 1);
	out = utf8;
	if (!utf8)
		result = -ENOMEM;
	else if (iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1)
		result = -EILSEQ;
	iconv_close(converter);
	kdtls_text_release(text);
	*text = (struct kdtls_text){ utf8, size - out_left };
	return result;
}

int kdtls_text_read(struct kdtls_text *text, const char *path, size_t max_len)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY), result;

	*text = (struct kdtls_text){};
	if (fd < 0)
		return -errno;
	result = read_all(text, fd, max_len) ?: decode(text);
	close(fd);
	if (result)
		kdtls_text_release(text);
	return result;
}

int kdtls_text_copy(struct kdtls_text *text, const void *data, size_t len)
{
	int result;

	*text = (struct kdtls_text){};
	result = replace_buffer(text, data, len, len) ?: decode(text);
	if (result)
		kdtls_text_release(text);
	return result;
}

size_t kdtls_text_bom_len(const char *data, size_t len)
{
	size_t bom_len = strlen(UTF8_BOM);

	return len >= bom_len && !memcmp(data, UTF8_BOM, bom_len) ? bom_len : 0;
}

bool kdtls_line_next(struct kdtls_line *line, const char *data, size_t len)
{
	size_t end;

	if (line->next >= len)
		return false;
	line->number++;
	line->start = line->next + kdtls_text_bom_len(data + line->next, len - line->next);
	for (end = line->start; end < len && data[end] != '\n' && data[end] != '\r'; end++)
		;
	line->len = end - line->start;
	line->next = end + 1 + (end + 1 < len && data[end] == '\r' && data[end + 1] == '\n');
	return true;
}
