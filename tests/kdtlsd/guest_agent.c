// SPDX-License-Identifier: MIT
/* kdtlsd as sockets see it: error numbers, verification, listener selection and reloads. */
#include <sys/syscall.h>

#include <linux/keyctl.h>

#include "fixture.h"

#define ALERT_UNRECOGNIZED_NAME "alert 112"
#define ALERT_NO_PROTOCOL "alert 120"

static void assert_listener_refused(int fd, int errnum)
{
	assert_int_equal(accept(start_listening(fd, -1), NULL, NULL), -1);
	assert_int_equal(errno, errnum);
	close(fd);
}

static void each_failure_has_its_errno(void **state)
{
	int silent = silent_peer(), listener, fd, timeout_ms = 200;

	agent_reset();
	listener = start_listening(socket_with(SERVER, 0), -1);
	assert_connect_fails(socket_with(DTLS_PEER_NAME, "other.test", 0), listener, EKEYREJECTED);
	await_agent_log("does not match the name other.test");
	assert_connect_fails(socket_with(LOCALHOST, DTLS_TRUST, "other-ca", 0), listener,
			     EKEYREJECTED);
	assert_connect_fails(socket_with(LOCALHOST, DTLS_IDENTITY, "ca", 0), listener, ENOKEY);
	assert_connect_fails(socket_with(LOCALHOST, DTLS_ALPN, "a:b", 0), listener, EINVAL);
	assert_connect_fails(socket_with(LOCALHOST, DTLS_SERVER_NAME, "a", 0), listener, EINVAL);
	assert_listener_refused(socket_with(DTLS_IDENTITY, "ca", 0), ENOKEY);
	assert_listener_refused(socket_with(SERVER, DTLS_TRUST, "psk", 0), ENOKEY);
	await_agent_log("the key psk holds no CAs in PEM");
	assert_listener_refused(socket_with(SERVER, DTLS_SERVER_NAME, "a*", 0), EINVAL);
	assert_false(is_readable(listener, 0));

	fd = socket_with(LOCALHOST, 0);
	assert_int_equal(setsockopt(fd, SOL_DTLS, DTLS_HANDSHAKE_TIMEOUT_MS, &timeout_ms,
				    sizeof(timeout_ms)),
			 0);
	assert_connect_fails(fd, silent, ETIMEDOUT);
	/* The port is bound, but its socket is connected elsewhere, so ICMP refuses the client. */
	connect_to(silent, listener);
	assert_connect_fails(socket_with(LOCALHOST, 0), silent, ECONNREFUSED);
	close(silent);
	close(listener);
}

static void only_handshakes_die_with_the_agent(void **state)
{
	int silent = silent_peer(), near = socket_with(LOCALHOST, 0), listener, fd;

	agent_reset();
	listener = start_listening(socket_with(SERVER, 0), -1);
	begin_connect(near, listener);
	assert_int_equal(end_connect(near), 0);
	assert_true(is_readable(listener, PATIENCE_MS));
	fd = socket_with(LOCALHOST, 0);
	begin_connect(fd, silent);
	assert_true(is_readable(silent, PATIENCE_MS));
	assert_int_equal(connect_errno(fd, silent), EALREADY);

	agent_kill();
	assert_int_equal(end_connect(fd), EOWNERDEAD);
	close(fd);
	talk_and_close(near, assert_accept(listener));
	fd = socket_with(LOCALHOST, 0);
	assert_int_equal(connect_errno(fd, listener), ESRCH);

	agent_start();
	assert_reaches(fd, listener);
	close(silent);
	close(listener);
}

static void a_listener_lets_in_only_whom_it_trusts(void **state)
{
	int listener, fd = socket_with(LOCALHOST, DTLS_IDENTITY, "client", 0), far;
	char der[2048];
	socklen_t len = sizeof(der);
	size_t expected_len;
	char *expected = slurp(pki("server", ".der"), &expected_len);

	agent_reset();
	listener = start_listening(socket_with(SERVER, DTLS_PEER_NAME, "client.test", 0), -1);
	assert_connect_fails(socket_with(LOCALHOST, 0), listener, ECONNRESET);
	assert_connect_fails(socket_with(LOCALHOST, DTLS_IDENTITY, "second", 0), listener,
			     ECONNRESET);
	assert_false(is_readable(listener, 0));

	assert_int_equal(connect_errno(fd, listener), 0);
	far = assert_accept(listener);
	assert_text_option(far, DTLS_PEER_SUBJECT, "CN=client");
	assert_int_equal(getsockopt(fd, SOL_DTLS, DTLS_PEER_CERTIFICATE, der, &len), 0);
	assert_int_equal(len, expected_len);
	assert_memory_equal(der, expected, len);
	talk_and_close(fd, far);
	free(expected);
	close(listener);
}

