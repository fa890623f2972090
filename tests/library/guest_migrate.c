// SPDX-License-Identifier: MIT
/* Connection IDs on real ports, and kdtls_move(). */
#include <arpa/inet.h>

#include "live.h"

static struct kdtls_error reported;

struct connection {
	int near;
	int far;
};

static void report(void *arg, const struct sockaddr *peer, socklen_t len,
		   const struct kdtls_error *failure)
{
	reported = *failure;
}

static struct kdtls_config *with_ids(const char *self, int len)
{
	struct kdtls_config *config = make_config(self, self ? NULL : "ca");

	set_text(config, KDTLS_GROUPS, "X25519:P-256");
	set_number(config, KDTLS_CID_LENGTH, len);
	if (!self)
		set_text(config, KDTLS_PEER_NAME, "localhost");
	return config;
}

static struct connection connect_from(const char *host, struct kdtls_listener *listener)
{
	struct kdtls_config *config = with_ids(NULL, 0);
	struct connection made;
	struct caller caller;

	start_call(&caller, config, host, listener);
	made.far = accept_one(listener);
	made.near = end_call(&caller);
	kdtls_config_free(config);
	return made;
}

/* The server follows, and then sees the client at the address that the client has. */
static void assert_moves(struct connection connection, const char *address, const char *expected)
{
	struct pollfd moved = { .fd = connection.far, .events = POLLPRI };
	in_port_t before = address_of(connection.near).sin6_port;
	int descriptors = count_descriptors(), on = 1;
	char text[INET6_ADDRSTRLEN];
	struct dtls_path path;
	socklen_t len = sizeof(path);

	assert_int_equal(setsockopt(moved.fd, SOL_DTLS, DTLS_NOTIFY_MOVES, &on, sizeof(on)), 0);
	assert_done(kdtls_move(connection.near, address, NULL, &error), &error);
	assert_int_equal(count_descriptors(), descriptors);
	assert_int_equal(write(connection.near, "x", 1), 1);
	assert_int_equal(read(connection.far, text, sizeof(text)), 1);
	assert_int_equal(poll(&moved, 1, PATIENCE_MS), 1);
	assert_int_equal(getsockopt(moved.fd, SOL_DTLS, DTLS_MOVED, &path, &len), 0);
	assert_string_equal(inet_ntop(AF_INET6, path.peer, text, sizeof(text)), expected);
	assert_int_equal(path.peer_port, address_of(connection.near).sin6_port);
	assert_true(address || path.peer_port != before);
}

static void a_client_of_any_family_moves(void **state)
{
	static const char *const hosts[] = { "127.0.0.1", "::ffff:127.0.0.1", "::1" };
	struct kdtls_listener *listener = listen_with(with_ids("server", 8), NULL);

	for (int i = 0; i < 3; i++) {
		struct connection connection = connect_from(hosts[i], listener);

		assert_moves(connection, NULL, i < 2 ? hosts[1] : hosts[2]);
		if (i < 2)
			assert_moves(connection, "127.0.0.9", "::ffff:127.0.0.9");
		talk_and_close(connection.near, connection.far);
	}
	kdtls_listener_free(listener);
}

static void assert_stays(int fd, const char *address, const char *port, int kind, int errnum,
			 const char *words)
{
	assert_int_equal(kdtls_move(fd, address, port, &error), -1);
	assert_int_equal(errno, errnum);
	assert_error(&error, kind, words);
}

static void a_move_that_cannot_be_says_why_and_changes_nothing(void **state)
{
	struct kdtls_listener *listener = listen_with(with_ids("server", 8), NULL);
	struct connection connection = connect_from("127.0.0.1", listener);
	int fd = connection.near, fresh = kdtls_socket(AF_INET, NULL);
	char taken[8];

	port_of(kdtls_listener_socket(listener), taken);
	assert_stays(fd, NULL, taken, KDTLS_ERROR_NETWORK, EADDRINUSE, "a free port");
	assert_stays(fd, "192.0.2.1", NULL, KDTLS_ERROR_NETWORK, EADDRNOTAVAIL, "of this machine");
	assert_stays(fd, "::1", NULL, KDTLS_ERROR_NETWORK, EAFNOSUPPORT, "cannot move to ::1");
	assert_stays(fd, NULL, "65536", KDTLS_ERROR_RESOLVE, EINVAL, "not a UDP port");
	assert_stays(connection.far, NULL, NULL, KDTLS_ERROR_USAGE, EOPNOTSUPP, "no connection ID");
	assert_stays(fresh, NULL, NULL, KDTLS_ERROR_USAGE, ENOTCONN, "established");
	assert_stays(-1, NULL, NULL, KDTLS_ERROR_USAGE, EBADF, "not a DTLS socket");
	talk_and_close(fd, connection.far);
	close(fresh);
	kdtls_listener_free(listener);
}

