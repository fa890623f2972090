// SPDX-License-Identifier: MIT
/* The library on real sockets: dialling, listening and stepping. */
#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#include "support.h"

/* Only a test that fails waits this long. */
#define PATIENCE_MS 60000
#define THREADS 4

static struct kdtls_error error;

/* A kdtls_dial() in a thread of its own. */
struct caller {
	pthread_t thread;
	struct kdtls_config *config;
	const char *host;
	char port[8];
	struct kdtls_error error;
	int fd;
};

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static struct sockaddr_in6 address_of(int fd)
{
	struct sockaddr_in6 address;
	socklen_t len = sizeof(address);

	assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &len), 0);
	return address;
}

/* The port is at the same place in both families' addresses. */
static void port_of(int fd, char port[8])
{
	snprintf(port, 8, "%u", ntohs(address_of(fd).sin6_port));
}

static void bind_loopback(int fd)
{
	struct sockaddr_in6 address = { AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };

	assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
}

static void connect_to(int fd, int other)
{
	struct sockaddr_in6 address = address_of(other);

	assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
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

/* Frees @config, which the listener must survive. */
static struct kdtls_listener *listen_with(struct kdtls_config *config, const char *address)
{
	struct kdtls_listener *listener = kdtls_listen(config, address, "0", &error);

	assert_done(listener ? 0 : -1, &error);
	kdtls_config_free(config);
	return listener;
}

static void *call(void *arg)
{
	struct caller *caller = arg;

	caller->fd = kdtls_dial(caller->config, caller->host, caller->port, &caller->error);
	return NULL;
}

static void start_call(struct caller *caller, struct kdtls_config *config, const char *host,
		       const struct kdtls_listener *listener)
{
	*caller = (struct caller){ .config = config, .host = host };
	port_of(kdtls_listener_socket(listener), caller->port);
	assert_int_equal(pthread_create(&caller->thread, NULL, call, caller), 0);
}

static int end_call(struct caller *caller)
{
	pthread_join(caller->thread, NULL);
	assert_done(caller->fd, &caller->error);
	return caller->fd;
}

static int accept_one(struct kdtls_listener *listener)
{
	int fd = kdtls_accept(listener, PATIENCE_MS, NULL, &error);

	assert_done(fd, &error);
	return fd;
}

/* Both are plain, blocking and close-on-exec; data passes both ways, and so does the close. */
static void talk_and_close(int near, int far)
{
	char text[8] = {};

	assert_false((fcntl(near, F_GETFL) | fcntl(far, F_GETFL)) & O_NONBLOCK);
	assert_true(fcntl(near, F_GETFD) & fcntl(far, F_GETFD) & FD_CLOEXEC);
	assert_int_equal(write(near, "ping", 4), 4);
	assert_int_equal(read(far, text, 4), 4);
	assert_int_equal(write(far, "pon", 3), 3);
	assert_int_equal(read(near, text + 4, 4), 3);
	assert_string_equal(text, "pingpon");
	close(near);
	assert_int_equal(read(far, text, 4), 0);
	close(far);
}

static void serve_one_call(struct kdtls_listener *listener, const char *host)
{
	struct kdtls_config *config = make_config(NULL, "ca");
	struct caller caller;
	int fd;

	if (!strncmp(host, "::ffff:", 7))
		set_text(config, KDTLS_PEER_NAME, host + 7);
	start_call(&caller, config, host, listener);
	fd = accept_one(listener);
	talk_and_close(end_call(&caller), fd);
	kdtls_config_free(config);
}

static void blocking_calls_in_every_family(void **state)
{
	static const char *const cases[][2] = {
		{ "127.0.0.1", "127.0.0.1" },	     { "::1", "::1" },	    { NULL, "127.0.0.1" },
		{ "127.0.0.1", "::ffff:127.0.0.1" }, { "::", "localhost" },
	};
	int descriptors = count_descriptors();

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		struct kdtls_listener *listener = listen_with(make_config("server", NULL),
							      cases[i][0]);

		serve_one_call(listener, cases[i][1]);
		kdtls_listener_free(listener);
	}
	assert_int_equal(count_descriptors(), descriptors);
}

