// SPDX-License-Identifier: MIT
#include <err.h>

#include "loopback.h"
#include "in_process.h"

#define DEADLINE_MS 1000000

struct kdtls_listener *in_process_listen(const char *keylog)
{
	struct kdtls_listener *listener = NULL;
	struct kdtls_error error;
	struct kdtls_config *config = kdtls_config_new(&error);

	if (config &&
	    !kdtls_config_add_certificate(config, FIXTURE_CERTIFICATE("ecdsa"), NULL, &error) &&
	    !kdtls_config_set_number(config, KDTLS_TIMEOUT_MS, DEADLINE_MS, &error) &&
	    !kdtls_config_set_number(config, KDTLS_CID_LENGTH, IN_PROCESS_CID_LEN, &error) &&
	    !(keylog && kdtls_config_set_text(config, KDTLS_INSECURE_KEYLOG, keylog, &error)))
		listener = kdtls_listen(config, "127.0.0.1", "0", &error);
	if (!listener)
		errx(1, "%s", error.text);
	kdtls_config_free(config);
	return listener;
}

bool in_process_start(struct fixture *fixture, struct kdtls_listener *listener,
		      const struct scenario *scenario)
{
	relay_open(&fixture->relay);
	fixture->relay.ports[SERVER] = loopback_port(kdtls_listener_socket(listener));
	return step_add_end(fixture, CLIENT, scenario) && fixture_start_end(fixture, CLIENT, false);
}

int in_process_poll(struct fixture *fixture, struct kdtls_listener *listener, const char *awaited)
{
	struct kdtls_error error;
	int fd;

	fixture->also_wake_on = kdtls_listener_fd(listener);
	fixture_poll(fixture, awaited);
	fixture->also_wake_on = -1;
	if (!fixture_ok(fixture))
		return -1;
	fd = kdtls_accept(listener, 0, NULL, &error);
	if (fd < 0)
		fixture_check(fixture, error.kind == KDTLS_ERROR_AGAIN, "%s", error.text);
	return fd;
}

int in_process_accept(struct fixture *fixture, struct kdtls_listener *listener)
{
	int fd = -1;

	while (fd < 0 && fixture_ok(fixture))
		fd = in_process_poll(fixture, listener, "a connection");
	step_await_established(fixture, CLIENT);
	return fd;
}
