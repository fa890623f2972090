// SPDX-License-Identifier: MIT
/* kdtls suites: the names that --ciphers takes. */
#include <stdio.h>
#include <stdlib.h>

#include <kdtls.h>

#include "common/arguments.h"
#include "common/json.h"
#include "inspect/inspect.h"

#define ROW "%-4s %-7s %-45s %s\n"

static const char *version_of(const struct kdtls_suite *suite)
{
	return suite->protocol == DTLS_PROTOCOL_1_3 ? "1.3" : "1.2";
}

static void print_json(void)
{
	const struct kdtls_suite *suite;

	json_array(NULL);
	for (unsigned int i = 0; (suite = kdtls_suite_at(i)); i++) {
		json_object(NULL);
		json_string("name", suite->name);
		json_string("openssl_name", suite->openssl_name);
		json_integer("number", suite->number);
		json_string("dtls", version_of(suite));
		json_boolean("default", suite->is_default);
		json_end();
	}
	json_end();
}

static void print_text(void)
{
	const struct kdtls_suite *suite;

	printf(ROW, "DTLS", "DEFAULT", "IANA", "OPENSSL");
	for (unsigned int i = 0; (suite = kdtls_suite_at(i)); i++)
		printf(ROW, version_of(suite), suite->is_default ? "yes" : "no", suite->name,
		       suite->openssl_name);
}

int run_suites(const struct arguments *args)
{
	expect_no_operands(args);
	if (option_count(args, OPT_JSON))
		print_json();
	else
		print_text();
	return EXIT_SUCCESS;
}