static struct kdtls_session *new_session(struct kdtls_config *config, int fd, enum dtls_role role)
{
	const char *name = role == DTLS_ROLE_CLIENT ? "localhost" : NULL;
	struct kdtls_session *session = kdtls_session_new(config, fd, role, name, &error);

	assert_done(session ? 0 : -1, &error);
	kdtls_config_free(config);
	return session;
}

/* Two sockets that are connected to each other, with no listener. */
static void make_pair(int fds[2])
{
	for (int i = 0; i < 2; i++) {
		fds[i] = kdtls_socket(AF_INET6, &error);
		assert_done(fds[i], &error);
		bind_loopback(fds[i]);
	}
	connect_to(fds[0], fds[1]);
	connect_to(fds[1], fds[0]);
}

/* One thread and blocking sockets, so a step that blocked would never return. */
static void step_both(struct kdtls_session *sessions[2], const int fds[2])
{
	struct pollfd waits[2];
	int done[2], timeouts[2];

	for (;;) {
		for (int i = 0; i < 2; i++) {
			done[i] = kdtls_session_step(sessions[i], &waits[i].events, &timeouts[i],
						     &error);
			assert_done(done[i], &error);
			waits[i].fd = done[i] ? -1 : fds[i];
		}
		if (done[0] && done[1])
			return;
		poll(waits, 2, timeouts[done[0]]);
	}
}

static void stepwise_with_roles_of_the_callers_choice(void **state)
{
	struct kdtls_session *sessions[2];
	size_t len;
	int fds[2];

	make_pair(fds);
	sessions[0] = new_session(make_config("server", "ca"), fds[0], DTLS_ROLE_SERVER);
	sessions[1] = new_session(make_config("long", "ca"), fds[1], DTLS_ROLE_CLIENT);
	assert_true(send(fds[1], "early", 5, 0) < 0 && errno == ENOTCONN);
	step_both(sessions, fds);
	assert_fact(sessions[0], KDTLS_FACT_PEER_SUBJECT, "CN=long");
	assert_done(kdtls_session_ticket(sessions[1], PATIENCE_MS, &len, &error) ? 0 : -1, &error);
	kdtls_session_free(sessions[0]);
	kdtls_session_free(sessions[1]);

	assert_null(kdtls_session_new(NULL, fds[1], DTLS_ROLE_CLIENT, "localhost", &error));
	assert_int_equal(error.errnum, EISCONN);
	talk_and_close(fds[0], fds[1]);
}

