// SPDX-License-Identifier: MIT
#include "parsing.h"

#define PIN "FjA7MFJu/PnPLZlIPI0N2cgJkJZ/5PolglMssg1oIBA="

static struct login_result result;

static void assert_login(const char *text, const char *cookie, const char *pin)
{
	assert_null(read_login(&result, text, strlen(text)));
	assert_string_equal(result.cookie, cookie);
	assert_string_equal(result.pin, pin);
}

static void assert_refused(const char *text, const char *words)
{
	assert_non_null(strstr(read_login(&result, text, strlen(text)) ?: "", words));
	assert_true(!*result.cookie && !*result.pin);
}

static void assert_sample(const char *path, const char *cookie, const char *pin)
{
	char *text = slurp(path, NULL),
	     *edited = slurp(rewrite(text, "\xef\xbb\xbf", "\r\n", false), NULL);

	assert_login(text, cookie, pin);
	assert_login(edited, cookie, pin);
	*strrchr(text, '\n') = '\0';
	assert_login(text, cookie, pin);
	free(edited);
	free(text);
}

/* The samples are real, but for the private key in their first cookie. */
static void the_output_of_openconnect_is_read(void **state)
{
	assert_sample(SAMPLES "authenticate-9.01",
		      "AEpeLrjjagCEyVBBcA2eqtHnH8DnorViv2bS1cK9iXQ=", PIN);
	assert_sample(SAMPLES "authenticate-9.12",
		      "AFCkltqs9UJGP/n5ufQrAOmq+V9ePlsloxbg2Y+yY0g=", PIN);
	assert_sample(SAMPLES "cookieonly-9.01",
		      "AHHke2ZRl/cL67AmnFtdGriVSon+ZFZOz3xgfnF5RDQ=", "");
	assert_sample(SAMPLES "cookieonly-9.12",
		      "AOkXKJcdaq+yKh/L0iI4wZQDb0LeomZ6ztc9vmIHYMo=", "");
}

static void shorter_forms_are_read(void **state)
{
	assert_login("abc=", "abc=", "");
	assert_login("\n \tabc\t\n", "abc", "");
	assert_login("webvpn=abc\n", "abc", "");
	assert_login("FINGERPRINT=pin-sha256:" PIN "\nCOOKIE=\"abc\"\n", "abc", PIN);
	assert_null(read_login(&result, padded("", MAX_COOKIE, ""), MAX_COOKIE));
}

static void anything_else_is_refused(void **state)
{
	assert_refused("\n", "no cookie");
	assert_refused("COOKIE=''\n", "no cookie");
	assert_refused("webvpn=\n", "no cookie");
	assert_refused("HOST='a'\n", "no cookie");
	assert_refused("Login failed\n", "no cookie");
	assert_refused("a\rX-Header:1\n", "no cookie");
	assert_refused("a=1; b=2\n", "no cookie");
	assert_refused(padded("", MAX_COOKIE + 1, ""), "no cookie");
	assert_refused(padded("", 9000, ""), "too long");
	assert_refused("COOKIE=a\nCOOKIE=b\n", "twice");
	assert_refused("COOKIE=a\nreboot\n", "not from openconnect");
	assert_refused("COOKIE=a\nFINGERPRINT='pin-sha256:FjA7'\n", "FINGERPRINT");
	assert_refused("COOKIE=a\nFINGERPRINT='469bb424ec8835944d30bc77c77e8fc1d8e23a42'\n",
		       "FINGERPRINT");
}

static void a_list_gives_only_our_cookie(void **state)
{
	char cookie[MAX_COOKIE + 1];

	assert_true(
		cookie_find(cookie, ";; webvpnc=1;xwebvpn=2; a=webvpn=3;\twebvpn=4 ; webvpn=5"));
	assert_string_equal(cookie, "4");
	assert_false(cookie_find(cookie, "") || cookie_find(cookie, "; ") ||
		     cookie_find(cookie, "webvpn"));
	assert_false(cookie_find(cookie, "webvpn=; a=1") || cookie_find(cookie, "webvpn=\x80"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_output_of_openconnect_is_read),
		cmocka_unit_test(shorter_forms_are_read),
		cmocka_unit_test(anything_else_is_refused),
		cmocka_unit_test(a_list_gives_only_our_cookie),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
