// SPDX-License-Identifier: MIT
/*
 * An echo server whose connections outlast it, even if it crashes. The keys and the sequence
 * numbers are the kernel's, so a connection is only a descriptor, and systemd keeps a copy of
 * each for the next process. Records that arrive in between wait in the socket. Only a record
 * that was read and not yet answered is lost, and an unfinished handshake must start again.
 *
 *	cc restart-server.c -o restart-server $(pkg-config --cflags --libs kdtls libsystemd)
 *
 * restart-server.service is its unit.
 */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <kdtls.h>
#include <systemd/sd-daemon.h>

/* At most the unit's FileDescriptorStoreMax, beyond which systemd keeps no copy. */
#define MAX_CLIENTS 1000
/* A client can disappear without closing its connection. */
#define IDLE_SECONDS 600

/* The first entry is the listener's. It is not stored, since a new listener takes over the port. */
static struct pollfd watched[1 + MAX_CLIENTS];
static time_t last_heard[1 + MAX_CLIENTS];
static nfds_t count;

static time_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec;
}

static void watch(int fd)
{
	watched[count] = (struct pollfd){ .fd = fd, .events = POLLIN };
	last_heard[count++] = now();
}

/* systemd identifies a stored descriptor by name. The inode number is the same in every process. */
static void tell_store(const char *request, int fd, bool with_fd)
{
	struct stat status;
	char text[128];
	int sent;

	if (fstat(fd, &status))
		err(1, "fstat");
	snprintf(text, sizeof(text), "%s\nFDNAME=%llu", request, (unsigned long long)status.st_ino);
	sent = sd_pid_notify_with_fds(0, false, text, &fd, with_fd);
	errno = -sent;
	if (sent <= 0)
		err(1, "cannot reach systemd");
}

static void admit(struct kdtls_listener *listener)
{
	struct kdtls_error error;
	int fd = kdtls_accept(listener, 0, NULL, &error);

	if (fd < 0 && error.kind == KDTLS_ERROR_AGAIN)
		return;
	if (fd < 0)
		errx(1, "%s", error.text);
	/* Without FDPOLL=0, systemd would drop its copy at an ICMP error, which ends nothing. */
	tell_store("FDSTORE=1\nFDPOLL=0", fd, true);
	watch(fd);
}

/* The peer gets its close_notify when both copies are closed. */
static void dismiss(nfds_t i)
{
	tell_store("FDSTOREREMOVE=1", watched[i].fd, false);
	close(watched[i].fd);
	watched[i] = watched[--count];
	last_heard[i] = last_heard[count];
}

/* Returns false when the connection has ended. A full send buffer drops the reply. */
static bool echo(nfds_t i)
{
	char record[DTLS_MAX_RECORD];
	ssize_t len = recv(watched[i].fd, record, sizeof(record), MSG_DONTWAIT);

	if (len <= 0)
		return len && errno != ECONNRESET && errno != EPROTO && errno != EBADMSG &&
		       errno != ECONNABORTED;
	last_heard[i] = now();
	send(watched[i].fd, record, len, MSG_DONTWAIT);
	return true;
}

static struct kdtls_listener *start(const char *port, const char *psk_file)
{
	struct kdtls_listener *listener = NULL;
	int kept = sd_listen_fds(true);
	struct kdtls_config *config;
	struct kdtls_error error;

	if (!getenv("NOTIFY_SOCKET"))
		errx(1, "this must run as a systemd service of Type=notify");
	if (kept < 0 || kept > MAX_CLIENTS)
		errx(1, "cannot take the descriptors that systemd has passed");
	config = kdtls_config_new(&error);
	if (config && !kdtls_config_add_psk_file(config, psk_file, &error))
		listener = kdtls_listen(config, NULL, port, &error);
	if (!listener)
		errx(1, "%s", error.text);
	kdtls_config_free(config);

	watch(kdtls_listener_fd(listener));
	for (int i = 0; i < kept; i++)
		watch(SD_LISTEN_FDS_START + i);
	sd_notifyf(false, "READY=1\nSTATUS=Inherited connections: %d", kept);
	return listener;
}

int main(int argc, char **argv)
{
	struct kdtls_listener *listener;

	if (argc != 3)
		errx(2, "usage: restart-server PORT PSK-FILE");
	listener = start(argv[1], argv[2]);

	for (;;) {
		watched[0].events = count <= MAX_CLIENTS ? POLLIN : 0;
		if (poll(watched, count, 10000) < 0 && errno != EINTR)
			err(1, "poll");
		for (nfds_t i = count - 1; i > 0; i--) {
			if ((watched[i].revents && !echo(i)) ||
			    now() - last_heard[i] > IDLE_SECONDS)
				dismiss(i);
		}
		if (watched[0].revents & POLLIN)
			admit(listener);
	}
}