static void assert_child_succeeds(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void a_child_cannot_continue_a_handshake(void **state)
{
	struct kdtls_session *sessions[2];
	int fds[2], timeout_ms;
	short events;
	pid_t child;

	make_pair(fds);
	sessions[0] = new_session(make_config(NULL, "ca"), fds[0], DTLS_ROLE_CLIENT);
	sessions[1] = new_session(make_config("server", NULL), fds[1], DTLS_ROLE_SERVER);
	assert_int_equal(kdtls_session_step(sessions[0], &events, &timeout_ms, NULL), 0);
	child = fork();
	if (!child)
		_exit(kdtls_session_step(sessions[1], &events, &timeout_ms, &error) != -1 ||
		      error.errnum != EPERM || !strstr(error.text, "fork"));
	assert_child_succeeds(child);
	step_both(sessions, fds);
	kdtls_session_free(sessions[0]);
	kdtls_session_free(sessions[1]);
	talk_and_close(fds[0], fds[1]);
}

static void a_listener_works_on_both_sides_of_a_fork(void **state)
{
	struct kdtls_listener *listener = listen_with(make_config("server", NULL), "::1");
	struct kdtls_config *config = make_config(NULL, "ca");
	struct caller caller;
	pid_t child = fork();

	if (!child) {
		int fd = kdtls_accept(listener, PATIENCE_MS, NULL, NULL);

		kdtls_listener_free(listener);
		_exit(fd < 0);
	}
	start_call(&caller, config, "::1", listener);
	close(end_call(&caller));
	assert_child_succeeds(child);
	serve_one_call(listener, "::1");
	kdtls_config_free(config);
	kdtls_listener_free(listener);
}

/* A client that stops once so many flights are answered. The second proves its address. */
static int stall(struct kdtls_listener *listener, int flights)
{
	struct pollfd answer = { .fd = kdtls_socket(AF_INET6, NULL) };
	struct kdtls_session *session;
	int timeout_ms;

	connect_to(answer.fd, kdtls_listener_socket(listener));
	session = new_session(make_config(NULL, "ca"), answer.fd, DTLS_ROLE_CLIENT);
	for (int flight = 0; flight < flights; flight++) {
		assert_int_equal(kdtls_session_step(session, &answer.events, &timeout_ms, NULL), 0);
		for (int i = 0; i < PATIENCE_MS / 10 && !poll(&answer, 1, 0); i++)
			assert_int_equal(kdtls_accept(listener, 10, NULL, NULL), -1);
		assert_int_equal(answer.revents, POLLIN);
	}
	kdtls_session_free(session);
	return answer.fd;
}

struct failures {
	int count;
	in_port_t port;
	struct kdtls_error last;
};

static void note_failure(void *arg, const struct sockaddr *peer, socklen_t len,
			 const struct kdtls_error *cause)
{
	struct failures *failures = arg;

	failures->count++;
	failures->port = ((const struct sockaddr_in6 *)peer)->sin6_port;
	failures->last = *cause;
}

static struct kdtls_listener *listen_limited(enum kdtls_number_option option, long value,
					     struct failures *failures)
{
	struct kdtls_config *config = make_config("server", NULL);
	struct kdtls_listener *listener;

	set_number(config, KDTLS_TIMEOUT_MS, 10 * PATIENCE_MS);
	set_number(config, option, value);
	listener = listen_with(config, "::1");
	kdtls_listener_on_failure(listener, note_failure, failures);
	return listener;
}

static void stalled_peers_delay_nobody_and_make_way(void **state)
{
	struct failures failures = {};
	struct kdtls_listener *listener = listen_limited(KDTLS_MAX_HANDSHAKES, 2, &failures);
	int first = stall(listener, 1), second;

	serve_one_call(listener, "::1");
	assert_int_equal(failures.count, 0);

	second = stall(listener, 1);
	serve_one_call(listener, "::1");
	assert_int_equal(failures.count, 1);
	assert_int_equal(failures.port, address_of(first).sin6_port);
	assert_error(&failures.last, KDTLS_ERROR_TIMEOUT, "too slow");
	close(first);
	close(second);
	kdtls_listener_free(listener);
}

static void a_fresh_hello_does_not_shield_a_stale_handshake(void **state)
{
	struct failures failures = {};
	struct kdtls_listener *listener = listen_limited(KDTLS_MAX_HANDSHAKES, 2, &failures);
	int stale, fresh, third;

	stale = stall(listener, 2);
	assert_int_equal(kdtls_accept(listener, 1000, NULL, NULL), -1);
	fresh = stall(listener, 1);
	third = stall(listener, 1);
	assert_int_equal(failures.count, 1);
	assert_int_equal(failures.port, address_of(stale).sin6_port);
	assert_int_equal(close(stale) | close(fresh) | close(third), 0);
	kdtls_listener_free(listener);
}

/* As an edge-triggered event loop would. Returns a socket, or -1 at a failure. */
static int accept_by_events(struct kdtls_listener *listener, const struct failures *failures)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = epoll_create1(0), count = failures->count, fd = -1;

	assert_int_equal(epoll_ctl(epoll, EPOLL_CTL_ADD, kdtls_listener_fd(listener), &event), 0);
	while (fd < 0 && failures->count == count) {
		assert_int_equal(epoll_wait(epoll, &event, 1, PATIENCE_MS), 1);
		fd = kdtls_accept(listener, 0, NULL, &error);
		assert_true(fd >= 0 || error.kind == KDTLS_ERROR_AGAIN);
	}
	close(epoll);
	return fd;
}