static void without_path_checks_a_half_closed_client_stays(void **state)
{
	struct kdtls_config *config = with_ids("server", 8);
	struct kdtls_listener *listener;
	struct connection connection;

	set_number(config, KDTLS_INSECURE_SKIP_PATH_CHECKS, 1);
	listener = listen_with(config, "::1");
	connection = connect_from("::1", listener);
	assert_int_equal(shutdown(connection.near, SHUT_WR), 0);
	assert_stays(connection.near, NULL, NULL, KDTLS_ERROR_USAGE, EPIPE, "before shutdown()");
	close(connection.near);
	close(connection.far);
	kdtls_listener_free(listener);
}

static void assert_turned_away(struct kdtls_listener *listener, int kind, const char *words)
{
	struct kdtls_config *config = with_ids(NULL, 0);
	struct caller caller;

	reported.kind = 0;
	kdtls_listener_on_failure(listener, report, NULL);
	start_call(&caller, config, "::1", listener);
	for (int waited = 0; !reported.kind && waited < PATIENCE_MS; waited += 10)
		assert_int_equal(kdtls_accept(listener, 10, NULL, NULL), -1);
	pthread_join(caller.thread, NULL);
	assert_error(&reported, kind, words);
	assert_int_equal(caller.error.kind, KDTLS_ERROR_ALERT);
	kdtls_config_free(config);
}

static int choose_constant(void *arg, const struct kdtls_session *session, struct dtls_cid *cid)
{
	memcpy(cid->id, "only", cid->len);
	cid->random_len = 0;
	return 0;
}

static void an_id_is_taken_until_its_connection_ends(void **state)
{
	struct kdtls_config *config = with_ids("server", 4);
	struct kdtls_listener *listener;
	struct connection connection;
	struct dtls_cid cid;
	socklen_t len = sizeof(cid);

	assert_done(kdtls_config_set_cid_hook(config, choose_constant, NULL, &error), &error);
	listener = listen_with(config, "::1");
	connection = connect_from("::1", listener);
	assert_int_equal(getsockopt(connection.near, SOL_DTLS, DTLS_TX_CID, &cid, &len), 0);
	assert_string_equal(cid.id, "only");
	assert_turned_away(listener, KDTLS_ERROR_NETWORK, "are taken");
	talk_and_close(connection.near, connection.far);
	connection = connect_from("::1", listener);
	talk_and_close(connection.near, connection.far);
	kdtls_listener_free(listener);
}

static void a_restarted_server_must_keep_the_length(void **state)
{
	struct kdtls_listener *listener = listen_with(with_ids("server", 4), "::1");
	struct connection connection = connect_from("::1", listener);
	struct kdtls_config *config = with_ids("server", 5);
	char port[8];

	port_of(connection.far, port);
	kdtls_listener_free(listener);
	listener = kdtls_listen(config, "::1", port, &error);
	assert_done(listener ? 0 : -1, &error);
	assert_turned_away(listener, KDTLS_ERROR_USAGE, "another length than 5");
	talk_and_close(connection.near, connection.far);
	kdtls_listener_free(listener);
	kdtls_config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_client_of_any_family_moves),
		cmocka_unit_test(a_move_that_cannot_be_says_why_and_changes_nothing),
		cmocka_unit_test(without_path_checks_a_half_closed_client_stays),
		cmocka_unit_test(an_id_is_taken_until_its_connection_ends),
		cmocka_unit_test(a_restarted_server_must_keep_the_length),
	};

	return !!run_per_protocol(tests, sizeof(tests) / sizeof(tests[0]));
}
