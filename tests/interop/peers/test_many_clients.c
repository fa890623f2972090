// SPDX-License-Identifier: MIT
/* 200 clients start together, and one of them stalls in mid-handshake. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/cases.h"
#include "support/loopback.h"
#include "support/in_process.h"

/* Not counting the one that stalls */
#define CLIENTS 199
#define RESEND_MS 2000
/* Use a long timer, so that waiting for the other clients causes no retransmission. */
#define CLIENT_SETTINGS "role=client timer=5000 groups=X25519:P-256 ca=" FIXTURE_CA

static const struct scenario mixed = { .name = "and 1.2", .version = "1.3" };

struct client {
	int control;
	int port;
	bool established;
	bool answered;
	int64_t sent_at;
	/* The server's socket for it, or 0 */
	int accepted;
};

struct group {
	struct fixture *slow;
	struct kdtls_listener *listener;
	struct client clients[CLIENTS];
	int answered;
};

static void send_command(const struct client *client, const char *verb, int port)
{
	dprintf(client->control, "%s %d", verb, port);
}

static void add_client(struct client *client, int index)
{
	static const enum stack stacks[] = { OPENSSL_4_1, PION, KDTLS, OPENSSL_3_0 };
	enum stack stack = stacks[index % ARRAY_SIZE(stacks)];

	client->control = stack_connect(stack);
	dprintf(client->control, "%s", CLIENT_SETTINGS);
}

static void read_event(struct group *group, struct client *client)
{
	char event[PEER_MESSAGE_SIZE] = "";
	int port;

	recv(client->control, event, sizeof(event) - 1, 0);
	if (sscanf(event, "data %d", &port) == 1 && port == client->port) {
		group->answered += !client->answered;
		client->answered = true;
		fixture_extend_deadline(group->slow);
	} else if (!strncmp(event, "established", 11)) {
		client->established = true;
	} else if (strcmp(event, "ready") && sscanf(event, "port %d", &client->port) != 1) {
		fixture_check(group->slow, false, "the client on port %d says '%s'", client->port,
			      event);
	}
}

static void accept_client(struct group *group, int fd)
{
	struct sockaddr_in peer = {};
	socklen_t len = sizeof(peer);

	getpeername(fd, (struct sockaddr *)&peer, &len);
	fixture_extend_deadline(group->slow);
	for (struct client *client = group->clients; client < group->clients + CLIENTS; client++) {
		if (client->port == ntohs(peer.sin_port) && !client->accepted) {
			client->accepted = fd;
			return;
		}
	}
	fixture_check(group->slow, false, "one socket too many, for port %d", ntohs(peer.sin_port));
	close(fd);
}

/* Each client sends its own port, and gets it back. */
static void echo(struct group *group, const struct client *client)
{
	char text[16] = "";
	int len = recv(client->accepted, text, sizeof(text) - 1, MSG_DONTWAIT);

	if (len < 0 && errno == EAGAIN)
		return;
	if (fixture_check(group->slow, atoi(text) == client->port,
			  "the socket for port %d received '%s'", client->port, text))
		send(client->accepted, text, len, 0);
}

static void serve_clients(struct group *group)
{
	struct pollfd waits[2 * CLIENTS], *controls = waits, *sockets = waits + CLIENTS;

	for (int i = 0; i < CLIENTS; i++) {
		controls[i] = (struct pollfd){ group->clients[i].control, POLLIN, 0 };
		sockets[i] = (struct pollfd){ group->clients[i].accepted ?: -1, POLLIN, 0 };
	}
	poll(waits, ARRAY_SIZE(waits), 0);
	for (int i = 0; i < CLIENTS; i++) {
		struct client *client = &group->clients[i];

		if (controls[i].revents)
			read_event(group, client);
		if (sockets[i].revents)
			echo(group, client);
		if (client->established && !client->answered &&
		    now_ms() > client->sent_at + RESEND_MS) {
			send_command(client, "send", client->port);
			client->sent_at = now_ms();
		}
	}
}

/* The hellos pass, so that the server holds a handshake that never ends. */
static enum verdict pass_only_hellos(struct fixture *fixture, const struct datagram *datagram)
{
	if (datagram->from == SERVER || datagram_message(datagram, KDTLS_CLIENT_HELLO))
		return VERDICT_PASS;
	*(bool *)fixture->filter_state = true;
	return VERDICT_DROP;
}

static void start_all(struct group *group)
{
	int port = loopback_port(kdtls_listener_socket(group->listener));

	for (int i = 0; i < CLIENTS; i++)
		send_command(&group->clients[i], "start", port);
	/* The hellos pile up in the listener meanwhile. */
	for (int i = 0; i < CLIENTS; i++)
		read_event(group, &group->clients[i]);
	fixture_extend_deadline(group->slow);
}

static bool all_but_one_get_through(struct test_case *test)
{
	struct group group = { .slow = fixture_new(SERVER, test->peer) };
	struct fixture *slow = group.slow;
	bool stalled = false;
	int fd;

	group.listener = in_process_listen(NULL);
	for (int i = 0; i < CLIENTS; i++) {
		add_client(&group.clients[i], i);
		read_event(&group, &group.clients[i]);
	}
	fixture_extend_deadline(slow);
	slow->tap.audited[SERVER] = false;
	slow->filter = pass_only_hellos;
	slow->filter_state = &stalled;
	in_process_start(slow, group.listener, test->scenario);
	while (!stalled && fixture_ok(slow))
		in_process_poll(slow, group.listener, "one client to stall");

	start_all(&group);
	slow->also_wake_on = kdtls_listener_fd(group.listener);
	while (group.answered < CLIENTS && fixture_poll(slow, "all the other clients")) {
		while ((fd = kdtls_accept(group.listener, FIXTURE_TIMER_MS, NULL, NULL)) >= 0)
			accept_client(&group, fd);
		serve_clients(&group);
	}

	/* The stalled handshake is still alive, and can complete now. */
	slow->filter = NULL;
	close(in_process_accept(slow, group.listener));
	kdtls_listener_free(group.listener);
	return fixture_end(slow, test->diagnosis);
}

int main(void)
{
	cases_add((struct test_case){ all_but_one_get_through, SERVER, PION, .scenario = &mixed },
		  "it stalls while %d clients of four stacks start together", CLIENTS);
	cases_run(1);
	return cases_end();
}
