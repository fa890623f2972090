// SPDX-License-Identifier: MIT
/*
 * record_lengths listen|dial PORT PSK_FILE: makes one connection on ::1, and prints the length of
 * each record that it receives, without any batching. With "dial" it first sends one record for
 * each length on standard input, and then close_notify.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include <kdtls.h>

static char record[DTLS_MAX_RECORD];

static int accept_one(struct kdtls_config *config, const char *port, struct kdtls_error *error)
{
	struct kdtls_listener *listener = kdtls_listen(config, "::1", port, error);

	if (!listener)
		return -1;
	warnx("listening");
	return kdtls_accept(listener, -1, NULL, error);
}

static void send_records(int fd)
{
	size_t len;

	while (scanf("%zu", &len) == 1) {
		if (len > sizeof(record) || send(fd, record, len, 0) < 0)
			err(1, "cannot send %zu bytes", len);
	}
	shutdown(fd, SHUT_WR);
	warnx("sent all");
}

int main(int argc, char **argv)
{
	struct kdtls_config *config;
	struct kdtls_error error;
	int fd, dials;
	ssize_t len;

	if (argc != 4)
		errx(2, "usage: record_lengths listen|dial PORT PSK_FILE");
	dials = !strcmp(argv[1], "dial");
	config = kdtls_config_new(&error);
	if (!config || kdtls_config_add_psk_file(config, argv[3], &error))
		errx(1, "%s", error.text);
	fd = dials ? kdtls_dial(config, "::1", argv[2], &error) :
		     accept_one(config, argv[2], &error);
	if (fd < 0)
		errx(1, "%s", error.text);
	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ 4 << 20 }, sizeof(int)))
		err(1, "SO_RCVBUFFORCE");
	if (dials)
		send_records(fd);
	while ((len = recv(fd, record, sizeof(record), 0)) > 0)
		printf("%zd\n", len);
	if (len)
		err(1, "recv");
	return 0;
}
