// SPDX-License-Identifier: MIT
/* What the command's servers share. */
#include <sys/resource.h>

#include "command.h"

#define REPORTS_A_PERIOD 20
#define PERIOD_SECONDS 10

/* Anybody can make a handshake fail, from any address, so that must not fill the log. */
static bool may_report(void)
{
	static unsigned long failures;
	static int64_t period_end;

	if (now_us() >= period_end) {
		if (failures > REPORTS_A_PERIOD)
			warnx("%lu failed handshakes were left out", failures - REPORTS_A_PERIOD);
		period_end = now_us() + PERIOD_SECONDS * MICROSECONDS_A_SECOND;
		failures = 0;
	}
	if (failures++ == REPORTS_A_PERIOD)
		warnx("too many handshakes fail; leaving them out for up to %d s", PERIOD_SECONDS);
	return failures <= REPORTS_A_PERIOD;
}

static void report_failure(void *arg, const struct sockaddr *address, socklen_t len,
			   const struct kdtls_error *error)
{
	char peer[ADDRESS_TEXT_SIZE];

	if (!may_report())
		return;
	format_address(address, len, peer);
	warnx("%s: %s", peer, error->text);
}

size_t raise_file_limit(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files))
		err(EXIT_FAILURE, "getrlimit");
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	getrlimit(RLIMIT_NOFILE, &files);
	return files.rlim_cur;
}

struct kdtls_listener *start_listening(const struct options *options)
{
	struct sockaddr_storage address = {};
	socklen_t len = sizeof(address);
	struct kdtls_listener *listener;
	char text[ADDRESS_TEXT_SIZE];
	struct kdtls_error error;

	/* First, since the limit decides how many handshakes the listener runs at once. */
	raise_file_limit();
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

bool is_shortage(int errnum)
{
	return errnum == ENOMEM || errnum == ENOBUFS || errnum == EMFILE || errnum == ENFILE;
}

int accept_next(struct kdtls_listener *listener, struct kdtls_session **session)
{
	struct kdtls_error error;
	int fd = kdtls_accept(listener, 0, session, &error);

	if (fd >= 0 || error.kind == KDTLS_ERROR_AGAIN)
		return fd;
	if (!is_shortage(error.errnum))
		fail(&error);
	if (may_report())
		warnx("%s", error.text);
	return -1;
}

/* Leaves descriptors for handshakes, so that dead clients cannot lock new ones out. */
size_t most_clients(int newest_fd)
{
	size_t spare = raise_file_limit() - newest_fd - 1;

	return MAX(spare - MIN(spare / 2, 1024), 1);
}
