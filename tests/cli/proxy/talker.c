// SPDX-License-Identifier: MIT
/*
 * talker HOST PORT: UDP clients of an echo service, on connected sockets. It does what the words of
 * each input line say, and then prints "done" and the line's number. It exits at a wrong echo.
 *
 *   N or NxCOUNT  send datagrams of N bytes
 *   !N            send one that must not come back
 *   ?             wait for the echoes of all that this socket has sent, in order
 *   @N            use socket N from now on
 *   *N            sockets 0 to N-1 each send a datagram and get its echo, a few at a time
 *   >N            ask the service for N bytes, and print the sizes that arrive before its "end"
 */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../support/must.h"

#define MAX_CLIENTS 20000
#define MAX_PENDING 1024
#define AT_A_TIME 20

/* @sizes is a ring of the datagrams that are @sent and not yet @echoed. */
struct client {
	int fd;
	unsigned int sent;
	unsigned int echoed;
	int *sizes;
};

static struct client clients[MAX_CLIENTS];
static struct addrinfo *proxy;
static char data[65536], echo[65536];

static struct client *get_client(int number)
{
	struct client *client = &clients[number];

	if (client->sizes)
		return client;
	client->sizes = calloc(MAX_PENDING, sizeof(int));
	client->fd = must(socket(proxy->ai_family, SOCK_DGRAM, 0), "socket");
	set_option(client->fd, SOL_SOCKET, SO_RCVBUFFORCE, 8 << 20);
	set_option(client->fd, SOL_SOCKET, SO_BROADCAST, 1);
	must(connect(client->fd, proxy->ai_addr, proxy->ai_addrlen), "connect");
	return client;
}

/* The content tells clients and datagrams apart. */
static void fill(const struct client *client, unsigned int number, int size)
{
	unsigned int state = (client - clients) * 100003 + number;

	for (int i = 0; i < size; i++) {
		state = state * 1103515245 + 12345;
		data[i] = state >> 16;
	}
}

static void send_datagram(struct client *client, int size)
{
	fill(client, client->sent, size);
	client->sizes[client->sent++ % MAX_PENDING] = size;
	must(send(client->fd, data, size, 0), "send");
}

static void await_echoes(struct client *client)
{
	for (; client->echoed < client->sent; client->echoed++) {
		int len = must(recv(client->fd, echo, sizeof(echo), 0), "recv");
		int size = client->sizes[client->echoed % MAX_PENDING];

		fill(client, client->echoed, size);
		if (len != size || memcmp(data, echo, size))
			errx(1, "echo %u is wrong: %d bytes for %d", client->echoed, len, size);
	}
}

static void run_crowd(int count)
{
	for (int i = 0; i < count + AT_A_TIME; i++) {
		if (i < count)
			send_datagram(get_client(i), 64);
		if (i >= AT_A_TIME)
			await_echoes(&clients[i - AT_A_TIME]);
	}
}

static void ask_for(struct client *client, int size)
{
	int len = sprintf(data, "reply %d", size);

	must(send(client->fd, data, len, 0), "send");
	printf("asked for %d, got", size);
	while ((len = must(recv(client->fd, echo, sizeof(echo), 0), "recv")) != 3)
		printf(" %d", len);
	puts(" end");
}

static void run_word(const char *word)
{
	const char *times = strchr(word, 'x');
	int number = atoi(word + 1);
	static int current;

	if (*word == '@') {
		current = number;
	} else if (*word == '*') {
		run_crowd(number);
	} else if (*word == '?') {
		await_echoes(get_client(current));
	} else if (*word == '>') {
		ask_for(get_client(current), number);
	} else if (*word == '!') {
		must(send(get_client(current)->fd, data, number, 0), "send");
	} else {
		for (int count = times ? atoi(times + 1) : 1; count; count--)
			send_datagram(get_client(current), atoi(word));
	}
}

int main(int argc, char **argv)
{
	struct addrinfo hints = { .ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICHOST };
	char line[1024];

	if (argc != 3 || getaddrinfo(argv[1], argv[2], &hints, &proxy))
		errx(2, "usage: talker HOST PORT");
	for (int lines = 1; fgets(line, sizeof(line), stdin); lines++) {
		for (char *word = strtok(line, "\n "); word; word = strtok(NULL, "\n "))
			run_word(word);
		printf("done %d\n", lines);
		fflush(stdout);
	}
	return 0;
}
