// SPDX-License-Identifier: MIT
#include <err.h>

#include "loopback.h"
#include "native.h"

#define DEADLINE_MS 1000000

struct kdtls_listener *native_listen(const char *keylog)
{
	struct kdtls_listener *listener = NULL;
	struct kdtls_error error;
	struct kdtls_config *config = kdtls_config_new(&error);

	if (config &&
	    !kdtls_config_add_certificate(config, TRIAL_CERTIFICATE("ecdsa"), NULL, &error) &&
	    !kdtls_config_set_number(config, KDTLS_TIMEOUT_MS, DEADLINE_MS, &error) &&
	    !kdtls_config_set_number(config, KDTLS_CID_LENGTH, NATIVE_CID_LEN, &error) &&
	    !(keylog && kdtls_config_set_text(config, KDTLS_INSECURE_KEYLOG, keylog, &error)))
		listener = kdtls_listen(config, "127.0.0.1", "0", &error);
	if (!listener)
		errx(1, "%s", error.text);
	kdtls_config_free(config);
	return listener;
}

bool native_start(struct trial *trial, struct kdtls_listener *listener, const struct shape *shape)
{
	relay_open(&trial->relay);
	trial->relay.ports[SERVER] = loopback_port(kdtls_listener_socket(listener));
	return step_add_end(trial, CLIENT, shape) && trial_start_end(trial, CLIENT, false);
}

int native_pump(struct trial *trial, struct kdtls_listener *listener, const char *awaited)
{
	struct kdtls_error error;
	int fd;

	trial->also_wake_on = kdtls_listener_fd(listener);
	trial_pump(trial, awaited);
	trial->also_wake_on = -1;
	if (!trial_ok(trial))
		return -1;
	fd = kdtls_accept(listener, 0, NULL, &error);
	if (fd < 0)
		trial_check(trial, error.kind == KDTLS_ERROR_AGAIN, "%s", error.text);
	return fd;
}

int native_accept(struct trial *trial, struct kdtls_listener *listener)
{
	int fd = -1;

	while (fd < 0 && trial_ok(trial))
		fd = native_pump(trial, listener, "a connection");
	step_await_established(trial, CLIENT);
	return fd;
}
