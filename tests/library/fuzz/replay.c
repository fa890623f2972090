// SPDX-License-Identifier: MIT
/* Runs a target on its corpus, in which each line is an input in base64. It needs no clang. */
#include <openssl/evp.h>

#include "fuzz.h"

static void the_corpus_passes(void **state)
{
	char path[128], *corpus, *rest, *line;
	unsigned int count = 0;

	snprintf(path, sizeof(path), "tests/library/fuzz/corpus/%s", program_invocation_short_name);
	corpus = slurp(path, NULL);
	for (rest = corpus; (line = strsep(&rest, "\n")) && *line; count++) {
		size_t padding = strlen(line) - strcspn(line, "=");
		u8 *input = malloc(strlen(line));
		int len = EVP_DecodeBlock(input, (u8 *)line, strlen(line));

		assert_true(len > 0);
		input = realloc(input, len - padding);
		LLVMFuzzerTestOneInput(input, len - padding);
		free(input);
	}
	free(corpus);
	assert_true(count);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_corpus_passes) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
