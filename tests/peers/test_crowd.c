// SPDX-License-Identifier: MIT
/* 200 clients start together, and one of them stalls in mid-handshake. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/cases.h"
#include "support/loopback.h"
#include "support/native.h"

/* Besides the one that stalls */
#define CLIENTS 199
#define RESEND_MS 2000
/* Each waits for all the others, which is no reason to retransmit. */
#define CLIENT_SETTINGS "role=client timer=5000 groups=X25519:P-256 ca=" TRIAL_CA

static const struct shape mixed = { .name = "and 1.2", .version = "1.3" };

struct member {
	int control;
	int port;
	bool established;
	bool answered;
	int64_t sent_at;
	/* The server's socket for it, or 0 */
	int accepted;
};

struct crowd {
	struct trial *staller;
	struct kdtls_listener *listener;
	struct member members[CLIENTS];
	int answered;
};

static void tell(const struct member *member, const char *verb, int port)
{
	dprintf(member->control, "%s %d", verb, port);
}

static void enlist(struct member *member, int index)
{
	static const enum stack stacks[] = { OPENSSL_4_1, PION, KDTLS, OPENSSL_3_0 };
	enum stack stack = stacks[index % ARRAY_SIZE(stacks)];

	member->control = stack_connect(stack);
	dprintf(member->control, "%s", CLIENT_SETTINGS);
}

static void hear(struct crowd *crowd, struct member *member)
{
	char event[PEER_MESSAGE_SIZE] = "";
	int port;

	recv(member->control, event, sizeof(event) - 1, 0);
	if (sscanf(event, "data %d", &port) == 1 && port == member->port) {
		crowd->answered += !member->answered;
		member->answered = true;
		trial_renew(crowd->staller);
	} else if (!strncmp(event, "established", 11)) {
		member->established = true;
	} else if (strcmp(event, "ready") && sscanf(event, "port %d", &member->port) != 1) {
		trial_check(crowd->staller, false, "the client on port %d says '%s'", member->port,
			    event);
	}
}

static void admit(struct crowd *crowd, int fd)
{
	struct sockaddr_in peer = {};
	socklen_t len = sizeof(peer);

	getpeername(fd, (struct sockaddr *)&peer, &len);
	trial_renew(crowd->staller);
	for (struct member *member = crowd->members; member < crowd->members + CLIENTS; member++) {
		if (member->port == ntohs(peer.sin_port) && !member->accepted) {
			member->accepted = fd;
			return;
		}
	}
	trial_check(crowd->staller, false, "one socket too many, for port %d",
		    ntohs(peer.sin_port));
	close(fd);
}

/* Each client sends its own port, and gets it back. */
static void echo(struct crowd *crowd, const struct member *member)
{
	char text[16] = "";
	int len = recv(member->accepted, text, sizeof(text) - 1, MSG_DONTWAIT);

	if (len < 0 && errno == EAGAIN)
		return;
	if (trial_check(crowd->staller, atoi(text) == member->port,
			"the socket for port %d received '%s'", member->port, text))
		send(member->accepted, text, len, 0);
}

static void serve_members(struct crowd *crowd)
{
	struct pollfd waits[2 * CLIENTS], *controls = waits, *sockets = waits + CLIENTS;

	for (int i = 0; i < CLIENTS; i++) {
		controls[i] = (struct pollfd){ crowd->members[i].control, POLLIN, 0 };
		sockets[i] = (struct pollfd){ crowd->members[i].accepted ?: -1, POLLIN, 0 };
	}
	poll(waits, ARRAY_SIZE(waits), 0);
	for (int i = 0; i < CLIENTS; i++) {
		struct member *member = &crowd->members[i];

		if (controls[i].revents)
			hear(crowd, member);
		if (sockets[i].revents)
			echo(crowd, member);
		if (member->established && !member->answered &&
		    now_ms() > member->sent_at + RESEND_MS) {
			tell(member, "send", member->port);
			member->sent_at = now_ms();
		}
	}
}

/* The hellos pass, so that the server holds a handshake that never ends. */
static enum fate pass_only_hellos(struct trial *trial, const struct datagram *datagram)
{
	if (datagram->from == SERVER || datagram_message(datagram, KDTLS_CLIENT_HELLO))
		return FATE_PASS;
	*(bool *)trial->judge_state = true;
	return FATE_DROP;
}

static void start_all(struct crowd *crowd)
{
	int port = loopback_port(kdtls_listener_socket(crowd->listener));

	for (int i = 0; i < CLIENTS; i++)
		tell(&crowd->members[i], "start", port);
	/* The hellos pile up in the listener meanwhile. */
	for (int i = 0; i < CLIENTS; i++)
		hear(crowd, &crowd->members[i]);
	trial_renew(crowd->staller);
}

static bool all_but_one_get_through(struct test_case *test)
{
	struct crowd crowd = { .staller = trial_new(SERVER, test->peer) };
	struct trial *staller = crowd.staller;
	bool stalled = false;
	int fd;

	crowd.listener = native_listen(NULL);
	for (int i = 0; i < CLIENTS; i++) {
		enlist(&crowd.members[i], i);
		hear(&crowd, &crowd.members[i]);
	}
	trial_renew(staller);
	staller->tap.audited[SERVER] = false;
	staller->judge = pass_only_hellos;
	staller->judge_state = &stalled;
	native_start(staller, crowd.listener, test->shape);
	while (!stalled && trial_ok(staller))
		native_pump(staller, crowd.listener, "one client to stall");

	start_all(&crowd);
	staller->also_wake_on = kdtls_listener_fd(crowd.listener);
	while (crowd.answered < CLIENTS && trial_pump(staller, "all the other clients")) {
		while ((fd = kdtls_accept(crowd.listener, TRIAL_TIMER_MS, NULL, NULL)) >= 0)
			admit(&crowd, fd);
		serve_members(&crowd);
	}

	/* It was still there all the time. */
	staller->judge = NULL;
	close(native_accept(staller, crowd.listener));
	kdtls_listener_free(crowd.listener);
	return trial_end(staller, test->diagnosis);
}

int main(void)
{
	cases_add((struct test_case){ all_but_one_get_through, SERVER, PION, .shape = &mixed },
		  "it stalls while %d clients of four stacks start together", CLIENTS);
	cases_run(1);
	return cases_end();
}
