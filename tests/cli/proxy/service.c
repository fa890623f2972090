// SPDX-License-Identifier: MIT
/*
 * service PORT [header]: a UDP service on all addresses that echoes each datagram. To "reply N" it
 * answers with N bytes, and then with "end". With "header" it demands a PROXY header on each
 * datagram, and prints that.
 */
#include <arpa/inet.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../support/must.h"

static size_t read_16(const uint8_t *bytes)
{
	return bytes[0] << 8 | bytes[1];
}

static void print_tlvs(const uint8_t *at, const uint8_t *end)
{
	while (at < end) {
		const uint8_t *value = at + 3;

		if (value > end || value + read_16(at + 1) > end)
			errx(1, "a TLV is cut off");
		if (*at == 0x20) {
			printf(" client=%d verify=%zu", *value,
			       read_16(value + 1) + read_16(value + 3));
			print_tlvs(value + 5, value + read_16(at + 1));
		} else {
			printf(" %02x=%.*s", *at, (int)read_16(at + 1), value);
		}
		at = value + read_16(at + 1);
	}
}

/* Returns the header's length. */
static size_t print_header(const uint8_t *data, size_t len)
{
	size_t size = data[13] == 0x12 ? 4 : 16, total = 16 + read_16(data + 14);
	char text[INET6_ADDRSTRLEN];

	if (len <= total || memcmp(data, "\r\n\r\n\0\r\nQUIT\n\x21", 13) ||
	    (data[13] != 0x12 && data[13] != 0x22))
		errx(1, "a datagram has no valid header");
	for (int i = 0; i < 2; i++)
		printf("%s %s port %zu", i ? " to" : "from",
		       inet_ntop(size == 4 ? AF_INET : AF_INET6, data + 16 + i * size, text,
				 sizeof(text)),
		       read_16(data + 16 + 2 * size + 2 * i));
	print_tlvs(data + 16 + 2 * size + 4, data + total);
	printf(" size=%zu\n", len - total);
	fflush(stdout);
	return total;
}

int main(int argc, char **argv)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6 };
	int fd = must(socket(AF_INET6, SOCK_DGRAM, 0), "socket");
	struct sockaddr *any = (struct sockaddr *)&address;
	static char data[65536];

	if (argc < 2)
		errx(2, "usage: service PORT [header]");
	address.sin6_port = htons(atoi(argv[1]));
	set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, 8 << 20);
	must(bind(fd, any, sizeof(address)), "bind");
	warnx("listening");
	for (;;) {
		socklen_t address_len = sizeof(address);
		size_t len = must(recvfrom(fd, data, sizeof(data) - 1, 0, any, &address_len),
				  "recv");
		size_t skipped = argc > 2 ? print_header((uint8_t *)data, len) : 0;

		data[len] = '\0';
		if (strncmp(data, "reply ", strlen("reply "))) {
			sendto(fd, data + skipped, len - skipped, 0, any, address_len);
			continue;
		}
		sendto(fd, data, atoi(data + strlen("reply ")), 0, any, address_len);
		sendto(fd, "end", strlen("end"), 0, any, address_len);
	}
}
