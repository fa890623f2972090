// SPDX-License-Identifier: MIT
/* A library's servers. They know their peers in advance, which spares them a listener's work. */
#include <netinet/in.h>
#include <unistd.h>

#include "../../support/conn_pool.h"
#include "servers.h"

#define SERVER_BUFFER (8 << 20)

/**
 * struct datagrams - the arguments of one recvmmsg() or sendmmsg()
 * @count: how many are in use
 * @msgs: each points to the elements of the other arrays that have its index
 * @iovs: their buffers
 * @peers: their addresses
 * @data: their bytes
 */
struct datagrams {
	int count;
	struct mmsghdr msgs[BUSY_CLIENTS];
	struct iovec iovs[BUSY_CLIENTS];
	struct sockaddr_in peers[BUSY_CLIENTS];
	uint8_t data[BUSY_CLIENTS][PATH_PAYLOAD];
};

/* The busy server has one socket. Its table of peers is the cheapest that there can be. */
static int server_fd;
static struct end servers[BUSY_CLIENTS], *server_by_port[UINT16_MAX + 1];
static struct datagrams requests, replies;
/* The request that is being answered, until the library has taken it */
static const struct mmsghdr *request;

static void open_handshake(struct flow *flow)
{
	library_init(handshake_suite(flow));
	enter_private_loopback();
}

static void close_end(struct end *end)
{
	library_close(end);
	close(end->fd);
}

static void handshake_round(struct flow *flow)
{
	int calling = must(socket(AF_INET, SOCK_DGRAM, 0), "socket");
	int called = must(socket(AF_INET, SOCK_DGRAM, 0), "socket");
	uint8_t data[MAX_MESSAGE];
	struct end client, server;

	bind_loopback(called);
	connect_loopback(calling);
	connect_to(called, calling);
	open_end(&client, calling, DTLS_ROLE_CLIENT);
	open_end(&server, called, DTLS_ROLE_SERVER);
	run_handshake(&client, &server);
	library_write(&client, payload, flow->size);
	check_greeting(flow, data, library_read(&server, data, sizeof(data)));
	close_end(&client);
	close_end(&server);
}

static void init_datagrams(struct datagrams *datagrams)
{
	for (int i = 0; i < BUSY_CLIENTS; i++) {
		datagrams->iovs[i] = (struct iovec){ datagrams->data[i], PATH_PAYLOAD };
		datagrams->msgs[i].msg_hdr = (struct msghdr){
			.msg_name = &datagrams->peers[i],
			.msg_namelen = sizeof(datagrams->peers[i]),
			.msg_iov = &datagrams->iovs[i],
			.msg_iovlen = 1,
		};
	}
}

static ssize_t take_request(struct end *end, void *datagram, size_t room)
{
	const struct mmsghdr *taken = request;

	(void)end;
	request = NULL;
	if (!taken)
		return -1;
	return hand_over(datagram, room, taken->msg_hdr.msg_iov->iov_base, taken->msg_len);
}

static void queue_reply(struct end *end, const void *datagram, size_t len)
{
	int i = replies.count++;

	(void)end;
	replies.iovs[i].iov_len = hand_over(replies.data[i], PATH_PAYLOAD, datagram, len);
	replies.peers[i] = requests.peers[i];
}

/* The socket is connected to each client in turn for its handshake, and then to none. */
static void open_busy(struct flow *flow)
{
	struct sockaddr_in peer = { .sin_family = AF_UNSPEC };

	library_init(suite_of(flow));
	enter_private_loopback();
	server_fd = must(socket(AF_INET, SOCK_DGRAM, 0), "socket");
	set_option(server_fd, SOL_SOCKET, SO_RCVBUFFORCE, SERVER_BUFFER);
	bind_loopback(server_fd);
	for (struct end *server = servers; server < servers + BUSY_CLIENTS; server++) {
		struct end *client = add_client();

		connect_to(server_fd, client->fd);
		must(getpeername(server_fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) }),
		     "getpeername");
		server_by_port[peer.sin_port] = server;
		open_end(server, server_fd, DTLS_ROLE_SERVER);
		run_handshake(client, server);
		drain_ends(client, server);
		server->get = take_request;
		server->put = queue_reply;
	}
	peer.sin_family = AF_UNSPEC;
	must(connect(server_fd, (struct sockaddr *)&peer, sizeof(peer)), "disconnecting");
	init_datagrams(&requests);
	init_datagrams(&replies);
}

static void serve(void)
{
	uint8_t data[MAX_MESSAGE];

	for (int left = BUSY_CLIENTS; left; left -= requests.count) {
		requests.count = must(recvmmsg(server_fd, requests.msgs, left, MSG_DONTWAIT, NULL),
				      "recvmmsg");
		replies.count = 0;
		for (int i = 0; i < requests.count; i++) {
			struct end *server = server_by_port[requests.peers[i].sin_port];

			request = &requests.msgs[i];
			library_write(server, data, library_read(server, data, sizeof(data)));
		}
		if (must(sendmmsg(server_fd, replies.msgs, replies.count, 0), "sendmmsg") !=
		    requests.count)
			errx(1, "sendmmsg was short");
	}
}

static void echo_server_round(struct flow *flow)
{
	busy_round(flow, serve);
}

static const struct bench_case cases[] = {
	{ "*-handshake", 1, open_handshake, handshake_round },
	{ "*-busy", BUSY_CLIENTS, open_busy, echo_server_round },
	{},
};

ADD_CASES(cases);
