// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/fd_passing.h"
#include "service/status_socket.h"

#define BACKLOG 16
#define SOCKET_LIST "/proc/self/net/unix"
/* The 1 is the version of this protocol. */
#define NAME_FORMAT "kdtls-%s/1/"
#define TOKEN_DIGITS 16
/* In the Flags column of that list */
#define LISTENING " 00010000 "
#define REQUEST_SECONDS 1
#define REPORT_SECONDS 30

static socklen_t make_address(struct sockaddr_un *address, const char *kind, const char *token)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, NAME_FORMAT "%.*s",
			kind, TOKEN_DIGITS, token);
}

static void set_timeout(int fd, int option, time_t seconds)
{
	struct timeval timeout = { .tv_sec = seconds };

	setsockopt(fd, SOL_SOCKET, option, &timeout, sizeof(timeout));
}

static bool peer_is_trusted(int fd)
{
	struct ucred peer;
	socklen_t len = sizeof(peer);

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) &&
	       (!peer.uid || peer.uid == geteuid());
}

int status_listen(const char *kind)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	char token[TOKEN_DIGITS + 1];
	struct sockaddr_un address;
	uint64_t random;

	if (getrandom(&random, sizeof(random), 0) < 0)
		err(EXIT_FAILURE, "cannot get random numbers");
	snprintf(token, sizeof(token), "%016" PRIx64, random);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, make_address(&address, kind, token)) ||
	    listen(fd, BACKLOG))
		err(EXIT_FAILURE, "cannot open the status socket");
	return fd;
}

/* The reply is an errno, and with 0 it carries the report. */
static void send_reply(int fd, int errnum, FILE *report)
{
	send_with_fd(fd, &errnum, sizeof(errnum), MSG_DONTWAIT, errnum ? -1 : fileno(report));
}

static void answer(int fd, status_fn *write_report, void *arg)
{
	struct status_request request;
	FILE *report;
	int memory;

	set_timeout(fd, SO_RCVTIMEO, REQUEST_SECONDS);
	if (recv(fd, &request, sizeof(request), 0) != sizeof(request))
		return;
	request.device[IFNAMSIZ - 1] = '\0';
	request.logout[sizeof(request.logout) - 1] = '\0';
	memory = memfd_create("status", MFD_CLOEXEC);
	report = memory < 0 ? NULL : fdopen(memory, "w");
	if (report && write_report(arg, &request, report) && !fflush(report) && !ferror(report))
		send_reply(fd, 0, report);
	else
		send_reply(fd, errno ?: EIO, NULL);
	if (report)
		fclose(report);
	else if (memory >= 0)
		close(memory);
}

void status_serve(int listener, status_fn *write_report, void *arg)
{
	/* That is all that can have waited. A later request is a new edge. */
	for (int i = 0; i <= BACKLOG; i++) {
		int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (fd < 0)
			return;
		if (peer_is_trusted(fd))
			answer(fd, write_report, arg);
		close(fd);
	}
}

/* Returns the report, or -1 with errno set. */
static int ask(int fd, const struct status_request *request)
{
	int errnum, report = -1;
	ssize_t len = -1;

	set_timeout(fd, SO_RCVTIMEO, REPORT_SECONDS);
	if (send(fd, request, sizeof(*request), 0) >= 0)
		len = recv_with_fd(fd, &errnum, sizeof(errnum), 0, &report);
	if (report >= 0)
		return report;
	if (len > 0)
		errno = errnum ?: EMFILE;
	else if (len < 0 && errno == EAGAIN)
		errno = ETIMEDOUT;
	else if (!len || errno == EPIPE || errno == ECONNRESET)
		errno = geteuid() ? EACCES : ECONNRESET;
	return -1;
}

/* Prints @report after @separator, unless it is empty. Returns whether it did. */
static bool print_report(int report, const char *separator)
{
	char buffer[65536];
	off_t offset = 0;
	ssize_t len;

	while ((len = pread(report, buffer, sizeof(buffer), offset)) > 0) {
		if (!offset)
			fputs(separator, stdout);
		fwrite(buffer, 1, len, stdout);
		offset += len;
	}
	if (len < 0)
		err(EXIT_FAILURE, "cannot read a report");
	return offset;
}

/* Returns 1 if it has printed a report, 0 if there is none, and -1 on failure. */
static int print_one(const char *kind, const char *token, const struct status_request *request,
		     const char *separator)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), report, result = 0;
	struct sockaddr_un address;

	if (fd < 0)
		err(EXIT_FAILURE, "cannot open a socket");
	set_timeout(fd, SO_SNDTIMEO, REQUEST_SECONDS);
	if (connect(fd, (struct sockaddr *)&address, make_address(&address, kind, token))) {
		result = errno == ECONNREFUSED ? 0 : -1;
	} else if (peer_is_trusted(fd)) {
		report = ask(fd, request);
		result = report < 0 ? -1 : print_report(report, separator);
		if (report >= 0)
			close(report);
	}
	if (result < 0)
		warn("cannot get the status of a %s%s", kind,
		     errno == EACCES ? " without root" : "");
	close(fd);
	return result;
}

int status_print(const char *kind, const struct status_request *request)
{
	FILE *sockets = fopen(SOCKET_LIST, "re");
	int status = EXIT_SUCCESS, reports = 0;
	char start[64], *line = NULL;
	size_t size;

	if (!sockets)
		err(EXIT_FAILURE, "cannot read %s", SOCKET_LIST);
	snprintf(start, sizeof(start), " @" NAME_FORMAT, kind);
	if (request->json)
		putchar('[');
	while (getline(&line, &size, sockets) > 0) {
		const char *name = strstr(line, start), *separator = request->json ? "," : "\n";
		int result;

		if (!name || !strstr(line, LISTENING))
			continue;
		result = print_one(kind, name + strlen(start), request, reports ? separator : "");
		reports += result > 0;
		if (result < 0)
			status = EXIT_FAILURE;
	}
	free(line);
	fclose(sockets);
	if (request->json)
		puts("]");
	if (reports || status)
		return status;
	if (*request->logout)
		warnx("no running server has a session of %s; name it as the status does",
		      request->logout);
	else if (*request->device)
		warnx("no %s is running on %s in this network namespace", kind, request->device);
	else
		warnx("no %s is running in this network namespace", kind);
	return EXIT_FAILURE;
}
