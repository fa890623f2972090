// SPDX-License-Identifier: MIT
/*
 * libc_peer connect|listen PORT [SETTING VALUE]...
 *
 * A client or server on 127.0.0.1 that links only libc. It prints each connection's version, names
 * and peer identity, and echoes its records with "echo of " in front. A failure prints errno's
 * name.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <linux/kdtls.h>

#include "keyring.h"

#define ECHO "echo of "

static int must(int result, const char *what)
{
	if (result >= 0)
		return result;
	printf("%s: %s\n", what, strerrorname_np(errno));
	exit(EXIT_FAILURE);
}

static void apply(int fd, const char *setting, const char *value)
{
	int option = DTLS_IDENTITY;

	if (!strcmp(setting, "peer")) {
		option = DTLS_PEER_NAME;
	} else if (!strcmp(setting, "alpn")) {
		option = DTLS_ALPN;
	} else if (!strcmp(setting, "serves")) {
		option = DTLS_SERVER_NAME;
	} else if (!strcmp(setting, "trust")) {
		option = DTLS_TRUST;
		must(key_from_files(value, value, NULL), value);
	} else if (!strcmp(setting, "psk")) {
		must(key_from_text(value, value), value);
	} else {
		char chain[256], key[256];

		snprintf(chain, sizeof(chain), "%s.pem", value);
		snprintf(key, sizeof(key), "%s.key", value);
		must(key_from_files(value, chain, key), value);
	}
	must(setsockopt(fd, SOL_DTLS, option, value, strlen(value)), setting);
}

static void print_option(int fd, const char *label, int option)
{
	char text[1024];
	socklen_t len = sizeof(text);

	if (getsockopt(fd, SOL_DTLS, option, text, &len))
		must(errno == ENODATA ? printf(" %s=-", label) : -1, label);
	else
		printf(" %s=%.*s", label, (int)len, text);
}

static void echo_loop(int fd)
{
	char record[1024] = ECHO, *text = record + strlen(ECHO);
	struct dtls_info info;
	socklen_t size = sizeof(info);
	int len;

	must(getsockopt(fd, SOL_DTLS, DTLS_INFO, &info, &size), "info");
	printf("DTLS 1.%d", info.version == DTLS_PROTOCOL_1_3 ? 3 : 2);
	print_option(fd, "sni", DTLS_SERVER_NAME);
	print_option(fd, "alpn", DTLS_ALPN);
	print_option(fd, "psk", DTLS_PEER_PSK_IDENTITY);
	print_option(fd, "subject", DTLS_PEER_SUBJECT);
	print_option(fd, "sha256", DTLS_PEER_FINGERPRINT);
	puts("");
	while ((len = must(read(fd, text, sizeof(record) - strlen(ECHO)), "read")))
		must(write(fd, record, strlen(ECHO) + len), "write");
	close(fd);
}

int main(int argc, char **argv)
{
	int fd = must(socket(AF_INET, SOCK_DGRAM, IPPROTO_DTLS), "socket"), on = 1;
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };

	if (argc < 3)
		return EXIT_FAILURE;
	setvbuf(stdout, NULL, _IOLBF, 0);
	address.sin_port = htons(atoi(argv[2]));
	for (int i = 3; i + 1 < argc; i += 2)
		apply(fd, argv[i], argv[i + 1]);
	if (!strcmp(argv[1], "connect")) {
		must(connect(fd, (struct sockaddr *)&address, sizeof(address)), "connect");
		echo_loop(fd);
		return EXIT_SUCCESS;
	}
	must(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof(on)), "share");
	must(bind(fd, (struct sockaddr *)&address, sizeof(address)), "bind");
	must(listen(fd, 8), "listen");
	puts("listening");
	for (;;)
		echo_loop(must(accept(fd, NULL, NULL), "accept"));
}
