// SPDX-License-Identifier: MIT
/* The library's listener on real sockets. */
#include <fcntl.h>
#include <sys/epoll.h>

#include "live.h"

#define THREADS 4
#define ALERT_UNRECOGNIZED_NAME 112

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

/* A client that stops after @flights are answered. The second flight validates its address. */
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

/* A peer has stalled after a third of the timeout in the listener's current configuration. */
static void stalled_peers_delay_nobody_and_make_way(void **state)
{
	struct failures failures = {};
	struct kdtls_listener *listener = listen_limited(KDTLS_MAX_HANDSHAKES, 2, &failures);
	struct kdtls_config *shorter = make_config("server", NULL);
	int first = stall(listener, 2), second;

	serve_one_call(listener, "::1");
	assert_int_equal(failures.count, 0);

	second = stall(listener, 2);
	set_number(shorter, KDTLS_MAX_HANDSHAKES, 2);
	set_number(shorter, KDTLS_TIMEOUT_MS, 12000);
	assert_done(kdtls_listener_set_config(listener, shorter, &error), &error);
	serve_one_call(listener, "::1");
	assert_int_equal(failures.count, 1);
	assert_int_equal(failures.port, address_of(first).sin6_port);
	assert_error(&failures.last, KDTLS_ERROR_TIMEOUT, "stalled for 4 s");
	close(first);
	close(second);
	kdtls_config_free(shorter);
	kdtls_listener_free(listener);
}

static void a_hello_without_a_cookie_takes_no_place(void **state)
{
	struct failures failures = {};
	struct kdtls_listener *listener = listen_limited(KDTLS_MAX_HANDSHAKES, 1, &failures);
	int stale = stall(listener, 2), descriptors = count_descriptors();

	assert_int_equal(kdtls_accept(listener, 1000, NULL, NULL), -1);
	for (int i = 0; i < 3; i++)
		close(stall(listener, 1));
	assert_int_equal(count_descriptors(), descriptors);
	assert_int_equal(failures.count, 0);
	close(stale);
	kdtls_listener_free(listener);
}

static void run_until_idle(struct kdtls_listener *listener)
{
	struct pollfd work = { kdtls_listener_fd(listener), POLLIN, 0 };

	while (poll(&work, 1, 100))
		assert_int_equal(kdtls_accept(listener, 0, NULL, NULL), -1);
}

/* Each client validates its address, and then goes silent. */
static void one_host_cannot_take_the_last_places(void **state)
{
	struct kdtls_config *own = make_config("server", NULL), *config = make_config(NULL, "ca");
	struct failures failures = {};
	struct kdtls_listener *listener;
	int fds[20], timeout_ms;

	set_number(own, KDTLS_MAX_HANDSHAKES, 20);
	set_number(own, KDTLS_TIMEOUT_MS, 10 * PATIENCE_MS);
	set_text(config, KDTLS_GROUPS, "X25519:P-256");
	listener = listen_with(own, "::");
	kdtls_listener_on_failure(listener, note_failure, &failures);
	for (int i = 0; i < 20; i++) {
		struct pollfd answer = { .fd = kdtls_socket(AF_INET6, NULL) };
		struct kdtls_session *session;

		fds[i] = answer.fd;
		connect_to(answer.fd, kdtls_listener_socket(listener));
		session = kdtls_session_new(config, fds[i], DTLS_ROLE_CLIENT, "localhost", &error);
		assert_int_equal(kdtls_session_step(session, &answer.events, &timeout_ms, NULL), 0);
		while (!poll(&answer, 1, 0))
			assert_int_equal(kdtls_accept(listener, 10, NULL, NULL), -1);
		assert_int_equal(kdtls_session_step(session, &answer.events, &timeout_ms, NULL), 0);
		kdtls_session_free(session);
	}
	assert_int_equal(kdtls_accept(listener, 500, NULL, NULL), -1);
	serve_one_call(listener, "127.0.0.1");
	assert_int_equal(kdtls_listener_handshakes(listener), 19);
	assert_int_equal(failures.count, 0);
	for (int i = 0; i < 20; i++)
		close(fds[i]);
	kdtls_config_free(config);
	kdtls_listener_free(listener);
}

