// SPDX-License-Identifier: MIT
/* Once the sessions are freed, no traffic secret is left in the process. */
#include <pthread.h>

#include "support.h"

#define SECRET_LEN 32
#define MAX_SECRETS 8
/* The secrets are stored XORed with this, so that the search does not find its own copy. */
#define DISGUISE 0x5a

static uint8_t secrets[MAX_SECRETS][SECRET_LEN];
static int secret_count;

static void read_secrets(const char *path)
{
	char *log = slurp(path, NULL);

	for (char *line = strtok(log, "\n"); line; line = strtok(NULL, "\n")) {
		const char *digits = strrchr(line, ' ') + 1;

		if (!strstr(line, "TRAFFIC_SECRET"))
			continue;
		assert_true(secret_count < MAX_SECRETS);
		for (int i = 0; i < SECRET_LEN; i++) {
			char byte[3] = { digits[2 * i], digits[2 * i + 1] };

			secrets[secret_count][i] = strtoul(byte, NULL, 16) ^ DISGUISE;
		}
		secret_count++;
	}
	free(log);
}

static int count_in(const uint8_t *start, const uint8_t *end, const uint8_t *secret)
{
	int found = 0;

	while ((start = memchr(start, secret[0] ^ DISGUISE, end - start))) {
		int same = 0;

		while (same < SECRET_LEN && start + same < end &&
		       (start[same] ^ DISGUISE) == secret[same])
			same++;
		found += same == SECRET_LEN;
		start++;
	}
	return found;
}

static int count_in_memory(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512], *at;
	int found = 0;

	while (fgets(line, sizeof(line), maps)) {
		uintptr_t start = strtoul(line, &at, 16), end = strtoul(at + 1, &at, 16);

		for (int i = 0; i < secret_count && !strncmp(at, " rw", 3); i++)
			found += count_in((uint8_t *)start, (uint8_t *)end, secrets[i]);
	}
	fclose(maps);
	return found;
}

static void *serve(void *listener)
{
	return (void *)(intptr_t)kdtls_accept(listener, 60000, NULL, NULL);
}

static void freeing_the_session_wipes_the_secrets(void **state)
{
	struct kdtls_config *client = make_config(NULL, "ca"),
			    *server = make_config("server", NULL);
	struct kdtls_listener *listener = kdtls_listen(server, "127.0.0.1", "4500", NULL);
	const char *log = scratch_file("", 0);
	struct kdtls_session *session;
	struct kdtls_error error;
	pthread_t thread;
	void *accepted;

	if (!PRIVATE_OPENSSL) {
		print_message("only a private OpenSSL can be made to wipe what it frees\n");
		skip();
	}
	set_text(client, KDTLS_INSECURE_KEYLOG, log);
	assert_int_equal(pthread_create(&thread, NULL, serve, listener), 0);
	assert_done(kdtls_dial_session(client, "127.0.0.1", "4500", NULL, 0, &session, &error),
		    &error);
	pthread_join(thread, &accepted);
	assert_true((intptr_t)accepted >= 0);

	read_secrets(log);
	assert_int_equal(secret_count, 4);
	assert_true(count_in_memory() > 0);
	kdtls_session_free(session);
	assert_int_equal(count_in_memory(), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(freeing_the_session_wipes_the_secrets),
	};

	return !!cmocka_run_group_tests(tests, NULL, NULL);
}
