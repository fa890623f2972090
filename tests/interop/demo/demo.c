// SPDX-License-Identifier: MIT
/*
 * One end of the demo: a library call for the handshake, and then nothing but
 * system calls. The peer answers the first line and echoes all that follows.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <kdtls.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define SERVER_NAME "localhost"
#define RECORD_SIZE 1200
/*
 * DTLS does not retransmit data, so keep no more in flight than the smallest buffer on the
 * path holds.
 */
#define WINDOW (6 * RECORD_SIZE)

static ssize_t must(ssize_t result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static int open_socket(enum dtls_role role, const char *port)
{
	struct sockaddr_in server = {
		.sin_family = AF_INET,
		.sin_port = htons(atoi(port)),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	struct timeval patience = { .tv_sec = 60 };
	int fd = must(socket(AF_INET, SOCK_DGRAM, IPPROTO_DTLS), "socket");
	int accepted;

	printf("  socket     socket(AF_INET, SOCK_DGRAM, IPPROTO_DTLS) = %d\n", fd);
	must(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)), "SO_RCVTIMEO");
	if (role == DTLS_ROLE_CLIENT) {
		must(connect(fd, (struct sockaddr *)&server, sizeof(server)), "connect");
		return fd;
	}
	must(bind(fd, (struct sockaddr *)&server, sizeof(server)), "bind");
	must(listen(fd, 1), "listen");
	accepted = must(accept(fd, NULL, NULL), "accept");
	close(fd);
	return accepted;
}

/* Each end shows a certificate, and verifies the other's. */
static void run_handshake(int fd, enum dtls_role role, const char *ca, const char *identity)
{
	const char *peer_name = role == DTLS_ROLE_CLIENT ? SERVER_NAME : NULL;
	struct kdtls_session *session;
	struct kdtls_config *config;
	struct kdtls_error error;

	config = kdtls_config_new(&error);
	if (!config || kdtls_config_add_ca(config, ca, &error) ||
	    kdtls_config_add_certificate(config, identity, NULL, &error))
		errx(1, "%s", error.text);
	session = kdtls_session_new(config, fd, role, peer_name, &error);
	if (!session || kdtls_session_run(session, &error))
		errx(1, "%s", error.text);

	printf("  handshake  %s, %s\n", kdtls_session_fact(session, KDTLS_FACT_PROTOCOL),
	       kdtls_session_fact(session, KDTLS_FACT_CIPHER));
	printf("  verified   %s\n", kdtls_session_fact(session, KDTLS_FACT_PEER_SUBJECT));
	kdtls_session_free(session);
	kdtls_config_free(config);
}

static size_t read_record(int fd, char record[DTLS_MAX_RECORD])
{
	size_t len = must(read(fd, record, DTLS_MAX_RECORD), "read");

	if (!len)
		errx(1, "the peer closed the connection early");
	return len;
}

static void exchange_lines(int fd)
{
	static const char greeting[] = "Hello from the kernel\n";
	char record[DTLS_MAX_RECORD];
	int len;

	must(write(fd, greeting, strlen(greeting)), "write");
	printf("  write      %s", greeting);
	len = read_record(fd, record);
	printf("  read       %.*s", len, record);
}

static void send_file(int fd, const char *path, const char *echo_path)
{
	int echo = must(open(echo_path, O_WRONLY | O_CREAT | O_TRUNC, 0600), echo_path);
	int file = must(open(path, O_RDONLY), path);
	off_t sent = 0, echoed = 0;
	char record[DTLS_MAX_RECORD];
	int size = RECORD_SIZE;

	must(setsockopt(fd, SOL_DTLS, DTLS_SEGMENT, &size, sizeof(size)), "DTLS_SEGMENT");
	while (must(sendfile(fd, file, &sent, WINDOW), "sendfile"))
		while (echoed < sent)
			echoed += must(write(echo, record, read_record(fd, record)), echo_path);
	printf("  sendfile   %s, %lld bytes, and the peer sent them back\n", path, (long long)sent);
	close(file);
	close(echo);
}

static void show_kernel_state(int fd)
{
	__u64 stats[__DTLS_STAT_COUNT];
	struct dtls_info info;
	socklen_t len;

	len = sizeof(info);
	must(getsockopt(fd, SOL_DTLS, DTLS_INFO, &info, &len), "DTLS_INFO");
	len = sizeof(stats);
	must(getsockopt(fd, SOL_DTLS, DTLS_STATS, stats, &len), "DTLS_STATS");

	printf("  driver     %s\n", info.driver);
	printf("  sealed     %llu records, %llu bytes, in %llu packets\n",
	       stats[DTLS_STAT_TX_RECORDS], stats[DTLS_STAT_TX_BYTES], stats[DTLS_STAT_TX_BATCHES]);
	printf("  opened     %llu records, %llu bytes\n", stats[DTLS_STAT_RX_RECORDS],
	       stats[DTLS_STAT_RX_BYTES]);
	printf("  refused    %llu forgeries, %llu replays, %llu for lack of room\n",
	       stats[DTLS_STAT_RX_FORGERIES], stats[DTLS_STAT_RX_REPLAYS],
	       stats[DTLS_STAT_RX_QUEUE_DROPS] + stats[DTLS_STAT_RX_DATA_DROPS]);
}

int main(int argc, char **argv)
{
	enum dtls_role role;
	int fd;

	if (argc != 7 || (strcmp(argv[1], "client") && strcmp(argv[1], "server")))
		errx(2, "usage: demo client|server PORT CA IDENTITY FILE ECHO_FILE");
	role = strcmp(argv[1], "client") ? DTLS_ROLE_SERVER : DTLS_ROLE_CLIENT;
	setlinebuf(stdout);

	fd = open_socket(role, argv[2]);
	run_handshake(fd, role, argv[3], argv[4]);
	exchange_lines(fd);
	send_file(fd, argv[5], argv[6]);
	show_kernel_state(fd);
	return must(close(fd), "close");
}