/* Sends one hello in one datagram, and returns the socket. */
static int send_hello(struct kdtls_config *config, int to)
{
	int fd = kdtls_socket(AF_INET6, NULL), timeout_ms;
	struct kdtls_session *session;
	short events;

	connect_to(fd, to);
	session = kdtls_session_new(config, fd, DTLS_ROLE_CLIENT, "localhost", &error);
	assert_int_equal(kdtls_session_step(session, &events, &timeout_ms, NULL), 0);
	kdtls_session_free(session);
	return fd;
}

static void send_from_new_port(const void *hello, size_t len, int listening)
{
	int udp = socket(AF_INET6, SOCK_DGRAM, 0);

	connect_to(udp, listening);
	assert_int_equal(write(udp, hello, len), len);
	close(udp);
}

static void only_session_ids_take_places_and_a_replay_one(void **state)
{
	struct kdtls_config *config = make_config("server", NULL);
	int tap = socket(AF_INET6, SOCK_DGRAM, 0), listening;
	bool needs_state = protocol != DTLS_PROTOCOL_1_2;
	struct kdtls_listener *listener;
	unsigned char hello[1500];
	size_t len;

	add_psk(config, "sensor");
	set_number(config, KDTLS_MAX_HANDSHAKES, 12);
	set_number(config, KDTLS_TIMEOUT_MS, 10 * PATIENCE_MS);
	listener = listen_with(config, "::1");
	listening = kdtls_listener_socket(listener);
	config = make_config(NULL, NULL);
	add_psk(config, "sensor");
	set_text(config, KDTLS_GROUPS, "X25519");
	for (int i = 0; i < 5; i++)
		close(send_hello(config, listening));
	run_until_idle(listener);
	assert_int_equal(kdtls_listener_handshakes(listener), 0);
	kdtls_config_free(config);

	config = make_config(NULL, "ca");
	set_text(config, KDTLS_GROUPS, "X25519");
	bind_loopback(tap);
	close(send_hello(config, tap));
	len = add_session_id(hello, read(tap, hello, sizeof(hello)));
	for (int i = 0; i < 5; i++)
		send_from_new_port(hello, len, listening);
	run_until_idle(listener);
	assert_int_equal(kdtls_listener_handshakes(listener), needs_state ? 1 : 0);
	for (int i = 0; i < 5; i++) {
		/* The last byte of the random */
		hello[SESSION_ID_AT - 1]++;
		send_from_new_port(hello, len, listening);
	}
	run_until_idle(listener);
	assert_int_equal(kdtls_listener_handshakes(listener), needs_state ? 3 : 0);
	close(tap);
	kdtls_config_free(config);
	kdtls_listener_free(listener);
}

