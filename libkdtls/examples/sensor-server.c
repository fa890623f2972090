// SPDX-License-Identifier: MIT
/*
 * A server for sensors that sleep behind NATs: DTLS 1.2 with pre-shared keys, CCM_8 and
 * connection IDs. Each record is a reading. It is written to standard output as a line,
 * after its sender's identity and a tab, and then answered with "ok".
 *
 *	sensor-server 5684 /etc/sensors.psk >>readings
 *
 * The file has an IDENTITY:HEX line for each device. A device can keep its connection
 * indefinitely, from any address. A new connection replaces the device's old one, so no idle
 * timeout is needed. Allow one file descriptor for each device, and 512 for handshakes.
 */
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include <kdtls.h>

#define SUITES "TLS_PSK_WITH_AES_128_CCM_8:TLS_PSK_WITH_AES_256_CCM_8"
/* Too long to guess, which matters since CCM_8's short tag tolerates few forgery attempts. */
#define CID_LENGTH 8
/* Narrowband radio links have round trips of seconds. */
#define RETRANSMIT_MS 3000
#define HANDSHAKE_MS 120000
#define MAX_EVENTS 64
#define READINGS_A_TURN 16
/* More than a socket can queue, but still a limit for a device that never stops sending. */
#define LAST_READINGS 65536

/* Never freed, so that no event outlives it. @name is escaped, and @fd is -1 or its socket. */
struct device {
	int fd;
	char name[];
};

static struct kdtls_listener *listener;
static void *devices;
static int epoll;

/* Rate-limited, since anyone can make a handshake fail. */
static void report_failure(void *arg, const struct sockaddr *peer, socklen_t len,
			   const struct kdtls_error *error)
{
	time_t *last = arg, now = time(NULL);
	char host[NI_MAXHOST] = "?";

	if (now == *last)
		return;
	*last = now;
	getnameinfo(peer, len, host, sizeof(host), NULL, 0, NI_NUMERICHOST);
	warnx("%s: %s", host, error->text);
}

static void start_listening(const char *port, const char *keys)
{
	struct sockaddr_in6 address;
	socklen_t len = sizeof(address);
	struct kdtls_config *config;
	struct kdtls_error error;
	static time_t last_report;

	config = kdtls_config_new(&error);
	if (config && !kdtls_config_add_psk_file(config, keys, &error) &&
	    !kdtls_config_set_text(config, KDTLS_CIPHERS, SUITES, &error) &&
	    !kdtls_config_set_number(config, KDTLS_CID_LENGTH, CID_LENGTH, &error) &&
	    !kdtls_config_set_number(config, KDTLS_RETRANSMIT_MS, RETRANSMIT_MS, &error) &&
	    !kdtls_config_set_number(config, KDTLS_TIMEOUT_MS, HANDSHAKE_MS, &error))
		listener = kdtls_listen(config, NULL, port, &error);
	if (!listener)
		errx(1, "%s", error.text);
	kdtls_config_free(config);
	kdtls_listener_on_failure(listener, report_failure, &last_report);

	/* Both families have the port in the same place. */
	if (getsockname(kdtls_listener_socket(listener), (struct sockaddr *)&address, &len))
		err(1, "getsockname");
	warnx("listening on port %u", ntohs(address.sin6_port));
}

static int watch(int fd, struct device *device)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = device };

	return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
}

static void disconnect(struct device *device, const char *why)
{
	warnx("%s: %s", device->name, why);
	close(device->fd);
	device->fd = -1;
}

/* Other errors come from ICMP, which is usual once a NAT has forgotten a device. */
static void note_error(struct device *device)
{
	struct dtls_info info = {};
	socklen_t len = sizeof(info);
	int errnum = errno;

	getsockopt(device->fd, SOL_DTLS, DTLS_INFO, &info, &len);
	if (info.state != DTLS_STATE_ESTABLISHED)
		disconnect(device, strerror(errnum));
}

static void store(struct device *device, const char *reading, size_t len)
{
	static char text[KDTLS_ESCAPED_SIZE(DTLS_MAX_RECORD)];

	kdtls_escape(text, sizeof(text), reading, len - (reading[len - 1] == '\n'), "\\");
	if (printf("%s\t%s\n", device->name, text) < 0 || fflush(stdout))
		err(1, "cannot write a reading");
	/* If the connection has failed, recv() says so after the readings that still wait. */
	if (send(device->fd, "ok", 2, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 && errno == EKEYEXPIRED)
		disconnect(device, strerror(errno));
}

static void take_readings(struct device *device, int most)
{
	char reading[DTLS_MAX_RECORD];

	for (int i = 0; i < most && device->fd >= 0; i++) {
		ssize_t len = recv(device->fd, reading, sizeof(reading), MSG_DONTWAIT);

		if (len > 0)
			store(device, reading, len);
		else if (!len)
			disconnect(device, "closed");
		else if (errno != EAGAIN)
			note_error(device);
		else
			return;
	}
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct device *)a)->name, ((const struct device *)b)->name);
}

/* Returns NULL if memory is short. */
static struct device *find_device(const char *identity)
{
	size_t size = kdtls_escape(NULL, 0, identity, strlen(identity), "\\") + 1;
	struct device *fresh = malloc(sizeof(*fresh) + size), **found;

	if (!fresh)
		return NULL;
	fresh->fd = -1;
	kdtls_escape(fresh->name, size, identity, strlen(identity), "\\");
	found = tsearch(fresh, &devices, compare_names);
	if (!found || *found != fresh)
		free(fresh);
	return found ? *found : NULL;
}

static void admit(void)
{
	struct kdtls_session *session;
	struct kdtls_error error;
	struct device *device;
	int fd = kdtls_accept(listener, 0, &session, &error);

	if (fd < 0 && error.kind != KDTLS_ERROR_AGAIN)
		warnx("%s", error.text);
	if (fd < 0)
		return;
	device = find_device(kdtls_session_fact(session, KDTLS_FACT_PSK_IDENTITY));
	kdtls_session_free(session);
	if (!device || watch(fd, device)) {
		warn("cannot take a device");
		close(fd);
		return;
	}
	take_readings(device, LAST_READINGS);
	if (device->fd >= 0)
		disconnect(device, "replaced by a new connection");
	device->fd = fd;
	warnx("%s: connected", device->name);
}

static void allow_all_descriptors(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files))
		err(1, "getrlimit");
	files.rlim_cur = files.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &files))
		warn("cannot raise the limit on descriptors");
}

int main(int argc, char **argv)
{
	struct epoll_event events[MAX_EVENTS];

	if (argc != 3)
		errx(2, "usage: sensor-server PORT PSK-FILE");
	allow_all_descriptors();
	start_listening(argv[1], argv[2]);
	epoll = epoll_create1(EPOLL_CLOEXEC);
	if (epoll < 0 || watch(kdtls_listener_fd(listener), NULL))
		err(1, "cannot set up epoll");

	for (;;) {
		int count = epoll_wait(epoll, events, MAX_EVENTS, -1);

		if (count < 0 && errno != EINTR)
			err(1, "epoll_wait");
		for (int i = 0; i < count; i++) {
			if (events[i].data.ptr)
				take_readings(events[i].data.ptr, READINGS_A_TURN);
			else
				admit();
		}
	}
}
