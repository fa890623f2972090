// SPDX-License-Identifier: MIT
/* The library on real sockets: dialling and stepping. */
#include <netinet/icmp6.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <time.h>

#include "../support/clock.h"
#include "live.h"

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

/* As a program that has only the descriptor: succeeds if @option is @value, or absent for "". */
static int check_inherited(int fd, int option, const char *value)
{
	char text[200];

	if (getsockopt(fd, SOL_DTLS, option, text, &(socklen_t){ sizeof(text) }))
		return errno != ENODATA || *value;
	return !!strcmp(text, value);
}

static void assert_heir_reads(int fd, int option, const char *value)
{
	char number[12];
	pid_t child = fork();

	snprintf(number, sizeof(number), "%d", option);
	if (!child) {
		dup2(fd, STDIN_FILENO);
		execl("/proc/self/exe", "heir", number, value, NULL);
		_exit(1);
	}
	assert_child_succeeds(child);
}

/* Returns the server's session. The client's is freed. */
static struct kdtls_session *shake(int fds[2], struct kdtls_config *server,
				   struct kdtls_config *client)
{
	struct kdtls_session *sessions[2];

	make_pair(fds);
	sessions[0] = new_session(server, fds[0], DTLS_ROLE_SERVER);
	sessions[1] = new_session(client, fds[1], DTLS_ROLE_CLIENT);
	step_both(sessions, fds);
	kdtls_session_free(sessions[1]);
	return sessions[0];
}

static void the_socket_knows_a_certificates_holder_across_exec(void **state)
{
	struct kdtls_config *server = make_config("server", "ca");
	struct kdtls_config *client = make_config("client", "ca");
	struct kdtls_session *session;
	int fds[2];

	set_text(server, KDTLS_ALPN, "coap");
	set_text(client, KDTLS_ALPN, "coap");
	session = shake(fds, server, client);
	assert_false(check_inherited(fds[0], DTLS_PEER_FINGERPRINT,
				     kdtls_session_fact(session, KDTLS_FACT_PEER_FINGERPRINT)));
	kdtls_session_free(session);
	assert_heir_reads(fds[0], DTLS_PEER_SUBJECT, "CN=client");
	assert_false(check_inherited(fds[0], DTLS_ALPN, "coap"));
	assert_false(check_inherited(fds[0], DTLS_SERVER_NAME, "localhost"));
	assert_false(check_inherited(fds[0], DTLS_PEER_PSK_IDENTITY, ""));
	assert_false(check_inherited(fds[1], DTLS_PEER_SUBJECT, "CN=server"));
	talk_and_close(fds[0], fds[1]);
}

static void the_socket_knows_a_keys_holder(void **state)
{
	struct kdtls_config *server = make_config(NULL, NULL), *client = make_config(NULL, NULL);
	int fds[2];

	add_psk(server, "sensor");
	add_psk(client, "sensor");
	kdtls_session_free(shake(fds, server, client));
	assert_false(check_inherited(fds[0], DTLS_PEER_PSK_IDENTITY, "sensor"));
	assert_false(check_inherited(fds[0], DTLS_PEER_FINGERPRINT, ""));
	talk_and_close(fds[0], fds[1]);
}

static void assert_only_a_fingerprint_is_stored(struct kdtls_config *client)
{
	char fingerprint[100];
	int fds[2];

	kdtls_session_free(shake(fds, make_config("server", NULL), client));
	assert_false(check_inherited(fds[1], DTLS_PEER_SUBJECT, ""));
	assert_false(getsockopt(fds[1], SOL_DTLS, DTLS_PEER_FINGERPRINT, fingerprint,
				&(socklen_t){ sizeof(fingerprint) }));
	talk_and_close(fds[0], fds[1]);
}

static int accept_any(void *arg, const struct kdtls_session *session,
		      const struct kdtls_chain *chain)
{
	return KDTLS_INSECURE_ACCEPT;
}

