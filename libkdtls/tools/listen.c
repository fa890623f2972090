// SPDX-License-Identifier: MIT
/* What the command's two servers share. */
#include <signal.h>
#include <sys/signalfd.h>

#include "command.h"

static void report_failure(void *arg, const struct sockaddr *address, socklen_t len,
			   const struct kdtls_error *error)
{
	char peer[ADDRESS_TEXT_SIZE];

	format_address(address, len, peer);
	warnx("%s: %s", peer, error->text);
}

struct kdtls_listener *start_listening(const struct options *options)
{
	struct sockaddr_storage address = {};
	socklen_t len = sizeof(address);
	struct kdtls_listener *listener;
	char text[ADDRESS_TEXT_SIZE];
	struct kdtls_error error;

	listener = kdtls_listen(options->config, options->host, options->port, &error);
	if (!listener)
		fail(&error);
	kdtls_config_free(options->config);
	kdtls_listener_on_failure(listener, report_failure, NULL);

	getsockname(kdtls_listener_socket(listener), (struct sockaddr *)&address, &len);
	format_address((struct sockaddr *)&address, len, text);
	warnx("listening on %s", text);
	return listener;
}

int catch_signals(void)
{
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (fd < 0)
		err(EXIT_FAILURE, "signalfd");
	return fd;
}
