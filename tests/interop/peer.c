// SPDX-License-Identifier: MIT
/*
 * peer client|server PORT: a DTLS 1.3 or 1.2 endpoint on loopback, for features that the
 * command does not offer. It prints what was negotiated, and each record. Each line of input
 * is sent, unless it is a command.
 */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <kdtls.h>

#define EXPORT_LEN 32

static struct kdtls_error error;

static void check(int result)
{
	if (result < 0)
		errx(1, "%s", error.text);
}

static int connect_as(const char *role, const char *port, struct kdtls_session **session)
{
	struct kdtls_config *config = kdtls_config_new(&error);
	struct kdtls_listener *listener;

	check(kdtls_config_set_text(config, KDTLS_SRTP_PROFILES, "SRTP_AEAD_AES_128_GCM", &error));
	if (!strcmp(role, "client")) {
		check(kdtls_config_add_ca(config, PKI "/ca.pem", &error));
		return kdtls_dial_session(config, "127.0.0.1", port, NULL, 0, session, &error);
	}
	check(kdtls_config_add_certificate(config, PKI "/server.pem", PKI "/server.key", &error));
	listener = kdtls_listen(config, "127.0.0.1", port, &error);
	check(listener ? 0 : -1);
	puts("listening");
	return kdtls_accept(listener, -1, session, &error);
}

static void describe(struct kdtls_session *session)
{
	unsigned char exported[EXPORT_LEN];

	check(kdtls_session_export(session, "EXTRACTOR-dtls_srtp", NULL, 0, exported, EXPORT_LEN,
				   &error));
	printf("exported ");
	for (int i = 0; i < EXPORT_LEN; i++)
		printf("%02X", exported[i]);
	printf("\nconnected, %s, %s, %s\n", kdtls_session_fact(session, KDTLS_FACT_PROTOCOL),
	       kdtls_session_fact(session, KDTLS_FACT_CIPHER),
	       kdtls_session_fact(session, KDTLS_FACT_SRTP_PROFILE) ?: "no SRTP");
}

static void run_command(int fd, const char *line)
{
	int flags = !strcmp(line, "rekey both\n") ? DTLS_REKEY_PEER : 0, result;

	if (!strncmp(line, "rekey", strlen("rekey")))
		result = setsockopt(fd, SOL_DTLS, DTLS_REKEY, &flags, sizeof(flags));
	else if (!strcmp(line, "shutdown\n"))
		result = shutdown(fd, SHUT_WR);
	else
		result = write(fd, line, strlen(line));
	if (result < 0)
		err(1, "%s", line);
}

static void report_epochs(int fd)
{
	static struct dtls_info last;
	struct dtls_info info;
	socklen_t len = sizeof(info);

	if (getsockopt(fd, SOL_DTLS, DTLS_INFO, &info, &len))
		err(1, "DTLS_INFO");
	if (info.tx_epoch != last.tx_epoch)
		printf("sending in epoch %llu\n", (unsigned long long)info.tx_epoch);
	if (info.rx_epoch != last.rx_epoch)
		printf("receiving in epoch %llu\n", (unsigned long long)info.rx_epoch);
	last = info;
}

int main(int argc, char **argv)
{
	struct pollfd fds[2] = { { STDIN_FILENO, POLLIN, 0 }, { -1, POLLIN, 0 } };
	struct kdtls_session *session;
	char text[DTLS_MAX_RECORD];
	ssize_t len = 1;

	if (argc != 3)
		errx(2, "usage: peer client|server PORT");
	setvbuf(stdin, NULL, _IONBF, 0);
	setvbuf(stdout, NULL, _IOLBF, 0);
	fds[1].fd = connect_as(argv[1], argv[2], &session);
	check(fds[1].fd);
	describe(session);
	kdtls_session_free(session);

	/* Poll with a timeout, because no event signals a new epoch. */
	while (len > 0 && poll(fds, 2, 50) >= 0) {
		report_epochs(fds[1].fd);
		if (fds[0].revents && !fgets(text, sizeof(text), stdin))
			return 0;
		if (fds[0].revents)
			run_command(fds[1].fd, text);
		if (fds[1].revents) {
			len = read(fds[1].fd, text, sizeof(text));
			printf("%.*s", len > 0 ? (int)len : 0, text);
		}
	}
	if (len)
		err(1, "read");
	puts("closed");
	return 0;
}
