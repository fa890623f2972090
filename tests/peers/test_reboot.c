// SPDX-License-Identifier: MIT
/* A new connection from the address of a live one, which is a port of the relay's. */
#include <unistd.h>

#include "support/cases.h"
#include "support/native.h"

static const struct ids ids = { .ours = NATIVE_CID_LEN };

static const struct shape shapes_with_ids[] = {
	{ "connection IDs", "1.3", .ids = &ids },
	{ "connection IDs", "1.2", .ids = &ids },
};

static const struct shape shapes[] = {
	{ .name = "full", .version = "1.3" },
	{ .name = "full", .version = "1.2" },
};

/* Whether the socket gives @expected, or with NULL, fails with ECONNRESET. */
static bool expect_receive(struct trial *trial, int fd, const char *expected)
{
	char text[64] = "";
	int len, error;

	trial->also_wake_on = fd;
	do {
		len = recv(fd, text, sizeof(text) - 1, MSG_DONTWAIT);
		error = len < 0 ? errno : 0;
	} while (error == EAGAIN && trial_pump(trial, expected ?: "the old socket to end"));
	trial->also_wake_on = -1;
	return trial_check(trial, expected ? !strcmp(text, expected) : error == ECONNRESET,
			   "received '%s' and errno %d, not '%s'", text, error, expected ?: "");
}

static bool converse(struct trial *trial, int fd, const char *text)
{
	return trial_command(trial, CLIENT, "send %s", text) && expect_receive(trial, fd, text) &&
	       trial_check(trial, write(fd, text, strlen(text)) > 0, "cannot send: %m") &&
	       step_await_data(trial, CLIENT, text);
}

/* The state counts the server's answers. The client gets none, and so stays at its hello. */
static enum fate silence_server(struct trial *trial, const struct datagram *datagram)
{
	if (datagram->from == CLIENT)
		return FATE_PASS;
	*(int *)trial->judge_state += datagram->records[0].type == KDTLS_HANDSHAKE &&
				      !datagram->records[0].epoch;
	return FATE_DROP;
}

/* Another endpoint's hello reaches the server from the address of the live connection. */
static bool send_stray_hello(struct test_case *test, struct trial *trial,
			     struct kdtls_listener *listener)
{
	struct trial *stray = trial_new(SERVER, test->peer);
	int answers = 0;

	stray->relay = trial->relay;
	stray->judge = silence_server;
	stray->judge_state = &answers;
	/* The live connection's records pass here meanwhile, without their keys. */
	stray->tap.audited[SERVER] = false;
	if (step_add_end(stray, CLIENT, test->shape))
		trial_start_end(stray, CLIENT, false);
	while (!answers && trial_ok(stray))
		trial_check(stray, native_pump(stray, listener, "an answer to the stray hello") < 0,
			    "a hello was accepted as a connection");
	stray->relay = RELAY_CLOSED;
	return trial_check(trial, trial_end(stray, test->diagnosis), "the stray hello failed");
}

static bool comes_back(struct test_case *test)
{
	struct trial *trial = trial_new(SERVER, test->peer);
	struct kdtls_listener *listener = native_listen(trial->keylog);
	int old = -1, new = -1;

	/* Two connections share the path, and a tap follows one. */
	trial->tap.audited[SERVER] = false;
	if (native_start(trial, listener, test->shape))
		old = native_accept(trial, listener);
	if (converse(trial, old, "at first") && send_stray_hello(test, trial, listener) &&
	    converse(trial, old, "after a stray hello") && trial_start_end(trial, CLIENT, false))
		new = native_accept(trial, listener);
	if (expect_receive(trial, old, NULL))
		converse(trial, new, "after the reboot");
	/* The old socket's end must not take the new one's address with it. */
	close(old);
	converse(trial, new, "after closing the old socket");
	close(new);
	kdtls_listener_free(listener);
	return trial_end(trial, test->diagnosis);
}

/* Connects @second from the port that the NAT of @first has given up. */
static int take_over(struct test_case *test, struct trial *second, struct trial *first,
		     struct kdtls_listener *listener)
{
	second->tap.audited[SERVER] = false;
	second->relay.fd = dup(relay_newest(&first->relay)->fd);
	second->relay.ports[SERVER] = first->relay.ports[SERVER];
	relay_expire(&first->relay);
	if (step_add_end(second, CLIENT, test->shape))
		trial_start_end(second, CLIENT, false);
	return native_accept(second, listener);
}

static bool loses_its_address(struct test_case *test)
{
	struct trial *first = trial_new(SERVER, test->peer),
		     *second = trial_new(SERVER, test->peer);
	struct kdtls_listener *listener = native_listen(NULL);
	int old = -1, new = -1;
	bool passed;

	first->tap.audited[SERVER] = false;
	if (native_start(first, listener, test->shape)) {
		relay_become_nat(&first->relay, CLIENT);
		relay_expire(&first->relay);
		old = native_accept(first, listener);
	}
	/* The client is anonymous, and wolfSSL has no path checks. */
	setsockopt(old, SOL_DTLS, DTLS_FOLLOW, &(int){ DTLS_FOLLOW_ALWAYS }, sizeof(int));
	if (converse(first, old, "at first"))
		new = take_over(test, second, first, listener);
	if (new >= 0 && converse(second, new, "from the same address") &&
	    trial_check(first, write(old, "secret", 6) == 6, "the old socket has ended: %m") &&
	    converse(second, new, "after a record for the other") &&
	    converse(first, old, "from elsewhere") && converse(second, new, "still here"))
		trial_check(second, second->ends[CLIENT].data_count == 3,
			    "it read the other's data");
	close(old);
	close(new);
	kdtls_listener_free(listener);
	passed = trial_end(first, test->diagnosis);
	return trial_end(second, test->diagnosis) && passed;
}

int main(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(shapes_with_ids); i++) {
		for (enum stack peer = PION; peer <= WOLFSSL; peer++)
			cases_add((struct test_case){ loses_its_address, SERVER, peer,
						      .shape = &shapes_with_ids[i] },
				  "another client takes the address, and both go on");
	}
	for (const struct shape *shape = shapes; shape < shapes + ARRAY_SIZE(shapes); shape++) {
		for (enum stack peer = 0; peer < KDTLS; peer++) {
			if (step_is_possible(peer, shape))
				cases_add((struct test_case){ comes_back, SERVER, peer,
							      .shape = shape },
					  "a client reboots on the same port");
		}
	}
	cases_run(4);
	return cases_end();
}
