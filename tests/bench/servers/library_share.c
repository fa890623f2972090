// SPDX-License-Identifier: MIT
/* A library's share of a handshake as a server with the defaults of kdtls. */
#include <netinet/in.h>
#include <unistd.h>

#include "../../support/conn_pool.h"
#include "servers.h"

/* In a datagram that starts with a handshake record of epoch 0 */
#define HANDSHAKE_RECORD 22
#define MESSAGE_TYPE_AT 13
#define FRAGMENT_OFFSET_AT 19
#define CLIENT_HELLO 1

static void (*put_on_socket)(struct end *end, const void *datagram, size_t len);
static struct end client, server;
static bool client_done, has_ticket;
static int server_fd, hellos;

static void count_hello(struct end *end, const void *datagram, size_t len)
{
	const uint8_t *bytes = datagram;

	hellos += bytes[0] == HANDSHAKE_RECORD && !bytes[4] &&
		  bytes[MESSAGE_TYPE_AT] == CLIENT_HELLO &&
		  !memcmp(bytes + FRAGMENT_OFFSET_AT, "\0\0", 3);
	put_on_socket(end, datagram, len);
}

static void step_client(struct flow *flow)
{
	(void)flow;
	client_done = library_step(&client);
}

static void start_client(struct flow *flow)
{
	int fd = must(socket(AF_INET, SOCK_DGRAM, 0), "socket");

	connect_loopback(fd);
	connect_to(server_fd, fd);
	open_end(&client, fd, DTLS_ROLE_CLIENT);
	put_on_socket = client.put;
	client.put = count_hello;
	hellos = 0;
	step_client(flow);
}

/* The read takes the ticket. */
static void greet(struct flow *flow)
{
	uint8_t data[MAX_MESSAGE];

	library_read(&client, data, sizeof(data));
	library_write(&client, payload, flow->size);
}

static void end_client(struct flow *flow)
{
	uint8_t datagram[PATH_PAYLOAD];

	if (library_suite(&client) != admission_suite(flow)->number)
		errx(1, "%s chose another suite", library_name);
	/* A resumed handshake of DTLS 1.2 need not have a cookie. */
	if (hellos != 1 + library_has_cookies &&
	    !(has_ticket && hellos == 1 && flow->variant[2] == '2'))
		errx(1, "the handshake took %d hellos", hellos);
	if (has_ticket && !library_resumed(&client))
		errx(1, "the session was not resumed");
	has_ticket = admission_of(flow) == BY_TICKET;
	if (has_ticket)
		library_keep_ticket(&client);
	library_close(&client);
	close(client.fd);
	while (recv(server_fd, datagram, sizeof(datagram), MSG_DONTWAIT) >= 0)
		;
}

static void server_round(struct flow *flow)
{
	uint8_t data[MAX_MESSAGE];

	run_as_client(flow, start_client);
	open_end(&server, server_fd, DTLS_ROLE_SERVER);
	for (int step = 0; !library_step(&server) || !client_done; step++) {
		check_steps(step);
		run_as_client(flow, step_client);
	}
	run_as_client(flow, greet);
	check_greeting(flow, data, library_read(&server, data, sizeof(data)));
	library_close(&server);
	run_as_client(flow, end_client);
}

static void open_server(struct flow *flow)
{
	library_init_admitting(admission_suite(flow), admission_of(flow));
	enter_private_loopback();
	server_fd = must(socket(AF_INET, SOCK_DGRAM, 0), "socket");
	bind_loopback(server_fd);
}

static const struct bench_case cases[] = {
	{ "*-server", 1, open_server, server_round },
	{},
};

ADD_CASES(cases);
