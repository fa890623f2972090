// SPDX-License-Identifier: MIT
/* Hooks that answer later, shown with the PSK lookup and the connection ID hook. */
#include <dirent.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#include <openssl/err.h>

#include "handshake/step.h"
#include "pair.h"

static struct kdtls_answer *answer;
static int questions;

static size_t look_up_later(void *arg, const struct kdtls_session *session, const char *identity,
			    unsigned char *key, size_t size)
{
	questions++;
	answer = kdtls_session_defer(session);
	assert_null(kdtls_session_defer(session));
	/* Ignored, with what it has written. */
	memset(key, 'x', 16);
	return 16;
}

static int step(struct end *end)
{
	int timeout_ms;
	short events;

	end->result = kdtls_session_step(end->session, &events, &timeout_ms, &end->error);
	model.now += 10;
	return end->result;
}

static void run_until_asked(void)
{
	answer = NULL;
	questions = 0;
	for (int turn = 0; !answer; turn++) {
		assert_true(turn < 10);
		assert_int_equal(step(&client), 0);
		assert_int_equal(step(&server), 0);
	}
}

static void start_lookup(kdtls_psk_fn *lookup)
{
	pair_configure(make_config(NULL, NULL), make_config(NULL, NULL));
	add_psk(client.config, "sensor");
	assert_int_equal(kdtls_config_set_psk_lookup(server.config, lookup, NULL, NULL), 0);
	pair_start(NULL);
}

static void ask_for_a_key(void)
{
	start_lookup(look_up_later);
	run_until_asked();
}

static bool is_ready(const struct end *end)
{
	struct pollfd wanted = kdtls_step_pollfd(end->session);

	return poll(&wanted, 1, 0);
}

static void a_key_may_come_seconds_later(void **state)
{
	unsigned int sent;

	ask_for_a_key();
	sent = model.sockets[SERVER_FD].datagrams_sent;
	for (int i = 0; i < 250; i++)
		assert_int_equal(step(&client) | step(&server), 0);
	assert_int_equal(model.sockets[SERVER_FD].datagrams_sent, sent);
	assert_false(is_ready(&server));

	kdtls_answer_send(answer, strlen(KEY), KEY);
	assert_true(is_ready(&server));
	pair_finish();
	assert_fact(server.session, KDTLS_FACT_PSK_IDENTITY, "sensor");
	assert_int_equal(questions, 1);
}

static void *answer_and_finish(void *arg)
{
	sigset_t mask;

	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &mask, NULL);
	kdtls_answer_send(answer, strlen(KEY), KEY);
	pair_run();
	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	return sigismember(&mask, SIGUSR1) ? arg : NULL;
}

static void another_thread_may_go_on(void **state)
{
	pthread_t thread;
	void *kept_mask;

	ask_for_a_key();
	assert_int_equal(pthread_create(&thread, NULL, answer_and_finish, &questions), 0);
	pthread_join(thread, &kept_mask);
	assert_non_null(kept_mask);
	pair_finish();
}

static void an_answer_that_is_no_key_refuses(void **state)
{
	static const u8 key[KDTLS_PSK_MAX + 1];
	static const int results[] = { 0, -1, 3, sizeof(key), 16 };

	for (size_t i = 0; i < ARRAY_SIZE(results); i++) {
		ask_for_a_key();
		kdtls_answer_send(answer, results[i], results[i] == 16 ? NULL : key);
		pair_expect_failure(&server, KDTLS_ERROR_VERIFY, "add the key of sensor");
	}
}

static int count_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static void the_handshake_may_end_first(void **state)
{
	int before = count_descriptors();

	ask_for_a_key();
	pair_expect_failure(&server, KDTLS_ERROR_TIMEOUT, "the PSK lookup did not answer");
	kdtls_answer_send(answer, strlen(KEY), KEY);

	ask_for_a_key();
	pair_configure(NULL, NULL);
	assert_false(model.sockets[SERVER_FD].rx.version);
	kdtls_answer_send(answer, strlen(KEY), KEY);

	ask_for_a_key();
	model.sockets[SERVER_FD].error = ECONNRESET;
	assert_int_equal(step(&server), -1);
	assert_error(&server.error, KDTLS_ERROR_NETWORK, "another handshake");
	kdtls_answer_send(answer, strlen(KEY), KEY);
	assert_int_equal(count_descriptors(), before);
}

