// SPDX-License-Identifier: MIT
#include <err.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <openssl/ssl.h>

#include "cases.h"

#define MAX_AT_ONCE 64

static struct test_case *cases;
static int case_count;
static atomic_int next_case;
/* Protected by the lock of standard output. */
static int results, failures;

void cases_add(struct test_case test, const char *format, ...)
{
	int len = sprintf(test.title, "%s of %s, DTLS %s %s: ", side_name(test.ours),
			  stack_name(test.peer), test.scenario->version, test.scenario->name);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(test.title + len, sizeof(test.title) - len, format, arguments);
	va_end(arguments);
	if (fnmatch(getenv("PEERS_ONLY") ?: "*", test.title, FNM_EXTMATCH))
		return;
	cases = reallocarray(cases, case_count + 1, sizeof(*cases));
	cases[case_count++] = test;
}

void case_add(bool (*run)(struct test_case *), enum side ours, enum stack peer,
	      const struct scenario *scenario, const char *title)
{
	cases_add((struct test_case){ run, ours, peer, .scenario = scenario }, "%s", title);
}

bool case_skip(struct test_case *test, struct fixture *fixture, const char *reason)
{
	size_t len = strlen(test->title);

	snprintf(test->title + len, sizeof(test->title) - len, " # SKIP %s", reason);
	fixture_end(fixture, NULL);
	return true;
}

void cases_result(bool passed, const char *title, const char *diagnosis)
{
	flockfile(stdout);
	failures += !passed;
	printf("%sok %d - %s\n", passed ? "" : "not ", ++results, title);
	while (*diagnosis) {
		int len = strcspn(diagnosis, "\n");

		printf("# %.*s\n", len, diagnosis);
		diagnosis += len + !!diagnosis[len];
	}
	fflush(stdout);
	funlockfile(stdout);
}

static void *work(void *unused)
{
	for (int index = next_case++; index < case_count; index = next_case++) {
		struct test_case *test = &cases[index];
		char *diagnosis;
		size_t len;
		bool passed;

		test->diagnosis = open_memstream(&diagnosis, &len);
		passed = test->run(test);
		fclose(test->diagnosis);
		cases_result(passed, test->title, diagnosis);
		free(diagnosis);
	}
	return NULL;
}

void cases_run(int at_once)
{
	pthread_t threads[MAX_AT_ONCE];

#ifndef DTLS1_3_VERSION
	puts("1..0 # SKIP the library was built without DTLS 1.3");
	exit(0);
#endif
	stacks_start();
	for (int i = 0; i < at_once; i++) {
		if (i == MAX_AT_ONCE || pthread_create(&threads[i], NULL, work, NULL))
			errx(1, "cannot start a thread");
	}
	while (at_once--)
		pthread_join(threads[at_once], NULL);
}

int cases_end(void)
{
	printf("1..%d\n", results);
	return !!failures;
}
