// SPDX-License-Identifier: MIT
/* Sockets in the two namespaces that link.sh joins, and on loopback. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bench.h"

#define SOCKET_BUFFER (8 << 20)
#define LOOPBACK_PORT 4433

void enter_namespace(const char *path)
{
	int net = must(open(path, O_RDONLY), path);

	must(setns(net, CLONE_NEWNET), "setns");
	close(net);
}

pid_t fork_into(const char *namespace)
{
	pid_t child = must(fork(), "fork");

	if (!child) {
		must(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
		enter_namespace(namespace);
	}
	return child;
}

static struct sockaddr_in make_address(const char *host, int port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { inet_addr(host) }, {} };
}

static int bound_socket_at(const char *namespace, struct sockaddr_in address, int type,
			   int protocol)
{
	/* A lost message must end the run, not hang it. */
	struct timeval patience = { .tv_sec = 10 };
	int fd;

	enter_namespace(namespace);
	fd = must(socket(AF_INET, type, protocol), "socket");
	set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, SOCKET_BUFFER);
	set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, SOCKET_BUFFER);
	must(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)), "SO_RCVTIMEO");
	must(bind(fd, (struct sockaddr *)&address, sizeof(address)), "bind");
	return fd;
}

static int bound_socket(const char *namespace, const char *host, int type, int protocol)
{
	return bound_socket_at(namespace, make_address(host, 0), type, protocol);
}

static void bind_both(struct flow *flow, int type, int protocol)
{
	flow->sender = bound_socket(SENDER_NAMESPACE, LINK_NETWORK "1", type, protocol);
	flow->receiver = bound_socket(RECEIVER_NAMESPACE, LINK_NETWORK "2", type, protocol);
}

void connect_to(int fd, int peer)
{
	struct sockaddr_in address;
	socklen_t len = sizeof(address);

	must(getsockname(peer, (struct sockaddr *)&address, &len), "getsockname");
	must(connect(fd, (struct sockaddr *)&address, len), "connect");
}

static struct sockaddr_in loopback_address(void)
{
	return (struct sockaddr_in){
		AF_INET, htons(LOOPBACK_PORT), { htonl(INADDR_LOOPBACK) }, {}
	};
}

/* The server's address, for the cases that call enter_private_loopback() */
void bind_loopback(int fd)
{
	struct sockaddr_in address = loopback_address();

	must(bind(fd, (struct sockaddr *)&address, sizeof(address)), "bind");
}

void connect_loopback(int fd)
{
	struct sockaddr_in address = loopback_address();

	must(connect(fd, (struct sockaddr *)&address, sizeof(address)), "connect");
}

void connect_datagrams(struct flow *flow, int protocol)
{
	bind_both(flow, SOCK_DGRAM, protocol);
	connect_to(flow->sender, flow->receiver);
	connect_to(flow->receiver, flow->sender);
}

int count_peers(const char *name)
{
	const char *slash = strchr(name, '/');

	return slash ? parse_number(slash + 1, 1, MAX_PEERS, "the number of peers") : 1;
}

const char *tunnel_address(const char *name, int peer, bool at_server)
{
	/* ESP's transport mode has no inner addresses. */
	bool is_direct = strstr(name, "-plain") || strstr(name, "-esp");
	/* An OpenConnect server takes the first address of its pool. */
	bool is_second = strstr(name, "-openconnect") ? !at_server : at_server;
	static char text[32];

	snprintf(text, sizeof(text), "%s%d", is_direct ? LINK_NETWORK : TUNNEL_NETWORK,
		 2 * peer + 1 + is_second);
	return text;
}

void connect_peer(struct flow *flow, int peer)
{
	flow->sender = bound_socket(SENDER_NAMESPACE, tunnel_address(flow->name, peer, false),
				    SOCK_DGRAM, 0);
	flow->receiver = bound_socket(RECEIVER_NAMESPACE, tunnel_address(flow->name, peer, true),
				      SOCK_DGRAM, 0);
	connect_to(flow->sender, flow->receiver);
	connect_to(flow->receiver, flow->sender);
}

void connect_through_tunnel(struct flow *flow)
{
	connect_peer(flow, 0);
}

void connect_through_proxy(struct flow *flow)
{
	struct sockaddr_in proxy = make_address("127.0.0.1", PROXY_PORT);
	char byte = 0;

	flow->receiver = bound_socket_at(RECEIVER_NAMESPACE,
					 make_address("127.0.0.1", SERVICE_PORT), SOCK_DGRAM, 0);
	flow->sender = bound_socket(SENDER_NAMESPACE, "127.0.0.1", SOCK_DGRAM, 0);
	must(connect(flow->sender, (struct sockaddr *)&proxy, sizeof(proxy)), "connect");
	/* The first datagram starts the handshake. */
	send_all(flow->sender, &byte, sizeof(byte));
	must(recv(flow->receiver, &byte, sizeof(byte), 0), "recv");
}

void connect_stream(struct flow *flow)
{
	int listener;

	bind_both(flow, SOCK_STREAM, IPPROTO_TCP);
	listener = flow->receiver;
	must(listen(listener, 1), "listen");
	connect_to(flow->sender, listener);
	flow->receiver = must(accept(listener, NULL, NULL), "accept");
	close(listener);
	set_option(flow->sender, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(flow->receiver, IPPROTO_TCP, TCP_NODELAY, 1);

	/* Until its window has grown to the buffer's size, TCP acknowledges every segment. */
	for (int sent = 0; sent < 2 * SOCKET_BUFFER; sent += ROUND_BYTES) {
		send_stream(flow, MAX_BATCH);
		receive_stream(flow);
	}
}