static void the_socket_has_no_subject_that_nobody_checked(void **state)
{
	struct kdtls_config *client = make_config(NULL, NULL);

	set_number(client, KDTLS_INSECURE_SKIP_VERIFY, 1);
	assert_only_a_fingerprint_is_stored(client);

	client = make_config(NULL, NULL);
	assert_int_equal(kdtls_config_set_verify_hook(client, accept_any, NULL, NULL), 0);
	assert_only_a_fingerprint_is_stored(client);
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
	int local = socket(AF_UNIX, SOCK_DGRAM, 0);

	assert_null(kdtls_session_new(config, udp, DTLS_ROLE_CLIENT, "localhost", &error));
	assert_error(&error, KDTLS_ERROR_USAGE, "not a DTLS socket");
	assert_int_equal(error.errnum, EPROTOTYPE);
	/* Its protocol is 0. */
	errno = 0;
	assert_null(kdtls_session_new(config, local, DTLS_ROLE_CLIENT, "localhost", &error));
	assert_int_equal(error.errnum, EPROTOTYPE);
	assert_null(kdtls_session_new(config, -1, DTLS_ROLE_CLIENT, "localhost", &error));
	assert_int_equal(error.errnum, EBADF);
	assert_null(kdtls_session_new(config, unconnected, DTLS_ROLE_CLIENT, "localhost", &error));
	assert_error(&error, KDTLS_ERROR_USAGE, "call connect()");
	close(local);
	close(udp);
	close(unconnected);
	kdtls_config_free(config);
}

/* Tells @fd that the port of its peer, @other, is closed. */
static void report_unreachable(int fd, int other)
{
	struct sockaddr_in6 to = { AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	struct {
		struct icmp6_hdr icmp;
		struct ip6_hdr ip;
		struct udphdr udp;
	} packet = {
		.icmp = { ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_NOPORT },
		.ip = { .ip6_src = to.sin6_addr, .ip6_dst = to.sin6_addr },
		.udp = { .source = address_of(fd).sin6_port, .dest = address_of(other).sin6_port },
	};
	int raw = socket(AF_INET6, SOCK_RAW, IPPROTO_ICMPV6);

	packet.ip.ip6_vfc = 6 << 4;
	packet.ip.ip6_nxt = IPPROTO_UDP;
	assert_true(sendto(raw, &packet, sizeof(packet), 0, (struct sockaddr *)&to, sizeof(to)) >
		    0);
	close(raw);
	assert_int_equal(poll(&(struct pollfd){ .fd = fd }, 1, PATIENCE_MS), 1);
}

static void an_icmp_error_does_not_cut_the_wait_for_a_ticket(void **state)
{
	struct kdtls_config *server = make_config("server", NULL);
	struct kdtls_session *sessions[2];
	int64_t start;
	size_t len;
	int fds[2];

	make_pair(fds);
	set_number(server, KDTLS_TICKETS, 0);
	sessions[0] = new_session(server, fds[0], DTLS_ROLE_SERVER);
	sessions[1] = new_session(make_config(NULL, "ca"), fds[1], DTLS_ROLE_CLIENT);
	step_both(sessions, fds);
	report_unreachable(fds[1], fds[0]);

	start = now_ms();
	assert_null(kdtls_session_ticket(sessions[1], 500, &len, &error));
	/* In DTLS 1.2 a ticket is part of the handshake, so none can come any more. */
	assert_int_equal(error.errnum, protocol == DTLS_PROTOCOL_1_2 ? ENODATA : EAGAIN);
	assert_true(error.errnum == ENODATA || now_ms() - start >= 499);
	assert_true(write(fds[1], "?", 1) < 0 && errno == ECONNREFUSED);
	kdtls_session_free(sessions[0]);
	kdtls_session_free(sessions[1]);
	talk_and_close(fds[0], fds[1]);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocking_calls_in_every_family),
		cmocka_unit_test(stepwise_with_roles_of_the_callers_choice),
		cmocka_unit_test(the_socket_knows_a_certificates_holder_across_exec),
		cmocka_unit_test(the_socket_knows_a_keys_holder),
		cmocka_unit_test(the_socket_has_no_subject_that_nobody_checked),
		cmocka_unit_test(a_child_cannot_continue_a_handshake),
		cmocka_unit_test(silent_and_refusing_peers),
		cmocka_unit_test(the_hook_sees_each_socket_first),
		cmocka_unit_test(the_wrong_descriptor_is_explained),
		cmocka_unit_test(an_icmp_error_does_not_cut_the_wait_for_a_ticket),
	};

	if (argc == 3)
		return check_inherited(STDIN_FILENO, atoi(argv[1]), argv[2]);
	return !!run_per_protocol(tests, sizeof(tests) / sizeof(tests[0]));
}
