// SPDX-License-Identifier: MIT
/* Each input is read by kdtls-openconnect as the output of a login, and as a session's file. */
#include "fuzz.h"
#include "openconnect/session_file.h"
#include "parsing.h"

#define NAME "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
#define FOLDER "/tmp/kdtls-sessions-XXXXXX"

static char folder[sizeof(FOLDER)] = FOLDER, path[sizeof(FOLDER) + sizeof(NAME)];

static void check_login(const u8 *data, size_t size)
{
	struct login_result result;

	if (read_login(&result, data, size)) {
		assert_true(!*result.cookie && !*result.pin);
		return;
	}
	assert_true(*result.cookie && !strpbrk(result.cookie, "; \t\r\n"));
	assert_non_null(memmem(data, size, result.cookie, strlen(result.cookie)));
	assert_true(!*result.pin || strlen(result.pin) == PIN_LEN);
}

static void keep(void *result, struct session_record *record, time_t last_seen)
{
	*(struct session_record *)result = *record;
}

static void remove_folder(void)
{
	unlink(path);
	rmdir(folder);
}

/* Whatever is a session stays the same one when it is saved again. */
static void check_session(const u8 *data, size_t size)
{
	struct session_record first = {}, second = {};
	FILE *file = fopen(path, "w");

	fwrite(data, 1, size, file);
	fclose(file);
	session_folder_read(folder, 0, keep, &first);
	if (!*first.key)
		return;
	assert_true(first.chain_len ? !*first.user : is_user_name(first.user));
	assert_true(first.logged_in > 0 && first.chain_len <= MAX_CHAIN_LEN);
	strcpy(first.host, "::1");
	session_file_write(folder, &first);
	session_folder_read(folder, 0, keep, &second);
	assert_string_equal(second.user, first.user);
	assert_true(second.logged_in == first.logged_in && second.machine == first.machine);
	assert_memory_equal(second.addresses, first.addresses, sizeof(first.addresses));
	assert_int_equal(second.chain_len, first.chain_len);
	assert_memory_equal(second.chain, first.chain, first.chain_len);
	free(first.chain);
	free(second.chain);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static FILE *quiet;
	FILE *loud = stderr;

	if (!quiet) {
		quiet = fopen("/dev/null", "w");
		assert_non_null(mkdtemp(folder));
		sprintf(path, "%s/" NAME, folder);
		atexit(remove_folder);
	}
	if (size)
		check_login(data, size);
	/* Each bad line is logged. The sanitizers do not use this stream. */
	stderr = quiet;
	check_session(data, size);
	stderr = loud;
	return 0;
}
