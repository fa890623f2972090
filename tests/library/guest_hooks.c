// SPDX-License-Identifier: MIT
/* Hooks that answer later, and handshakes on a small stack, with real sockets. */
#include <sys/resource.h>

#include "live.h"

#define SMALL_STACK (32 * 1024)
#define FILES 12

static struct kdtls_answer *slow_answer;

static size_t look_up(void *arg, const struct kdtls_session *session, const char *identity,
		      unsigned char *key, size_t size)
{
	struct kdtls_answer *answer = kdtls_session_defer(session);

	if (!strcmp(identity, "slow"))
		slow_answer = answer;
	else
		kdtls_answer_send(answer, strlen(KEY), KEY);
	return 0;
}

static void call_as(struct caller *caller, const char *identity, struct kdtls_listener *listener)
{
	struct kdtls_config *config = make_config(NULL, NULL);

	add_psk(config, identity);
	start_call(caller, config, "::1", listener);
}

static void finish_call(struct caller *caller, struct kdtls_listener *listener)
{
	int fd = accept_one(listener);

	talk_and_close(end_call(caller), fd);
	kdtls_config_free(caller->config);
}

static void a_slow_lookup_holds_up_nobody_else(void **state)
{
	struct kdtls_config *config = make_config(NULL, NULL);
	int descriptors = count_descriptors();
	struct kdtls_listener *listener;
	struct caller slow, quick;
	struct pollfd events;

	assert_done(kdtls_config_set_psk_lookup(config, look_up, NULL, &error), &error);
	listener = listen_with(config, "::1");
	slow_answer = NULL;
	call_as(&slow, "slow", listener);
	for (int i = 0; i < PATIENCE_MS / 10 && !slow_answer; i++)
		assert_int_equal(kdtls_accept(listener, 10, NULL, NULL), -1);
	assert_non_null(slow_answer);
	for (int i = 0; i < 3; i++) {
		call_as(&quick, "quick", listener);
		finish_call(&quick, listener);
	}

	/* The client's retransmissions do not wake the listener, but the answer does. */
	events = (struct pollfd){ .fd = kdtls_listener_fd(listener), .events = POLLIN };
	assert_int_equal(kdtls_accept(listener, 1000, NULL, NULL), -1);
	assert_int_equal(poll(&events, 1, 2000), 0);
	kdtls_answer_send(slow_answer, strlen(KEY), KEY);
	assert_int_equal(poll(&events, 1, 0), 1);
	finish_call(&slow, listener);
	kdtls_listener_free(listener);
	assert_int_equal(count_descriptors(), descriptors);
}

static void *answer_with_an_id(void *answer)
{
	struct dtls_cid cid = { .len = 2, .id = "id" };

	poll(NULL, 0, 100);
	kdtls_answer_send(answer, 0, &cid);
	return NULL;
}

static int choose_cid(void *thread, const struct kdtls_session *session, struct dtls_cid *cid)
{
	return pthread_create(thread, NULL, answer_with_an_id, kdtls_session_defer(session));
}

static void a_dial_waits_for_an_answer(void **state)
{
	struct kdtls_config *config = make_config("server", NULL);
	struct kdtls_listener *listener;
	socklen_t len = sizeof(struct dtls_cid);
	struct caller caller;
	struct dtls_cid cid;
	pthread_t thread;
	int near, far;

	set_number(config, KDTLS_CID_LENGTH, 0);
	listener = listen_with(config, "::1");
	config = make_config(NULL, "ca");
	set_number(config, KDTLS_CID_LENGTH, 2);
	assert_done(kdtls_config_set_cid_hook(config, choose_cid, &thread, &error), &error);
	start_call(&caller, config, "::1", listener);
	far = accept_one(listener);
	near = end_call(&caller);
	pthread_join(thread, NULL);
	assert_int_equal(getsockopt(near, SOL_DTLS, DTLS_RX_CID, &cid, &len), 0);
	assert_memory_equal(cid.id, "id", 2);
	talk_and_close(near, far);
	kdtls_config_free(config);
	kdtls_listener_free(listener);
}

static int verify_later(void *arg, const struct kdtls_session *session,
			const struct kdtls_chain *chain)
{
	slow_answer = kdtls_session_defer(session);
	return 0;
}

static void send_junk_datagram(int fd)
{
	static const unsigned char alert[] = { 21, 0xfe, 0xfd, [12] = 2, 1, 90 };
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(__u32))];
	} control = { .header = { CMSG_LEN(sizeof(__u32)), SOL_DTLS, DTLS_HANDSHAKE } };
	struct iovec vector = { (void *)alert, sizeof(alert) };
	struct msghdr message = { NULL, 0, &vector, 1, &control, sizeof(control), 0 };

	assert_int_equal(sendmsg(fd, &message, 0), sizeof(alert));
}

static void a_queued_error_does_not_make_the_wait_spin(void **state)
{
	struct kdtls_listener *listener = listen_with(make_config("server", NULL), "::1");
	struct kdtls_config *config = make_config(NULL, "ca");
	struct pollfd errors = { .fd = kdtls_socket(AF_INET6, NULL) };
	struct kdtls_session *session;
	int timeout_ms, on = 1;
	short events;

	assert_done(kdtls_config_set_verify_hook(config, verify_later, NULL, &error), &error);
	assert_int_equal(setsockopt(errors.fd, SOL_IPV6, IPV6_RECVERR, &on, sizeof(on)), 0);
	connect_to(errors.fd, kdtls_listener_socket(listener));
	session = new_session(config, errors.fd, DTLS_ROLE_CLIENT);
	for (slow_answer = NULL; !slow_answer; kdtls_accept(listener, 10, NULL, NULL))
		assert_int_equal(kdtls_session_step(session, &events, &timeout_ms, NULL), 0);
	kdtls_listener_free(listener);
	/* The port closes after a grace period. */
	for (int i = 0; i < PATIENCE_MS / 100 && !errors.revents; i++) {
		send_junk_datagram(errors.fd);
		poll(&errors, 1, 100);
	}
	assert_int_equal(errors.revents, POLLERR);
	assert_int_equal(kdtls_session_step(session, &events, &timeout_ms, NULL), 0);
	assert_int_equal(poll(&errors, 1, 0), 0);
	kdtls_answer_send(slow_answer, 0, NULL);
	kdtls_session_free(session);
	close(errors.fd);
}