static void the_listeners_descriptor_covers_timers(void **state)
{
	struct failures failures = {};
	struct kdtls_listener *listener = listen_limited(KDTLS_TIMEOUT_MS, 700, &failures);
	struct pollfd idle = { kdtls_listener_fd(listener), POLLIN, 0 };
	int fd = stall(listener, 1);

	if (!failures.count)
		assert_int_equal(accept_by_events(listener, &failures), -1);
	assert_error(&failures.last, KDTLS_ERROR_TIMEOUT, "timed out after 0.7 s");
	assert_int_equal(kdtls_accept(listener, 0, NULL, NULL), -1);
	assert_int_equal(poll(&idle, 1, 50), 0);
	close(fd);
	kdtls_listener_free(listener);
}

static void threads_share_a_configuration(void **state)
{
	struct failures failures = {};
	struct kdtls_listener *listener = listen_limited(KDTLS_TICKETS, 1, &failures);
	struct kdtls_config *config = make_config(NULL, "ca");
	struct caller callers[THREADS];
	unsigned int seen = 0;
	int accepted[THREADS];

	for (int i = 0; i < THREADS; i++)
		start_call(&callers[i], config, "::1", listener);
	for (int i = 0; i < THREADS; i++)
		accepted[i] = accept_by_events(listener, &failures);
	for (uint8_t i = 0; i < THREADS; i++)
		assert_int_equal(write(end_call(&callers[i]), &i, 1), 1);
	kdtls_listener_free(listener);
	kdtls_config_free(config);
	for (int i = 0; i < THREADS; i++) {
		uint8_t sender;

		assert_int_equal(read(accepted[i], &sender, 1), 1);
		seen |= 1 << sender;
	}
	assert_int_equal(seen, (1 << THREADS) - 1);
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(close(callers[i].fd) | close(accepted[i]), 0);
}

static void a_rejected_client_is_told_and_reported(void **state)
{
	struct kdtls_listener *listener = listen_with(make_config("server", "ca"), "::1");
	struct kdtls_config *config = make_config("stranger", "ca");
	struct failures failures = {};
	struct caller caller;

	kdtls_listener_on_failure(listener, note_failure, &failures);
	start_call(&caller, config, "::1", listener);
	assert_int_equal(accept_by_events(listener, &failures), -1);
	pthread_join(caller.thread, NULL);
	assert_error(&failures.last, KDTLS_ERROR_VERIFY, "unknown CA");
	assert_int_equal(caller.fd, -1);
	assert_error(&caller.error, KDTLS_ERROR_ALERT, "does not trust the issuer");
	assert_int_equal(caller.error.alert, failures.last.alert);
	kdtls_config_free(config);
	kdtls_listener_free(listener);
}

static void ignore(int number)
{
}

static void interrupt_every(int microseconds)
{
	struct itimerval timer = { { 0, microseconds }, { 0, microseconds } };

	signal(SIGALRM, ignore);
	setitimer(ITIMER_REAL, &timer, NULL);
}

static void silent_and_refusing_peers(void **state)
{
	struct kdtls_config *hasty = make_config(NULL, "ca"), *patient = make_config(NULL, "ca");
	int silent = socket(AF_INET6, SOCK_DGRAM, 0), descriptors = count_descriptors();
	int64_t start = now_ms();
	char port[8];

	bind_loopback(silent);
	port_of(silent, port);
	set_number(hasty, KDTLS_TIMEOUT_MS, 300);
	interrupt_every(50000);
	assert_int_equal(kdtls_dial(hasty, "::1", port, &error), -1);
	interrupt_every(0);
	assert_error(&error, KDTLS_ERROR_TIMEOUT, "did not answer");
	assert_in_range(now_ms() - start, 300, PATIENCE_MS / 4);

	close(silent);
	assert_int_equal(kdtls_dial(patient, "::1", port, &error), -1);
	assert_int_equal(errno, ECONNREFUSED);
	assert_error(&error, KDTLS_ERROR_NETWORK, "nothing listens");
	assert_int_equal(count_descriptors(), descriptors - 1);
	kdtls_config_free(hasty);
	kdtls_config_free(patient);
}