static void a_child_of_fork_may_free_a_waiting_handshake(void **state)
{
	unsigned int sent;
	pid_t child;

	ask_for_a_key();
	sent = model.datagrams;
	child = fork();
	if (!child)
		_exit(step(&server) != -1 || server.error.errnum != EPERM ||
		      model.datagrams != sent);
	assert_child_succeeds(child);
	assert_false(is_ready(&server));
	kdtls_answer_send(answer, strlen(KEY), KEY);
	pair_finish();
}

static void a_check_of_a_credential_cannot_wait(void **state)
{
	struct kdtls_credential *credential;
	struct kdtls_error error;

	ask_for_a_key();
	kdtls_answer_send(answer, strlen(KEY), KEY);
	pair_finish();
	credential = kdtls_session_credential(server.session, NULL);
	assert_int_equal(kdtls_credential_check(credential, server.config, NULL, &error), -1);
	assert_error(&error, KDTLS_ERROR_AGAIN, "cannot answer later");
	assert_null(answer);
	kdtls_credential_free(credential);
}

static size_t look_up_on_a_deep_stack(void *arg, const struct kdtls_session *session,
				      const char *identity, unsigned char *key, size_t size)
{
	char deep[1 << 20];

	explicit_bzero(deep, sizeof(deep));
	memcpy(key, KEY, strlen(KEY));
	return strlen(KEY);
}

static void a_hook_has_the_callers_stack(void **state)
{
	start_lookup(look_up_on_a_deep_stack);
	pair_finish();
}

static size_t look_up_noisily(void *arg, const struct kdtls_session *session, const char *identity,
			      unsigned char *key, size_t size)
{
	ERR_raise(ERR_LIB_USER, 1);
	memcpy(key, KEY, strlen(KEY));
	return strlen(KEY);
}

static void a_hook_may_leave_errors_in_openssl(void **state)
{
	start_lookup(look_up_noisily);
	pair_finish();
}

/* A full listener evicts the handshake that has made no progress for longest. */
static void a_late_answer_counts_as_progress(void **state)
{
	int64_t answered_at;

	ask_for_a_key();
	model.now += 9000;
	answered_at = model.now;
	kdtls_answer_send(answer, strlen(KEY), KEY);
	step(&server);
	assert_int_equal(server.session->progress_at, answered_at);
}

static void the_default_capacity_leaves_files_for_late_answers(void **state)
{
	struct rlimit files;
	int capacities[2];

	getrlimit(RLIMIT_NOFILE, &files);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 400, files.rlim_max }), 0);
	for (int i = 0; i < 2; i++)
		capacities[i] = kdtls_default_max_handshakes(1 + i);
	setrlimit(RLIMIT_NOFILE, &files);
	assert_int_equal(capacities[0], 200);
	assert_int_equal(capacities[1], 100);
}

static int choose_cid_later(void *arg, const struct kdtls_session *session, struct dtls_cid *cid)
{
	answer = kdtls_session_defer(session);
	return -1;
}

static void ask_for_a_cid(void)
{
	pair_configure_usual();
	set_number(client.config, KDTLS_CID_LENGTH, 0);
	set_number(server.config, KDTLS_CID_LENGTH, 2);
	assert_int_equal(kdtls_config_set_cid_hook(server.config, choose_cid_later, NULL, NULL), 0);
	pair_start("localhost");
	run_until_asked();
}

static void a_connection_id_may_come_later(void **state)
{
	struct dtls_cid cid = { .len = 2, .id = "id" };

	ask_for_a_cid();
	kdtls_answer_send(answer, 0, &cid);
	pair_finish();
	assert_memory_equal(model.sockets[CLIENT_FD].tx_cid.id, "id", 2);

	ask_for_a_cid();
	errno = ENOSPC;
	kdtls_answer_send(answer, -1, NULL);
	pair_expect_failure(&server, KDTLS_ERROR_SYSTEM, "No space");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_key_may_come_seconds_later),
		cmocka_unit_test(another_thread_may_go_on),
		cmocka_unit_test(an_answer_that_is_no_key_refuses),
		cmocka_unit_test(the_handshake_may_end_first),
		cmocka_unit_test(a_child_of_fork_may_free_a_waiting_handshake),
		cmocka_unit_test(a_check_of_a_credential_cannot_wait),
		cmocka_unit_test(a_hook_has_the_callers_stack),
		cmocka_unit_test(a_hook_may_leave_errors_in_openssl),
		cmocka_unit_test(a_late_answer_counts_as_progress),
		cmocka_unit_test(the_default_capacity_leaves_files_for_late_answers),
		cmocka_unit_test(a_connection_id_may_come_later),
	};

	return !!run_per_protocol(tests, ARRAY_SIZE(tests));
}