static void no_certificate_stands_in_for_a_key(void **state)
{
	int listener;

	agent_reset();
	listener = start_listening(socket_with(SERVER, 0), -1);
	assert_connect_fails(socket_with(LOCALHOST, DTLS_IDENTITY, "psk", 0), listener,
			     EKEYREJECTED);
	assert_reaches(socket_with(LOCALHOST, DTLS_IDENTITY, "psk", DTLS_TRUST, "ca", 0), listener);
	close(listener);
}

/* A client can send a zero byte only in DTLS 1.3. */
static void an_identity_reaches_the_listener_whole(void **state)
{
	bool has_zero = protocol != DTLS_PROTOCOL_1_2;
	int listener, near, far;

	agent_reset();
	assert_true(key_from_text("odd", has_zero ? "version 2\n\"a\\x00b\":" KEY KEY "\na:" KEY :
						    "version 2\n\"a\\x0ab\":" KEY KEY
						    "\na:" KEY) > 0);
	listener = start_listening(socket_with(DTLS_IDENTITY, "odd", 0), -1);
	near = socket_with(LOCALHOST, DTLS_IDENTITY, "odd", 0);
	assert_int_equal(connect_errno(near, listener), 0);
	far = assert_accept(listener);
	assert_text_option(far, DTLS_PEER_PSK_IDENTITY, has_zero ? "\"a\\x00b\"" : "a\nb");
	talk_and_close(near, far);
	close(listener);
}

/* Otherwise, revoking the PSK would leave a socket open to all, or to the system's roots. */
static void both_kinds_of_identity_need_trust(void **state)
{
	int listener;

	agent_reset();
	assert_listener_refused(socket_with(SERVER, DTLS_IDENTITY, "psk", 0), EINVAL);
	listener = start_listening(socket_with(SERVER, DTLS_IDENTITY, "psk", DTLS_TRUST, "ca", 0),
				   -1);
	assert_connect_fails(socket_with(LOCALHOST, DTLS_IDENTITY, "client", DTLS_IDENTITY, "psk",
					 0),
			     listener, EINVAL);
	assert_reaches(socket_with(LOCALHOST, DTLS_IDENTITY, "client", 0), listener);
	close(listener);
}

static void the_closest_listener_gets_the_client(void **state)
{
	int exact, wild, coap, keyed;

	agent_reset();
	exact = start_listening(socket_with(DTLS_IDENTITY, "second", DTLS_SERVER_NAME,
					    "A.wild.test", 0),
				-1);
	wild = start_listening(socket_with(DTLS_IDENTITY, "second", DTLS_SERVER_NAME, "*.wild.test",
					   0),
			       exact);
	coap = start_listening(socket_with(DTLS_IDENTITY, "second", DTLS_SERVER_NAME,
					   "*.wild.test,second.test", DTLS_ALPN, "coap", 0),
			       exact);
	keyed = start_listening(socket_with(DTLS_IDENTITY, "psk", DTLS_SERVER_NAME, "keyed.test",
					    0),
				exact);
	/* The kernel gives a ClientHello to any of the four, depending on the client's port. */
	for (int round = 0; round < 3; round++) {
		assert_reaches(socket_with(DTLS_PEER_NAME, "a.wild.test", DTLS_ALPN, "coap", 0),
			       exact);
		assert_reaches(socket_with(DTLS_PEER_NAME, "b.wild.test", DTLS_ALPN, "h,coap", 0),
			       coap);
		assert_reaches(socket_with(DTLS_PEER_NAME, "b.wild.test", DTLS_ALPN, "h", 0), wild);
		assert_reaches(socket_with(DTLS_PEER_NAME, "keyed.test", DTLS_IDENTITY, "psk", 0),
			       keyed);
	}
	assert_connect_fails(socket_with(LOCALHOST, 0), exact, ECONNRESET);
	await_agent_log(ALERT_UNRECOGNIZED_NAME);
	assert_connect_fails(socket_with(DTLS_PEER_NAME, "second.test", DTLS_ALPN, "h", 0), exact,
			     ECONNRESET);
	await_agent_log(ALERT_NO_PROTOCOL);

	close(exact);
	assert_reaches(socket_with(DTLS_PEER_NAME, "a.wild.test", 0), wild);
	close(wild);
	close(coap);
	close(keyed);
}

static void equal_listeners_share_the_clients(void **state)
{
	struct pollfd both[2] = { { .events = POLLIN }, { .events = POLLIN } };
	int shares[2] = {};

	agent_reset();
	both[0].fd = start_listening(socket_with(DTLS_IDENTITY, "psk", 0), -1);
	both[1].fd = start_listening(socket_with(DTLS_IDENTITY, "psk", 0), both[0].fd);
	for (int count = 0; count < 64 && (shares[0] < 2 || shares[1] < 2); count++) {
		int fd = socket_with(LOCALHOST, DTLS_IDENTITY, "psk", 0);

		assert_int_equal(connect_errno(fd, both[0].fd), 0);
		assert_int_equal(poll(both, 2, PATIENCE_MS), 1);
		shares[!both[0].revents]++;
		talk_and_close(fd, assert_accept(both[!both[0].revents].fd));
	}
	assert_true(shares[0] >= 2 && shares[1] >= 2);
	close(both[0].fd);
	close(both[1].fd);
}

