// SPDX-License-Identifier: MIT
/* A client that vanishes and comes back from the same port, which is the relay's. */
#include <unistd.h>

#include "support/cases.h"
#include "support/native.h"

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

int main(void)
{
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
