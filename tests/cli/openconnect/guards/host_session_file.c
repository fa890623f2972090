// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <sys/stat.h>

#include "openconnect/session_file.h"
#include "parsing.h"

#define NAME "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
#define START "version = 1\nlogged-in = 1\n"
#define FOLDER "/tmp/kdtls-sessions-XXXXXX"

static char folder[sizeof(FOLDER)] = FOLDER, *sample;
static struct session_record found;

static void put(const char *name, const char *text, size_t len)
{
	FILE *file = fopen(name, "w");

	assert_int_equal(fwrite(text, 1, len, file), len);
	fclose(file);
}

static void keep(void *count, struct session_record *record, time_t last_seen)
{
	free(found.chain);
	found = *record;
	++*(int *)count;
}

static int count_since(time_t oldest)
{
	int count = 0;

	session_folder_read(".", oldest, keep, &count);
	return count;
}

static bool is_session(const char *text)
{
	put(NAME, text, strlen(text));
	return count_since(0);
}

static void version_1_is_read_and_written(void **state)
{
	char text[PREFIX_TEXT_SIZE], *written;

	assert_true(is_session(sample));
	assert_string_equal(found.key, NAME);
	assert_string_equal(found.user, "ann lee");
	assert_string_equal(found.host, "192.0.2.7");
	assert_true(found.logged_in == 1800000000 && found.machine == 2 && !found.chain_len);
	assert_string_equal(prefix_format(&found.addresses[0], text), "10.8.0.5/24");
	assert_string_equal(prefix_format(&found.addresses[1], text), "fd08::5/64");
	session_file_remove(".", &found);
	assert_int_equal(count_since(0), 0);
	session_file_touch(".", &found);
	written = slurp(NAME, NULL);
	assert_string_equal(written, sample);
	free(written);
	assert_true(is_session(START "certificates = 3001\ncertificates = ff\n"));
	assert_int_equal(found.chain_len, 3);
	assert_memory_equal(found.chain, "\x30\x01\xff", 3);
}

static void the_longest_chain_reads_back(void **state)
{
	static uint8_t chain[MAX_CHAIN_LEN + 1];
	struct session_record record = { .key = NAME,
					 .host = "::1",
					 .logged_in = 1,
					 .chain_len = MAX_CHAIN_LEN,
					 .chain = chain };

	for (size_t i = 0; i < sizeof(chain); i++)
		chain[i] = random();
	session_file_write(".", &record);
	assert_int_equal(count_since(0), 1);
	assert_int_equal(found.chain_len, MAX_CHAIN_LEN);
	assert_memory_equal(found.chain, chain, MAX_CHAIN_LEN);
	record.chain_len++;
	session_file_write(".", &record);
	assert_int_equal(count_since(0), 0);
}

/* The start of a name is another user's name. */
static void a_truncated_file_is_no_session(void **state)
{
	for (size_t len = 0; len < strlen(sample) - 1; len++) {
		put(NAME, sample, len);
		if (count_since(0))
			fail_msg("the first %zu bytes are a session of '%s'", len, found.user);
	}
}

static void a_foreign_file_is_no_session(void **state)
{
	assert_true(is_session(START "user = 61\n"));
	assert_false(is_session("version = 2\nlogged-in = 1\nuser = 61\n"));
	assert_false(is_session("version = 1\nuser = 61\n"));
	assert_false(is_session(START "user = 61\ncertificates = 30\n"));
	assert_false(is_session(START "user = 610062\n"));
	assert_false(is_session(START "user = 2d66\n"));
	assert_false(is_session(START "user = 61\nmachine = -1\n"));
	assert_false(is_session(START "user = 61\naddress = nowhere\n"));
	assert_false(is_session(START "user = 61\ncolour = red\n"));
	assert_false(is_session("\177ELF\1\1"));
}

static void only_old_sessions_and_drafts_are_removed(void **state)
{
	static const char *const others[] = { "notes", NAME "0", NAME ".bak" };

	for (int i = 0; i < 3; i++)
		put(others[i], sample, strlen(sample));
	put(NAME ".new", sample, strlen(sample));
	put(NAME, sample, strlen(sample));
	assert_int_equal(utimensat(AT_FDCWD, NAME, (struct timespec[]){ { 100, 0 }, { 100, 0 } },
				   0),
			 0);
	assert_int_equal(count_since(100), 1);
	assert_int_equal(count_since(101), 0);
	assert_true(access(NAME, F_OK) && access(NAME ".new", F_OK));
	for (int i = 0; i < 3; i++)
		assert_int_equal(unlink(others[i]), 0);
}

static int set_up(void **state)
{
	sample = slurp(SAMPLES "session-1", NULL);
	return !mkdtemp(folder) || chdir(folder);
}

static int tear_down(void **state)
{
	unlink(NAME);
	return rmdir(folder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(version_1_is_read_and_written),
		cmocka_unit_test(the_longest_chain_reads_back),
		cmocka_unit_test(a_truncated_file_is_no_session),
		cmocka_unit_test(a_foreign_file_is_no_session),
		cmocka_unit_test(only_old_sessions_and_drafts_are_removed),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
