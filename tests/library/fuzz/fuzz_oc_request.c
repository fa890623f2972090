// SPDX-License-Identifier: MIT
/* What a stranger sends kdtls-openconnect's server: a request, with its form, cookie and wishes. */
#include "fuzz.h"
#include "openconnect/form.h"
#include "openconnect/terms.h"
#include "parsing.h"

static void check_form(const char *xml, size_t len)
{
	struct form_reply reply;
	char *prompt;

	if (!form_parse(&reply, xml, len))
		return;
	assert_true(strlen(reply.user) <= MAX_USER_NAME && strlen(reply.password) <= MAX_PASSWORD);
	assert_true(reply.has_password || !*reply.password);
	assert_true(!is_user_name(reply.user) || !strpbrk(reply.user, "\r\n/"));
	/* PAM may quote a name in its prompt. */
	prompt = form_ask_answer(reply.password, reply.user);
	assert_true(form_parse(&reply, prompt, strlen(prompt)));
	free(prompt);
}

static void check_request(const struct http_message *request)
{
	char cookie[MAX_COOKIE + 1];
	struct wishes wishes;

	assert_true(request->headers.len <= MAX_REQUEST_HEAD &&
		    request->body.len <= MAX_REQUEST_BODY);
	for (const char *list = NULL; (list = http_next_header(request, "Cookie", list));) {
		if (cookie_find(cookie, list))
			assert_true(*cookie && strstr(list, cookie) && !strpbrk(cookie, "; \r\n"));
	}
	wishes_read(&wishes, request);
	assert_in_range(inner_mtu(AF_INET6, wishes.base_mtu), 1280, 16000);
	check_form(request->body.data, request->body.len);
}

static void assert_same(const struct http_bytes *one, const struct http_bytes *other)
{
	assert_int_equal(one->len, other->len);
	assert_memory_equal(one->data, other->data, one->len);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input input = { data, size };
	size_t step = 1 + take_number(&input, 1);
	struct http_message whole, split;
	ssize_t taken = feed_in_steps(&whole, HTTP_REQUEST, input.data, input.len, SIZE_MAX);
	ssize_t again = feed_in_steps(&split, HTTP_REQUEST, input.data, input.len, step);

	/* Which malformed requests http-parser tolerates depends on the split. */
	if (whole.is_complete && split.is_complete) {
		assert_int_equal(again, taken);
		assert_same(&whole.body, &split.body);
	}
	if (split.is_complete)
		check_request(&split);
	check_form((const char *)input.data, input.len);
	http_free(&whole);
	http_free(&split);
	return 0;
}
