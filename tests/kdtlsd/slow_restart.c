// SPDX-License-Identifier: MIT
/* What a listener's peers are told when its agent restarts in the middle of their handshakes. */
#include "fixture.h"

/* The test waits this out, and an emulated guest must get through two hellos within it. */
#define TIMEOUT_MS 10000

static void assert_restart_is_named(struct stepped_client client)
{
	assert_int_equal(kdtls_session_run(client.session, &error), -1);
	assert_error(&error, error.kind, "restarted");
	kdtls_session_free(client.session);
	close(client.fd);
}

static void restart_after_the_answer_to(struct stepped_client client)
{
	assert_true(is_readable(client.fd, PATIENCE_MS));
	agent_kill();
	agent_start();
}

static void after_the_cookie(void **state)
{
	struct kdtls_config *config = long_timeout_config(make_config(NULL, "ca"));
	struct stepped_client client;
	int listener;

	agent_reset();
	listener = start_listening(socket_with(SERVER, 0), -1);
	client = step_first(config, listener, NULL, 0);
	restart_after_the_answer_to(client);
	if (protocol == DTLS_PROTOCOL_1_2)
		step_to_end(client, listener);
	else
		assert_restart_is_named(client);
	kdtls_config_free(config);
	close(listener);
}

/* The client times out, or is refused if it lacks a part of the flight and repeats its hello. */
static void after_the_servers_flight(void **state)
{
	struct kdtls_config *config = make_config(NULL, "ca");
	struct stepped_client client;
	int listener;

	agent_reset();
	listener = start_listening(socket_with(SERVER, 0), -1);
	set_number(config, KDTLS_TIMEOUT_MS, TIMEOUT_MS);
	client = step_first(config, listener, NULL, 0);
	step_again(client);
	restart_after_the_answer_to(client);
	assert_restart_is_named(client);
	assert_reaches(socket_with(LOCALHOST, 0), listener);
	kdtls_config_free(config);
	close(listener);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(after_the_cookie),
		cmocka_unit_test(after_the_servers_flight),
	};

	return fixture_run(tests, sizeof(tests) / sizeof(*tests));
}