static void without_cookies_the_first_hello_starts_the_handshake(void **state)
{
	struct failures failures = {};
	struct kdtls_listener *listener = listen_limited(KDTLS_INSECURE_SKIP_COOKIE, 1, &failures);
	int fd = kdtls_socket(AF_INET6, NULL), descriptors = count_descriptors(), timeout_ms;
	struct kdtls_session *session;
	short events;

	connect_to(fd, kdtls_listener_socket(listener));
	session = new_session(make_config(NULL, "ca"), fd, DTLS_ROLE_CLIENT);
	assert_int_equal(kdtls_session_step(session, &events, &timeout_ms, NULL), 0);
	assert_int_equal(kdtls_accept(listener, 100, NULL, NULL), -1);
	assert_int_equal(count_descriptors(), descriptors + 1);
	kdtls_session_free(session);
	close(fd);
	serve_one_call(listener, "::1");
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
	int fd = stall(listener, 2);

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

static void a_listener_takes_a_socket_and_stops_gracefully(void **state)
{
	struct kdtls_config *config = make_config("server", NULL);
	int fd = kdtls_socket(AF_INET6, NULL), near = kdtls_socket(AF_INET6, NULL), on = 1;
	struct kdtls_listener *listener;
	struct kdtls_session *session;
	int far = -1, timeout_ms;
	short events;

	assert_null(kdtls_listener_new(config, fd, &error));
	assert_error(&error, KDTLS_ERROR_USAGE, "must listen, with DTLS_LISTEN_VALIDATE");
	assert_int_equal(setsockopt(fd, SOL_DTLS, DTLS_LISTEN_VALIDATE, &on, sizeof(on)), 0);
	bind_loopback(fd);
	assert_int_equal(listen(fd, 1), 0);
	assert_int_equal(fcntl(fd, F_SETFL, O_APPEND), 0);
	listener = kdtls_listener_new(config, fd, &error);
	assert_done(listener ? 0 : -1, &error);
	assert_int_equal(fcntl(fd, F_GETFL), O_RDWR | O_APPEND | O_NONBLOCK);
	kdtls_config_free(config);

	connect_to(near, fd);
	session = new_session(make_config(NULL, "ca"), near, DTLS_ROLE_CLIENT);
	while (far < 0) {
		assert_done(kdtls_session_step(session, &events, &timeout_ms, &error), &error);
		far = kdtls_accept(listener, 10, NULL, &error);
		assert_true(far >= 0 || error.kind == KDTLS_ERROR_AGAIN);
		if (kdtls_listener_handshakes(listener))
			kdtls_listener_stop(listener);
	}
	assert_int_equal(kdtls_listener_socket(listener), -1);
	assert_int_equal(kdtls_accept(listener, -1, NULL, &error), -1);
	assert_int_equal(error.errnum, ESHUTDOWN);
	assert_done(kdtls_session_run(session, &error), &error);
	talk_and_close(near, far);
	kdtls_session_free(session);
	kdtls_listener_free(listener);
}

static void a_missing_listener_is_an_error(void **state)
{
	errno = 0;
	assert_true(kdtls_listener_fd(NULL) == -1 && errno == EINVAL);
	errno = 0;
	assert_true(kdtls_listener_socket(NULL) == -1 && errno == EINVAL);
	kdtls_listener_on_failure(NULL, note_failure, NULL);
	assert_int_equal(kdtls_accept(NULL, 0, NULL, &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "no listener");
}

static void a_new_configuration_serves_new_clients(void **state)
{
	struct kdtls_listener *listener = listen_with(make_config("stranger", NULL), "::1");
	struct kdtls_config *trusted = make_config("server", NULL);
	struct kdtls_config *careless = make_config("stranger", NULL),
			    *empty = make_config(NULL, NULL);

	assert_done(kdtls_listener_set_config(listener, trusted, &error), &error);
	assert_done(kdtls_listener_set_config(listener, trusted, &error), &error);
	kdtls_config_free(trusted);

	set_number(careless, KDTLS_INSECURE_SKIP_COOKIE, 1);
	assert_int_equal(kdtls_listener_set_config(listener, careless, &error), -1);
	assert_error(&error, KDTLS_ERROR_USAGE, "cookies");
	assert_int_equal(kdtls_listener_set_config(listener, empty, &error), -1);
	assert_int_equal(kdtls_listener_set_config(NULL, careless, &error), -1);
	serve_one_call(listener, "::1");
	kdtls_listener_free(listener);
	kdtls_config_free(careless);
	kdtls_config_free(empty);
}

/* The reload comes after the cookie, or with @under_way, once the client has been admitted. */
static void revoke_during_handshake(bool under_way)
{
	struct kdtls_listener *listener = listen_with(make_config("server", "ca"), "::1");
	struct kdtls_config *stricter = make_config("server", "ca-with-crl");
	int near = kdtls_socket(AF_INET6, NULL), far = -1, timeout_ms;
	struct kdtls_session *session, *accepted;
	struct kdtls_credential *credential;
	short events;

	connect_to(near, kdtls_listener_socket(listener));
	session = new_session(make_config("revoked", "ca"), near, DTLS_ROLE_CLIENT);
	while (far < 0) {
		assert_done(kdtls_session_step(session, &events, &timeout_ms, &error), &error);
		far = kdtls_accept(listener, 100, &accepted, &error);
		assert_true(far >= 0 || error.kind == KDTLS_ERROR_AGAIN);
		if (under_way ? kdtls_listener_handshakes(listener) :
				poll(&(struct pollfd){ near, POLLIN, 0 }, 1, 0))
			assert_done(kdtls_listener_set_config(listener, stricter, &error), &error);
	}
	credential = kdtls_session_credential(accepted, &error);
	assert_done(credential ? 0 : -1, &error);
	assert_int_equal(kdtls_credential_check(credential, stricter, NULL, &error), -1);
	assert_error(&error, KDTLS_ERROR_VERIFY, "is revoked");
	kdtls_credential_free(credential);
	kdtls_session_free(accepted);
	kdtls_session_free(session);
	kdtls_config_free(stricter);
	kdtls_listener_free(listener);
	close(near);
	close(far);
}

static void a_reload_spares_a_handshake_which_can_then_be_checked(void **state)
{
	revoke_during_handshake(false);
	revoke_during_handshake(true);
}

static struct kdtls_listener *refuse_all(void *arg, const struct kdtls_offer *offer, int *alert)
{
	*(bool *)arg = true;
	*alert = ALERT_UNRECOGNIZED_NAME;
	return NULL;
}

static void a_router_can_refuse_until_it_is_removed(void **state)
{
	struct kdtls_listener *listener = listen_with(make_config("server", NULL), "::1");
	struct kdtls_config *config = make_config(NULL, "ca");
	struct caller caller;
	bool asked = false;

	assert_int_equal(kdtls_listener_set_router(NULL, refuse_all, &asked, &error), -1);
	assert_done(kdtls_listener_set_router(listener, refuse_all, &asked, &error), &error);
	start_call(&caller, config, "::1", listener);
	while (pthread_tryjoin_np(caller.thread, NULL))
		assert_int_equal(kdtls_accept(listener, 20, NULL, &error), -1);
	assert_true(asked);
	assert_int_equal(caller.error.alert, ALERT_UNRECOGNIZED_NAME);

	assert_done(kdtls_listener_set_router(listener, NULL, NULL, &error), &error);
	serve_one_call(listener, "::1");
	kdtls_listener_free(listener);
	kdtls_config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_listener_works_on_both_sides_of_a_fork),
		cmocka_unit_test(stalled_peers_delay_nobody_and_make_way),
		cmocka_unit_test(a_hello_without_a_cookie_takes_no_place),
		cmocka_unit_test(one_host_cannot_take_the_last_places),
		cmocka_unit_test(only_session_ids_take_places_and_a_replay_one),
		cmocka_unit_test(without_cookies_the_first_hello_starts_the_handshake),
		cmocka_unit_test(the_listeners_descriptor_covers_timers),
		cmocka_unit_test(threads_share_a_configuration),
		cmocka_unit_test(a_rejected_client_is_told_and_reported),
		cmocka_unit_test(a_listener_takes_a_socket_and_stops_gracefully),
		cmocka_unit_test(a_missing_listener_is_an_error),
		cmocka_unit_test(a_new_configuration_serves_new_clients),
		cmocka_unit_test(a_reload_spares_a_handshake_which_can_then_be_checked),
		cmocka_unit_test(a_router_can_refuse_until_it_is_removed),
	};

	return !!run_per_protocol(tests, sizeof(tests) / sizeof(tests[0]));
}
