// SPDX-License-Identifier: MIT
#include <err.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/resource.h>

#include <kdtls.h>

#include "common/fail.h"
#include "common/listen.h"
#include "common/throttle.h"
#include "util/clock.h"
#include "util/sockaddr.h"

#define LOG_BURST 20
#define LOG_INTERVAL_SECONDS 10

/* Anyone can make handshakes fail, from any address, so those messages are rate-limited. */
static bool may_report(void)
{
	static const struct throttle_limit limit = {
		.burst = LOG_BURST,
		.refill = LOG_BURST,
		.interval_ms = LOG_INTERVAL_SECONDS * 1000,
	};
	static struct throttle throttle;
	unsigned long suppressed;
	bool allowed = throttle_allow(&throttle, &limit, kdtls_now_ms(), &suppressed);

	if (allowed && suppressed)
		warnx("%lu failed handshakes were left out", suppressed);
	if (!allowed && !suppressed)
		warnx("too many handshakes fail; leaving them out for up to %d s",
		      LOG_INTERVAL_SECONDS);
	return allowed;
}

void count_failure(struct handshake_failures *failures, const struct kdtls_error *error)
{
	if (error->kind == KDTLS_ERROR_VERIFY)
		failures->untrusted++;
	else if (error->kind == KDTLS_ERROR_ALERT)
		failures->refused_by_peer++;
	else if (error->kind == KDTLS_ERROR_TIMEOUT)
		failures->timed_out++;
	else
		failures->other++;
}

void log_failure(struct handshake_failures *failures, const char *peer,
		 const struct kdtls_error *error)
{
	if (failures)
		count_failure(failures, error);
	if (may_report())
		warnx("%s: %s", peer, error->text);
}

static void report_failure(void *failures, const struct sockaddr *address, socklen_t len,
			   const struct kdtls_error *error)
{
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];

	kdtls_sockaddr_format(address, len, peer);
	log_failure(failures, peer, error);
}

void report_failures(struct kdtls_listener *listener, struct handshake_failures *failures)
{
	kdtls_listener_on_failure(listener, report_failure, failures);
}

static struct rlimit get_file_limits(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files))
		err(EXIT_FAILURE, "getrlimit");
	return files;
}

size_t file_limit(void)
{
	return get_file_limits().rlim_cur;
}

long spare_files(void)
{
	glob_t files = {};
	long count;

	if (glob("/proc/self/fd/*", GLOB_NOSORT | GLOB_ERR, NULL, &files))
		err(EXIT_FAILURE, "cannot count the open files");
	/* One of them was glob()'s descriptor for the directory. */
	count = files.gl_pathc - 1;
	globfree(&files);
	return (long)file_limit() - count;
}

void raise_file_limit(void)
{
	struct rlimit files = get_file_limits();

	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

struct kdtls_listener *start_listening(struct kdtls_config *config, const char *host,
				       const char *port)
{
	struct kdtls_listener *listener;
	char text[KDTLS_SOCKADDR_TEXT_SIZE];
	struct kdtls_error error;

	/*
	 * This comes first, since the limit decides how many handshakes the listener runs at once.
	 */
	raise_file_limit();
	listener = kdtls_listen(config, host, port, &error);
	if (!listener)
		fail(&error);
	kdtls_config_free(config);
	report_failures(listener, NULL);

	kdtls_sockaddr_format_local(kdtls_listener_socket(listener), text);
	warnx("listening on %s", text);
	return listener;
}

int accept_next(struct kdtls_listener *listener, struct kdtls_session **session)
{
	struct kdtls_error error;
	int fd = kdtls_accept(listener, 0, session, &error);

	if (fd >= 0 || error.kind == KDTLS_ERROR_AGAIN)
		return fd;
	if (!is_resource_error(error.errnum))
		fail(&error);
	if (may_report())
		warnx("%s", error.text);
	return -1;
}
