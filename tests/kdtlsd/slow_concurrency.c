// SPDX-License-Identifier: MIT
/* kdtlsd with hundreds of handshakes at once. */
#include <limits.h>

#include "fixture.h"

#define CLIENTS 200
/* An emulated CPU would otherwise spend all its time on retransmissions. */
#define SLOW_RETRANSMIT "groups = X25519:P-256\nretransmit-ms = 30000\n"

/* The server answers no client until the agent has a thread for each. */
static void clients_do_not_wait_for_a_stalled_one(void **state)
{
	struct kdtls_config *config = long_timeout_config(make_config(NULL, NULL));
	int silent = silent_peer(), stalled, clients[CLIENTS], served[CLIENTS];
	struct kdtls_listener *server;

	agent_reset();
	agent_reload(SLOW_RETRANSMIT, "reloaded");
	assert_done(kdtls_config_add_psk_data(config, "keys", "device:" KEY KEY, 39, &error),
		    &error);
	set_number(config, KDTLS_MAX_HANDSHAKES, 4 * CLIENTS);
	server = listen_with(config, "::1");
	stalled = long_timeout_socket("psk", "localhost");
	begin_connect(stalled, silent);
	for (int i = 0; i < CLIENTS; i++) {
		clients[i] = long_timeout_socket("psk", "localhost");
		begin_connect(clients[i], kdtls_listener_socket(server));
	}
	await_agent_count("task", 1 + 1 + CLIENTS, INT_MAX);

	for (int i = 0; i < CLIENTS; i++)
		served[i] = accept_one(server);
	for (int i = 0; i < CLIENTS; i++) {
		assert_int_equal(end_connect(clients[i]), 0);
		assert_int_equal(write(clients[i], "x", 1), 1);
	}
	for (int i = 0; i < CLIENTS; i++)
		assert_true(is_readable(served[i], PATIENCE_MS));
	assert_int_equal(connect_errno(stalled, silent), EALREADY);

	for (int i = 0; i < CLIENTS; i++) {
		close(clients[i]);
		close(served[i]);
	}
	close(stalled);
	close(silent);
	kdtls_listener_free(server);
	await_agent_count("task", 1, 1);
}

/* Each client stops after its second ClientHello, until the agent has a handshake with all. */
static void a_listener_does_not_wait_for_a_stalled_client(void **state)
{
	struct kdtls_config *config = long_timeout_config(make_config(NULL, "ca"));
	struct stepped_client clients[1 + CLIENTS];
	int listener, idle_fds;

	agent_reset();
	agent_reload(SLOW_RETRANSMIT, "reloaded");
	await_agent_count("task", 1, 1);
	idle_fds = agent_count("fd");
	listener = start_listening(long_timeout_socket("server", ""), -1);
	for (int i = 0; i <= CLIENTS; i++) {
		clients[i] = step_first(config, listener, NULL, 0);
		step_again(clients[i]);
	}
	await_agent_count("fd", idle_fds + 1 + CLIENTS, INT_MAX);
	assert_false(is_readable(listener, 0));

	for (int i = 1; i <= CLIENTS; i++)
		step_to_end(clients[i], listener);
	close(listener);
	await_agent_count("fd", idle_fds, idle_fds);
	kdtls_session_free(clients[0].session);
	close(clients[0].fd);
	kdtls_config_free(config);
}

/* With max-handshakes = 5, a user may have 40, and each listener 4 regardless of the others. */
static void one_user_has_only_so_many_handshakes(void **state)
{
	struct kdtls_config *config = long_timeout_config(make_config(NULL, "ca"));
	struct kdtls_config *short_timeout = make_config(NULL, "ca");
	struct stepped_client stalled[40], extra;
	int listeners[11];

	agent_reset();
	agent_reload(SLOW_RETRANSMIT "max-handshakes = 5\n", "reloaded");
	for (int i = 0; i < 11; i++)
		listeners[i] = start_listening(long_timeout_socket("server", ""), -1);
	for (int i = 0; i < 40; i++) {
		stalled[i] = step_first(config, listeners[i / 4], NULL, 0);
		step_again(stalled[i]);
		assert_true(is_readable(stalled[i].fd, PATIENCE_MS));
	}
	assert_reaches(socket_with(DTLS_PEER_NAME, "localhost", DTLS_TRUST, "ca", 0),
		       listeners[10]);
	extra = step_first(short_timeout, listeners[0], NULL, 0);
	await_agent_log("the user has too many handshakes");
	assert_false(is_readable(extra.fd, 0));

	for (int i = 1; i < 11; i++)
		close(listeners[i]);
	step_to_end(extra, listeners[0]);
	close(listeners[0]);
	for (int i = 0; i < 40; i++) {
		kdtls_session_free(stalled[i].session);
		close(stalled[i].fd);
	}
	kdtls_config_free(short_timeout);
	kdtls_config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(clients_do_not_wait_for_a_stalled_one),
		cmocka_unit_test(a_listener_does_not_wait_for_a_stalled_client),
		cmocka_unit_test(one_user_has_only_so_many_handshakes),
	};

	return fixture_run(tests, sizeof(tests) / sizeof(*tests));
}