static struct kdtls_answer *signatures[FILES];

static int sign_later(void *count, const struct kdtls_session *session,
		      const struct kdtls_sign_request *request, unsigned char *signature,
		      size_t size)
{
	signatures[(*(int *)count)++] = kdtls_session_defer(session);
	return -1;
}

/* Handshakes get half of the files, and one that waits for an answer holds two. */
static void late_answers_halve_the_default_capacity(void **state)
{
	struct kdtls_config *config = make_config(NULL, NULL);
	struct kdtls_session *sessions[FILES / 2];
	int fds[FILES / 2], waiting = 0, timeout_ms;
	struct kdtls_listener *listener;
	struct rlimit files;
	short events;

	assert_done(kdtls_config_add_signer(config, pki("server", ".pem"), sign_later, &waiting,
					    &error),
		    &error);
	getrlimit(RLIMIT_NOFILE, &files);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ FILES, files.rlim_max }), 0);
	listener = listen_with(config, "::1");
	setrlimit(RLIMIT_NOFILE, &files);
	for (int i = 0; i < FILES / 2; i++) {
		fds[i] = kdtls_socket(AF_INET6, NULL);
		connect_to(fds[i], kdtls_listener_socket(listener));
		sessions[i] = new_session(make_config(NULL, "ca"), fds[i], DTLS_ROLE_CLIENT);
	}
	for (int more = 20; more; more -= waiting >= FILES / 4) {
		for (int i = 0; i < FILES / 2; i++)
			assert_int_equal(kdtls_session_step(sessions[i], &events, &timeout_ms,
							    NULL),
					 0);
		kdtls_accept(listener, 10, NULL, NULL);
	}
	assert_int_equal(waiting, FILES / 4);
	kdtls_listener_free(listener);
	while (waiting)
		kdtls_answer_send(signatures[--waiting], -1, NULL);
	for (int i = 0; i < FILES / 2; i++) {
		kdtls_session_free(sessions[i]);
		close(fds[i]);
	}
}

/* Beyond such a thread's stack lies a guard page. */
static pthread_t start_on_small_stack(void *(*work)(void *), void *arg)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	if (pthread_attr_setstacksize(&attributes, SMALL_STACK)) {
		print_message("this architecture has no threads with so small a stack\n");
		skip();
	}
	pthread_attr_setguardsize(&attributes, 1 << 20);
	assert_int_equal(pthread_create(&thread, &attributes, work, arg), 0);
	pthread_attr_destroy(&attributes);
	return thread;
}

/* If the client closes before its ticket arrives, the ICMP error comes before close_notify. */
static bool reads_the_end(int fd)
{
	ssize_t len;
	char byte;

	do {
		len = read(fd, &byte, 1);
	} while (len < 0 && errno == ECONNREFUSED);
	return !len;
}

static void *accept_twice(void *listener)
{
	for (int i = 0; i < 2; i++) {
		int fd = kdtls_accept(listener, PATIENCE_MS, NULL, NULL);

		if (fd < 0 || !reads_the_end(fd))
			return NULL;
		close(fd);
	}
	return listener;
}

static void *dial_and_resume(void *arg)
{
	struct kdtls_session *first, *second;
	struct caller *caller = arg;
	const void *ticket;
	bool resumed;
	size_t len;
	int fd;

	fd = kdtls_dial_session(caller->config, "localhost", caller->port, NULL, 0, &first, NULL);
	ticket = kdtls_session_ticket(first, PATIENCE_MS, &len, NULL);
	close(fd);
	fd = kdtls_dial_session(caller->config, "localhost", caller->port, ticket, len, &second,
				NULL);
	resumed = kdtls_session_resumed(second);
	close(fd);
	kdtls_session_free(first);
	kdtls_session_free(second);
	return resumed ? caller : NULL;
}

static void a_handshake_fits_a_small_stack(void **state)
{
	struct kdtls_listener *listener = listen_with(make_config("server", "ca-with-crl"), NULL);
	struct caller caller = { .config = make_config("client", "ca-with-crl") };
	pthread_t threads[2];
	void *result;

	port_of(kdtls_listener_socket(listener), caller.port);
	threads[0] = start_on_small_stack(accept_twice, listener);
	threads[1] = start_on_small_stack(dial_and_resume, &caller);
	for (int i = 0; i < 2; i++) {
		pthread_join(threads[i], &result);
		assert_non_null(result);
	}
	kdtls_config_free(caller.config);
	kdtls_listener_free(listener);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_slow_lookup_holds_up_nobody_else),
		cmocka_unit_test(a_dial_waits_for_an_answer),
		cmocka_unit_test(a_queued_error_does_not_make_the_wait_spin),
		cmocka_unit_test(late_answers_halve_the_default_capacity),
		cmocka_unit_test(a_handshake_fits_a_small_stack),
	};

	return !!run_per_protocol(tests, sizeof(tests) / sizeof(tests[0]));
}
