// SPDX-License-Identifier: MIT
#include "parsing.h"

#define POST "POST / HTTP/1.1\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"
#define FRAME "STF\1"

static struct http_message message;

static ssize_t feed(enum http_parser_type type, const char *text, size_t step)
{
	http_free(&message);
	return feed_in_steps(&message, type, text, strlen(text), step);
}

/* All but the last @rest bytes are one message. */
static void assert_whole(enum http_parser_type type, const char *text, size_t step, size_t rest)
{
	assert_int_equal(feed(type, text, step), strlen(text) - rest);
	assert_true(message.is_complete);
}

static void assert_refused(enum http_parser_type type, const char *text, enum http_status status)
{
	for (size_t step = 1; step < 4 * MAX_RESPONSE_HEAD; step *= 128) {
		if (step < strlen(text) / 30000)
			continue;
		assert_int_equal(feed(type, text, step), -1);
		assert_int_equal(message.refusal, status);
	}
}

static void assert_header(const char *name, const char *value)
{
	assert_string_equal(http_header(&message, name) ?: "(none)", value);
}

static void any_split_gives_the_same_request(void **state)
{
	const char *text = POST
		"Cookie: a\r\nX: Y\r\ncOOKIE:  b c\r\nContent-Length: 4\r\n\r\nbodyPOST";

	for (size_t step = 1; step <= strlen(text); step++) {
		const char *second;

		assert_whole(HTTP_REQUEST, text, step, strlen("POST"));
		assert_header("cookie", "a");
		assert_header("Y", "(none)");
		second = http_next_header(&message, "Cookie", http_header(&message, "Cookie"));
		assert_string_equal(second, "b c");
		assert_null(http_next_header(&message, "Cookie", second));
		assert_string_equal(message.body.data, "body");
	}
}

static void empty_values_keep_the_headers_apart(void **state)
{
	const char *text = POST "A:\r\nB: \r\nC: 1\r\nD:\r\n\r\n";

	for (size_t step = 1; step <= strlen(text); step++) {
		assert_whole(HTTP_REQUEST, text, step, 0);
		assert_header("A", "");
		assert_header("B", "");
		assert_header("C", "1");
		assert_header("D", "");
	}
	assert_whole(HTTP_REQUEST, POST "\r\n", 1, 0);
	assert_header("A", "(none)");
}

static void a_folded_line_is_no_header(void **state)
{
	const char *text = POST "A: 1\r\n B: 2\r\nC: 3\r\n\r\n";

	for (size_t step = 1; step <= strlen(text); step++) {
		assert_whole(HTTP_REQUEST, text, step, 0);
		assert_header("A", "1 B: 2");
		assert_header("B", "(none)");
		assert_header("C", "3");
	}
}

/* RFC 9110, section 5.5 */
static void blanks_around_a_value_are_not_part_of_it(void **state)
{
	const char *text = "HTTP/1.1 200 OK\r\nA: \t1 2 \t\r\nB: 3 \r\n\r\n";

	for (size_t step = 1; step <= strlen(text); step++) {
		assert_whole(HTTP_RESPONSE, text, step, 0);
		assert_header("A", "1 2");
		assert_header("B", "3");
	}
}

static void chunks_are_joined_and_trailers_ignored(void **state)
{
	const char *text = CHUNKED "2;x=y\r\nbo\r\n2\r\ndy\r\n0\r\nCookie: late\r\n\r\nPOST";

	for (size_t step = 1; step <= strlen(text); step++) {
		assert_whole(HTTP_REQUEST, text, step, strlen("POST"));
		assert_string_equal(message.body.data, "body");
		assert_header("Cookie", "(none)");
		assert_header("Transfer-Encoding", "chunked");
	}
}

static void frames_may_follow_the_head_at_once(void **state)
{
	for (size_t step = 1; step < 80; step++) {
		assert_whole(HTTP_REQUEST,
			     "CONNECT /CSCOSSLC/tunnel HTTP/1.1\r\nA: 1\r\n\r\n" FRAME, step,
			     strlen(FRAME));
		assert_whole(HTTP_RESPONSE, "HTTP/1.1 200 CONNECTED\r\nA: 1\r\n\r\n" FRAME, step,
			     strlen(FRAME));
		assert_whole(HTTP_RESPONSE, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n" FRAME,
			     step, strlen(FRAME));
	}
}

static const char *head_of(const char *start, size_t len)
{
	return padded(start, len - strlen(start) - strlen("\r\n\r\n"), "\r\n\r\n");
}

static void heads_are_limited(void **state)
{
	assert_whole(HTTP_REQUEST, head_of(POST "A: ", MAX_REQUEST_HEAD), 1, 0);
	assert_whole(HTTP_REQUEST, head_of(POST "A: ", MAX_REQUEST_HEAD), SIZE_MAX, 0);
	assert_refused(HTTP_REQUEST, head_of(POST "A: ", MAX_REQUEST_HEAD + 1), 431);
	assert_refused(HTTP_REQUEST, padded("POST /", MAX_REQUEST_HEAD, ""), 431);
	assert_whole(HTTP_RESPONSE, head_of("HTTP/1.1 200 OK\r\nA: ", MAX_RESPONSE_HEAD), 16384, 0);
	assert_refused(HTTP_RESPONSE, head_of("HTTP/1.1 200 OK\r\nA: ", MAX_RESPONSE_HEAD + 1),
		       431);
}

static void bodies_are_limited(void **state)
{
	assert_whole(HTTP_REQUEST, padded(POST "Content-Length: 8192\r\n\r\n", 8192, ""), 1000, 0);
	assert_int_equal(message.body.len, 8192);
	assert_refused(HTTP_REQUEST, POST "Content-Length: 8193\r\n\r\n", 413);
	assert_whole(HTTP_REQUEST, padded(CHUNKED "2000\r\n", 8192, "\r\n0\r\n\r\n"), 1000, 0);
	assert_refused(HTTP_REQUEST, padded(CHUNKED "2000\r\n", 8192, "\r\n1\r\nx"), 413);
	assert_refused(HTTP_REQUEST, padded(CHUNKED "1;", 25000, ""), 413);
	assert_refused(HTTP_REQUEST, padded(CHUNKED "0\r\nA: ", 25000, ""), 413);
}

static void malformed_requests_are_refused(void **state)
{
	static const char with_nul[] = POST "A: 1\0Cookie\0002\r\n\r\n";

	assert_refused(HTTP_REQUEST, "\x16\3\1", 400);
	assert_refused(HTTP_REQUEST, POST "No colon\r\n\r\n", 400);
	assert_refused(HTTP_REQUEST, POST "Content-Length: -1\r\n\r\n", 400);
	assert_refused(HTTP_REQUEST, POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", 400);
	assert_refused(HTTP_REQUEST, POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
		       400);
	assert_refused(HTTP_REQUEST, CHUNKED "x\r\n", 400);
	for (size_t step = 1; step < sizeof(with_nul); step++) {
		http_free(&message);
		assert_int_equal(feed_in_steps(&message, HTTP_REQUEST, with_nul,
					       sizeof(with_nul) - 1, step),
				 -1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_split_gives_the_same_request),
		cmocka_unit_test(empty_values_keep_the_headers_apart),
		cmocka_unit_test(a_folded_line_is_no_header),
		cmocka_unit_test(blanks_around_a_value_are_not_part_of_it),
		cmocka_unit_test(chunks_are_joined_and_trailers_ignored),
		cmocka_unit_test(frames_may_follow_the_head_at_once),
		cmocka_unit_test(heads_are_limited),
		cmocka_unit_test(bodies_are_limited),
		cmocka_unit_test(malformed_requests_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
