/* SPDX-License-Identifier: MIT */
/* What the tests of kdtls-openconnect's parsers share with their fuzzers. */
#ifndef TESTS_OPENCONNECT_PARSING_H
#define TESTS_OPENCONNECT_PARSING_H

#include <sys/param.h>

#include "openconnect/cookie.h"
#include "openconnect/http.h"
#include "support.h"

#define SAMPLES "tests/cli/openconnect/guards/samples/"

/* Feeds a new @message with pieces of @step bytes. Returns how many it has taken, or -1. */
static inline ssize_t feed_in_steps(struct http_message *message, enum http_parser_type type,
				    const void *bytes, size_t len, size_t step)
{
	size_t done = 0;

	http_init(message, type);
	while (done < len && !message->is_complete) {
		size_t size = MIN(step, len - done);
		/* In its own allocation, so that ASan sees any overread */
		char *piece = memcpy(malloc(size), (const char *)bytes + done, size);
		ssize_t taken = http_feed(message, piece, size);

		free(piece);
		if (taken < 0)
			return -1;
		assert_true((size_t)taken == size || message->is_complete);
		done += taken;
	}
	return done;
}

static inline const char *read_login(struct login_result *result, const void *text, size_t len)
{
	FILE *input = fmemopen((void *)text, len, "r");
	const char *problem = login_result_read(result, input);

	fclose(input);
	return problem;
}

/* Puts @count letters between two texts. The result lasts until the next call. */
static inline const char *padded(const char *start, size_t count, const char *end)
{
	static char text[2 * MAX_RESPONSE_HEAD];

	strcpy((char *)memset(stpcpy(text, start), 'x', count) + count, end);
	return text;
}

#endif /* TESTS_OPENCONNECT_PARSING_H */
