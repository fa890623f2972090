// SPDX-License-Identifier: MIT
/* Usage: test_socket [--list] [PATTERN...], with shell patterns for subject/test/suite/family. */
#include <fnmatch.h>
#include <signal.h>
#include <sys/personality.h>

#include "harness.h"
#include "network.h"
#include "process.h"

#define MAX_CASES 4096
#define WATCHDOG_S 180
#define EXIT_USAGE 2

struct test_case {
	char *name;
	void (*body)(void);
	const struct suite *suite;
	const struct family *family;
};

struct block {
	struct block *next;
	max_align_t memory[];
};

u8 pattern[PATTERN_LEN];

static struct test_case test_cases[MAX_CASES];
static size_t test_count;
static const struct test_case *running;
static struct block *blocks;
static int first_test_fd;

static bool in_scope(const struct suite *candidate, unsigned int scope)
{
	bool is_default = candidate == suites || candidate[-1].version != candidate->version;

	if (!(scope & (candidate->version == DTLS_PROTOCOL_1_3 ? ON_1_3 : ON_1_2)))
		return false;
	return is_default || (scope & EACH_CIPHER);
}

void register_test(const char *file, const char *name, void (*body)(void), unsigned int scope)
{
	bool name_suite = (scope & ~EACH_FAMILY) != ONCE, name_family = scope & EACH_FAMILY;
	const char *subject = basename(file);

	for (const struct suite *s = suites; s->name; s++) {
		for (const struct family *f = families; f->name; f++) {
			struct test_case entry = { NULL, body, s, f };

			if (!in_scope(s, scope) || (f != families && !name_family))
				continue;
			if (test_count == MAX_CASES ||
			    asprintf(&entry.name, "%.*s/%s%s%s%s%s", (int)strcspn(subject, "."),
				     subject, name, name_suite ? "/" : "",
				     name_suite ? s->name : "", name_family ? "/" : "",
				     name_family ? f->name : "") < 0)
				abort();
			test_cases[test_count++] = entry;
		}
	}
}

static void fail_call(long result, int error, const char *call, const char *wanted,
		      const char *file, int line)
{
	char text[512];

	if (result < 0)
		snprintf(text, sizeof(text), "%s gave %s%s", call, strerrorname_np(error), wanted);
	else
		snprintf(text, sizeof(text), "%s gave %ld%s", call, result, wanted);
	_assert_true(false, text, file, line);
}

long check_success(long result, const char *call, const char *file, int line)
{
	if (result < 0)
		fail_call(result, errno, call, "", file, line);
	return result;
}

void check_result(long result, long wanted, const char *call, const char *file, int line)
{
	int error = errno;
	char text[64];

	if ((result < 0 ? -error : result) == wanted)
		return;
	if (wanted < 0)
		snprintf(text, sizeof(text), ", not %s", strerrorname_np(-wanted));
	else
		snprintf(text, sizeof(text), ", not %ld", wanted);
	fail_call(result, error, call, text, file, line);
}

void sleep_or_time_out(long deadline, const char *condition, const char *file, int line)
{
	_assert_true(now_ms() < deadline, condition, file, line);
	usleep(1000);
}

void *scratch(size_t size)
{
	struct block *block = calloc(1, sizeof(*block) + size);

	assert_non_null(block);
	block->next = blocks;
	blocks = block;
	return block->memory;
}

static void on_watchdog(int signal_number)
{
	(void)signal_number;
	dprintf(STDOUT_FILENO, "Bail out! %s hangs\n", running->name);
	_exit(EXIT_FAILURE);
}

void restart_watchdog(void)
{
	alarm(WATCHDOG_S);
}

static void run_case(void **state)
{
	running = *state;
	suite = running->suite;
	family = running->family;
	restart_watchdog();
	srand48(1);
	use_cpu(0);
	running->body();
}

static int clean_up(void **state)
{
	(void)state;
	kill_children();
	closefrom(first_test_fd);
	enter_base_namespace();
	while (blocks) {
		struct block *block = blocks;

		blocks = block->next;
		free(block);
	}
	return 0;
}

static int set_up(void **state)
{
	(void)state;
	for (size_t i = 0; i < PATTERN_LEN; i++)
		pattern[i] = mrand48() >> 16;
	/* An emulator translates ip and tc afresh each time that they load at another address. */
	OK(personality(ADDR_NO_RANDOMIZE));
	signal(SIGALRM, on_watchdog);
	first_test_fd = create_base_namespace() + 1;
	return 0;
}

static bool selected(const char *name, char **patterns)
{
	for (char **each = patterns; *each; each++) {
		if (!fnmatch(*each, name, FNM_EXTMATCH))
			return true;
	}
	return !*patterns;
}

int main(int argc, char **argv)
{
	static struct CMUnitTest tests[MAX_CASES];
	bool list = argc > 1 && !strcmp(argv[1], "--list");
	size_t count = 0;

	for (struct test_case *entry = test_cases; entry < test_cases + test_count; entry++) {
		if (!selected(entry->name, argv + 1 + list))
			continue;
		tests[count++] = (struct CMUnitTest){ entry->name, run_case, NULL, clean_up,
						      entry };
		if (list)
			puts(entry->name);
	}
	if (!count) {
		fprintf(stderr, "No test matches. Usage: %s [--list] [PATTERN...]\n", argv[0]);
		return EXIT_USAGE;
	}
	if (list)
		return EXIT_SUCCESS;
	closefrom(STDERR_FILENO + 1);
	return !!_cmocka_run_group_tests("socket", tests, count, set_up, NULL);
}
