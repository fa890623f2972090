// SPDX-License-Identifier: MIT
#include "openconnect/form.h"
#include "parsing.h"

#define OPEN "<config-auth><auth>"
#define CLOSE "</auth></config-auth>"

static struct form_reply reply;

static bool parses(const char *xml)
{
	return form_parse(&reply, xml, strlen(xml));
}

static void a_reply_gives_its_fields(void **state)
{
	assert_true(parses("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
			   "<config-auth client=\"vpn\" type=\"auth-reply\">\n"
			   "<version who=\"vpn\">v9.12</version>\n"
			   "<auth><username>j\xc3\xbcrgen</username>\n"
			   "<password> a&amp;&#60;<![CDATA[&]]><!-- x -->b </password>" CLOSE));
	assert_string_equal(reply.user, "j\xc3\xbcrgen");
	assert_string_equal(reply.password, " a&<&b ");
	assert_true(parses(OPEN "<password/>" CLOSE));
	assert_true(reply.has_password && !*reply.password && !*reply.user);
}

static void fields_count_only_in_their_place(void **state)
{
	assert_true(parses(
		"<config-auth><password>a</password><auth><x><password>b</password></x></auth>\n"
		"<opaque><username>c</username></opaque></config-auth>"));
	assert_true(!reply.has_password && !*reply.user);
}

static void fields_are_limited(void **state)
{
	assert_true(parses(padded(OPEN "<username>", MAX_USER_NAME, "</username>" CLOSE)));
	assert_int_equal(strlen(reply.user), MAX_USER_NAME);
	assert_false(parses(padded(OPEN "<username>", MAX_USER_NAME, "&amp;</username>" CLOSE)));
	assert_true(parses(padded(OPEN "<password>", MAX_PASSWORD, "</password>" CLOSE)));
	assert_int_equal(strlen(reply.password), MAX_PASSWORD);
	assert_false(parses(padded(OPEN "<password>", MAX_PASSWORD + 1, "</password>" CLOSE)));
}

static void other_documents_are_refused(void **state)
{
	assert_false(form_parse(&reply, NULL, 0));
	assert_false(parses("username=ann&password=x"));
	assert_false(parses("<auth/>"));
	assert_false(parses(OPEN));
	assert_false(parses(OPEN "<username>a</username><username>b</username>" CLOSE));
	assert_false(parses(OPEN "<password/></auth><auth><password/>" CLOSE));
	assert_false(parses(OPEN "<username>a<b/>c</username>" CLOSE));
	assert_false(parses(OPEN "<username>a&#0;b</username>" CLOSE));
	assert_false(parses(OPEN "<username>\xff</username>" CLOSE));
	assert_false(parses("<!DOCTYPE config-auth [<!ENTITY a \"b\">]>" OPEN CLOSE));
	assert_true(parses(OPEN "<a><a><a><a><a><a/></a></a></a></a></a>" CLOSE));
	assert_false(parses(OPEN "<a><a><a><a><a><a><a/></a></a></a></a></a></a>" CLOSE));
}

static void a_user_name_is_no_path_or_option(void **state)
{
	assert_true(is_user_name("ann-lee@example.org") && is_user_name("DOMAIN\\ann lee"));
	assert_true(is_user_name(padded("", MAX_USER_NAME, "")));
	assert_false(is_user_name(padded("", MAX_USER_NAME + 1, "")));
	assert_false(is_user_name("") || is_user_name("-f") || is_user_name("../ann"));
	assert_false(is_user_name("a\nb") || is_user_name("a\x1f") || is_user_name("a\x7f"));
}

static void assert_document(char *xml, const char *part)
{
	assert_true(parses(xml));
	assert_non_null(strstr(xml, part));
	free(xml);
}

static void any_prompt_makes_a_valid_document(void **state)
{
	char all[256] = "";

	for (int i = 1; i < 256; i++)
		all[i - 1] = i;
	assert_document(form_ask_answer(all, all), "id=\"challenge\"");
	assert_document(form_ask_answer("", "\"/><a"), "label=\"&#34;/&#62;&#60;a\"");
	assert_document(form_ask_password("a&b"), "<error>a&#38;b</error>");
	assert_document(form_ask_password(NULL), "name=\"username\"");
	assert_document(form_success(), "type=\"complete\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reply_gives_its_fields),
		cmocka_unit_test(fields_count_only_in_their_place),
		cmocka_unit_test(fields_are_limited),
		cmocka_unit_test(other_documents_are_refused),
		cmocka_unit_test(a_user_name_is_no_path_or_option),
		cmocka_unit_test(any_prompt_makes_a_valid_document),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
