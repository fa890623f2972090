// SPDX-License-Identifier: MIT
/*
 * sample_sockets NAME: takes that process name, and holds sockets in known states until its
 * input ends. Each socket is identified by its port on 127.0.0.1.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <kdtls.h>

#include "../../support/must.h"

#define MUST(call) must(call, #call)

enum {
	LISTENER = 1,
	CLIENT,
	SERVER,
	HANDSHAKE
};

static struct sockaddr_in loopback(int port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, {} };
}

static int new_socket(void)
{
	return MUST(socket(AF_INET, SOCK_DGRAM, IPPROTO_DTLS));
}

static int bound(int port)
{
	struct sockaddr_in address = loopback(port);
	int fd = new_socket();

	MUST(bind(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

static int connected(int port, int peer)
{
	struct sockaddr_in address = loopback(peer);
	int fd = bound(port);

	MUST(connect(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

/* The length of each end's connection ID equals its port number. */
static void set_id(int fd, int name, int port)
{
	struct dtls_cid cid = { .len = port };

	memset(cid.id, port, port);
	MUST(setsockopt(fd, SOL_DTLS, name, &cid, sizeof(cid)));
}

static void set_key(int fd, int name, enum dtls_role role, int sender)
{
	struct dtls_key key = {
		.version = DTLS_PROTOCOL_1_2,
		.suite = 0xc0a8,
		.cipher = DTLS_CIPHER_AES_128_CCM_8,
		.role = role,
		.epoch = 1,
		.secret_len = 20,
	};

	memset(key.secret, sender, key.secret_len);
	MUST(setsockopt(fd, SOL_DTLS, name, &key, sizeof(key)));
}

static int established(int port, int peer, enum dtls_role role)
{
	int fd = connected(port, peer);

	set_id(fd, DTLS_RX_CID, port);
	set_id(fd, DTLS_TX_CID, peer);
	set_key(fd, DTLS_TX_KEY, role, port);
	set_key(fd, DTLS_RX_KEY, role, peer);
	set_option(fd, SOL_DTLS, DTLS_ESTABLISH, 1);
	return fd;
}

int main(int argc, char **argv)
{
	int listener, client, server;
	char byte;

	if (argc != 2)
		errx(2, "usage: sample_sockets NAME");
	MUST(prctl(PR_SET_NAME, argv[1]));
	listener = bound(LISTENER);
	MUST(listen(listener, 5));
	MUST(dup(listener));
	set_option(new_socket(), SOL_DTLS, DTLS_SHARE_PORT, listener);
	MUST(fchown(connected(HANDSHAKE, LISTENER), 54321, -1));

	client = established(CLIENT, SERVER, DTLS_ROLE_CLIENT);
	server = established(SERVER, CLIENT, DTLS_ROLE_SERVER);
	MUST(write(client, "unread", 6));
	MUST(recv(server, &byte, 1, MSG_PEEK));

	fputs("ready\n", stderr);
	return MUST(read(STDIN_FILENO, &byte, 1));
}
