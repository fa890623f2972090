// SPDX-License-Identifier: MIT
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <openssl/asn1.h>
#include <openssl/err.h>

#include "util/error.h"

/* One entry of OpenSSL's error queue, in a list that starts with the oldest. */
struct kdtls_saved_error {
	struct kdtls_saved_error *next;
	unsigned long code;
	char *file;
	char *function;
	char *data;
	int line;
};

/* Control characters, and those that hide, reorder or break text. */
static const struct {
	unsigned long first, last;
} unprintable[] = {
	{ 0x0000, 0x009f }, { 0x00ad, 0x00ad }, { 0x061c, 0x061c },	{ 0x180e, 0x180e },
	{ 0x200b, 0x200f }, { 0x2028, 0x202e }, { 0x2060, 0x206f },	{ 0xd800, 0xf8ff },
	{ 0xfeff, 0xfeff }, { 0xfff0, 0xffff }, { 0xe0000, ULONG_MAX },
};

/* The length of the printable non-ASCII character that @text starts with, or 0. */
static size_t printable_utf8_len(const char *text)
{
	unsigned long code;
	int len = UTF8_getc((const u8 *)text, strlen(text), &code);

	if (len <= 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(unprintable); i++) {
		if (code >= unprintable[i].first && code <= unprintable[i].last)
			return 0;
	}
	return len;
}

static void escape_all_but_utf8(char *out, size_t size, const char *text)
{
	while (*text) {
		size_t kept = printable_utf8_len(text);
		size_t len = kept ?: kdtls_escape(out, size, text, 1, NULL);

		if (len >= size)
			break;
		memcpy(out, text, kept);
		text += kept ?: 1;
		out += len;
		size -= len;
	}
	*out = '\0';
}

int kdtls_error_set(struct kdtls_error *err, int kind, int errnum, const char *fmt, ...)
{
	struct kdtls_error error = { .kind = kind, .errnum = errnum, .alert = -1 };
	char raw[sizeof(error.text)];
	va_list args;

	va_start(args, fmt);
	vsnprintf(raw, sizeof(raw), fmt, args);
	va_end(args);
	/*
	 * Escaping stops a name from controlling a terminal or forging a log line. Non-ASCII is
	 * escaped too, so that a peer's name cannot imitate another. An error about a file holds
	 * only the user's own text, and so keeps its UTF-8.
	 */
	if (kind == KDTLS_ERROR_FILE)
		escape_all_but_utf8(error.text, sizeof(error.text), raw);
	else
		kdtls_escape(error.text, sizeof(error.text), raw, strlen(raw), NULL);
	return kdtls_error_copy(err, &error);
}

int kdtls_error_copy(struct kdtls_error *err, const struct kdtls_error *cause)
{
	if (err)
		*err = *cause;
	errno = cause->errnum;
	return -1;
}

int kdtls_error_nomem(struct kdtls_error *err)
{
	return kdtls_error_set(err, KDTLS_ERROR_SYSTEM, ENOMEM, "out of memory");
}

int kdtls_error_rng(struct kdtls_error *err)
{
	return kdtls_error_set(err, KDTLS_ERROR_SYSTEM, EIO, "cannot get random numbers: %s",
			       kdtls_openssl_reason());
}

int kdtls_error_errno(struct kdtls_error *err, const char *failure)
{
	return kdtls_error_set(err, KDTLS_ERROR_SYSTEM, errno, "%s: %m%s", failure,
			       errno == EMFILE ? "; raise the limit with ulimit -n" : "");
}

/* Neither sign is enough: a failed system call replaces errno, and OpenSSL drops some errors. */
bool kdtls_openssl_lacked_memory(void)
{
	bool lacked = errno == ENOMEM;
	unsigned long code;

	while ((code = ERR_get_error()))
		lacked |= ERR_GET_REASON(code) == ERR_R_MALLOC_FAILURE;
	if (lacked)
		errno = ENOMEM;
	return lacked;
}

const char *kdtls_openssl_reason(void)
{
	return ERR_reason_error_string(ERR_peek_error()) ?: "internal error";
}

struct kdtls_saved_error *kdtls_errors_save(void)
{
	struct kdtls_saved_error *head = NULL, **tail = &head;
	const char *file, *function, *data;
	unsigned long code;
	int line, flags;

	while ((code = ERR_get_error_all(&file, &line, &function, &data, &flags))) {
		struct kdtls_saved_error *entry = calloc(1, sizeof(*entry));

		if (!entry)
			continue;
		entry->code = code;
		entry->line = line;
		entry->file = strdup(file);
		entry->function = strdup(function);
		entry->data = flags & ERR_TXT_STRING ? strdup(data) : NULL;
		*tail = entry;
		tail = &entry->next;
	}
	return head;
}

void kdtls_errors_restore(struct kdtls_saved_error **app_errors)
{
	int errnum = errno;

	/* Clearing visits every slot, even of an empty queue. */
	if (ERR_peek_error())
		ERR_clear_error();
	while (*app_errors) {
		struct kdtls_saved_error *entry = *app_errors;

		ERR_new();
		ERR_set_debug(entry->file, entry->line, entry->function);
		ERR_set_error(ERR_GET_LIB(entry->code),
			      ERR_GET_REASON(entry->code) | ERR_GET_RFLAGS(entry->code),
			      entry->data ? "%s" : NULL, entry->data);
		*app_errors = entry->next;
		free(entry->file);
		free(entry->function);
		free(entry->data);
		free(entry);
	}
	errno = errnum;
}