static void a_reload_loses_nobody(void **state)
{
	struct kdtls_config *config = make_config(NULL, "ca");
	int listener, near = socket_with(LOCALHOST, 0), far, fd;
	struct stepped_client has_cookie, under_way;
	socklen_t len = sizeof(struct dtls_cid);
	struct dtls_cid cid;

	agent_reset();
	listener = start_listening(socket_with(SERVER, 0), -1);
	assert_int_equal(connect_errno(near, listener), 0);
	far = assert_accept(listener);
	agent_reload("\nnonsense\n", ":3: there is no setting 'nonsense'");
	await_agent_log("keeping the old settings");
	assert_reaches(socket_with(LOCALHOST, 0), listener);

	under_way = step_first(config, listener, NULL, 0);
	step_again(under_way);
	assert_true(is_readable(under_way.fd, PATIENCE_MS));
	has_cookie = step_first(config, listener, NULL, 0);
	assert_true(is_readable(has_cookie.fd, PATIENCE_MS));
	agent_reload("cid-length = 5\n", "reloaded");

	/* Both ends have the new settings. */
	fd = socket_with(LOCALHOST, DTLS_TRUST, "ca", 0);
	assert_int_equal(connect_errno(fd, listener), 0);
	assert_int_equal(getsockopt(fd, SOL_DTLS, DTLS_TX_CID, &cid, &len), 0);
	assert_int_equal(cid.len, 5);
	talk_and_close(fd, assert_accept(listener));
	assert_connect_fails(socket_with(LOCALHOST, 0), listener, EKEYREJECTED);

	step_to_end(has_cookie, listener);
	step_to_end(under_way, listener);
	talk_and_close(near, far);
	kdtls_config_free(config);
	close(listener);
}

static void a_changed_key_counts_at_once(void **state)
{
	int serial = key_from_files("changing", pki("server", ".pem"), pki("server", ".key"));
	int listener, others[3];

	agent_reset();
	listener = start_listening(socket_with(DTLS_IDENTITY, "changing", 0), -1);
	/* With these, most ClientHellos arrive on another listener's handle. */
	for (int i = 0; i < 3; i++)
		others[i] = start_listening(socket_with(SERVER, DTLS_SERVER_NAME, "other", 0),
					    listener);
	for (int round = 0; round < 3; round++) {
		const char *name = round % 2 ? "second" : "server";

		assert_int_equal(key_from_files("changing", pki(name, ".pem"), pki(name, ".key")),
				 serial);
		assert_reaches(socket_with(DTLS_PEER_NAME, round % 2 ? "second.test" : "localhost",
					   0),
			       listener);
	}
	assert_int_equal(syscall(SYS_keyctl, KEYCTL_REVOKE, serial), 0);
	assert_connect_fails(socket_with(LOCALHOST, 0), listener, ECONNRESET);
	assert_int_equal(accept(listener, NULL, NULL), -1);
	assert_int_equal(errno, EKEYREVOKED);
	for (int i = 0; i < 3; i++)
		close(others[i]);
	close(listener);
}

static void a_ticket_is_for_one_user_and_one_trust(void **state)
{
	struct kdtls_config *config = make_config("client", "ca");
	int listener, theirs = socket_with(SERVER, 0);
	struct stepped_client first;
	const void *ticket;
	size_t len;

	agent_reset();
	listener = start_listening(socket_with(SERVER, 0), -1);
	first = step_first(config, listener, NULL, 0);
	ticket = step_to_ticket(first, &len);

	assert_true(resumes(config, start_listening(socket_with(SERVER, 0), -1), ticket, len));
	assert_false(resumes(config, start_listening(socket_with(SERVER, DTLS_TRUST, "ca", 0), -1),
			     ticket, len));
	assert_int_equal(fchown(theirs, 1234, -1), 0);
	assert_false(resumes(config, start_listening(theirs, -1), ticket, len));
	step_to_end(first, listener);
	kdtls_config_free(config);
	close(listener);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_failure_has_its_errno),
		cmocka_unit_test(only_handshakes_die_with_the_agent),
		cmocka_unit_test(a_listener_lets_in_only_whom_it_trusts),
		cmocka_unit_test(no_certificate_stands_in_for_a_key),
		cmocka_unit_test(an_identity_reaches_the_listener_whole),
		cmocka_unit_test(both_kinds_of_identity_need_trust),
		cmocka_unit_test(the_closest_listener_gets_the_client),
		cmocka_unit_test(equal_listeners_share_the_clients),
		cmocka_unit_test(a_reload_loses_nobody),
		cmocka_unit_test(a_changed_key_counts_at_once),
		cmocka_unit_test(a_ticket_is_for_one_user_and_one_trust),
	};

	return fixture_run(tests, sizeof(tests) / sizeof(*tests));
}