static int mark(void *value, int fd, int family)
{
	errno = EXDEV;
	return value ? setsockopt(fd, SOL_SOCKET, SO_MARK, value, sizeof(int)) : -1;
}

static int mark_of(int fd)
{
	socklen_t len = sizeof(int);
	int value = 0;

	getsockopt(fd, SOL_SOCKET, SO_MARK, &value, &len);
	return value;
}

static void the_hook_sees_each_socket_first(void **state)
{
	struct kdtls_config *config = make_config("server", "ca"),
			    *failing = make_config(NULL, "ca");
	struct kdtls_listener *listener;
	struct caller caller;
	int value = 77, fd;

	assert_int_equal(kdtls_config_set_socket_hook(config, mark, &value, NULL), 0);
	listener = kdtls_listen(config, "::1", "0", NULL);
	start_call(&caller, config, "::1", listener);
	fd = accept_one(listener);
	assert_int_equal(mark_of(fd), 77);
	assert_int_equal(mark_of(end_call(&caller)), 77);
	talk_and_close(caller.fd, fd);

	assert_int_equal(kdtls_config_set_socket_hook(failing, mark, NULL, NULL), 0);
	assert_int_equal(kdtls_dial(failing, "::1", caller.port, &error), -1);
	assert_int_equal(error.errnum, EXDEV);
	assert_null(kdtls_listen(config, "::1", caller.port, &error));
	assert_error(&error, KDTLS_ERROR_NETWORK, "already in use");

	interrupt_every(50000);
	assert_int_equal(kdtls_accept(listener, -1, NULL, &error), -1);
	interrupt_every(0);
	assert_true(error.kind == KDTLS_ERROR_AGAIN && error.errnum == EINTR);
	kdtls_listener_free(listener);
	kdtls_config_free(failing);
	kdtls_config_free(config);
}

static void the_wrong_descriptor_is_explained(void **state)
{
	struct kdtls_config *config = make_config(NULL, "ca");
	int udp = socket(AF_INET, SOCK_DGRAM, 0), unconnected = kdtls_socket(AF_INET, NULL);

	assert_null(kdtls_session_new(config, udp, DTLS_ROLE_CLIENT, "localhost", &error));
	assert_error(&error, KDTLS_ERROR_USAGE, "not a DTLS socket");
	assert_null(kdtls_session_new(config, unconnected, DTLS_ROLE_CLIENT, "localhost", &error));
	assert_error(&error, KDTLS_ERROR_USAGE, "call connect()");
	close(udp);
	close(unconnected);
	kdtls_config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocking_calls_in_every_family),
		cmocka_unit_test(stepwise_with_roles_of_the_callers_choice),
		cmocka_unit_test(a_child_cannot_continue_a_handshake),
		cmocka_unit_test(a_listener_works_on_both_sides_of_a_fork),
		cmocka_unit_test(stalled_peers_delay_nobody_and_make_way),
		cmocka_unit_test(a_fresh_hello_does_not_shield_a_stale_handshake),
		cmocka_unit_test(the_listeners_descriptor_covers_timers),
		cmocka_unit_test(threads_share_a_configuration),
		cmocka_unit_test(a_rejected_client_is_told_and_reported),
		cmocka_unit_test(silent_and_refusing_peers),
		cmocka_unit_test(the_hook_sees_each_socket_first),
		cmocka_unit_test(the_wrong_descriptor_is_explained),
	};

	return !!run_per_protocol(tests, sizeof(tests) / sizeof(tests[0]));
}
