// SPDX-License-Identifier: MIT
/* A new connection from the address of a live one, which is a port of the relay's. */
#include <unistd.h>

#include "support/cases.h"
#include "support/in_process.h"

static const struct ids ids = { .ours = IN_PROCESS_CID_LEN };

static const struct scenario shapes_with_ids[] = {
	{ "connection IDs", "1.3", .ids = &ids },
	{ "connection IDs", "1.2", .ids = &ids },
};

static const struct scenario scenarios[] = {
	{ .name = "full", .version = "1.3" },
	{ .name = "full", .version = "1.2" },
};

/* Whether the socket gives @expected, or with NULL, fails with ECONNRESET. */
static bool expect_receive(struct fixture *fixture, int fd, const char *expected)
{
	char text[64] = "";
	int len, error;

	fixture->also_wake_on = fd;
	do {
		len = recv(fd, text, sizeof(text) - 1, MSG_DONTWAIT);
		error = len < 0 ? errno : 0;
	} while (error == EAGAIN && fixture_poll(fixture, expected ?: "the old socket to end"));
	fixture->also_wake_on = -1;
	return fixture_check(fixture, expected ? !strcmp(text, expected) : error == ECONNRESET,
			     "received '%s' and errno %d, not '%s'", text, error, expected ?: "");
}

static bool exchange_text(struct fixture *fixture, int fd, const char *text)
{
	return fixture_command(fixture, CLIENT, "send %s", text) &&
	       expect_receive(fixture, fd, text) &&
	       fixture_check(fixture, write(fd, text, strlen(text)) > 0, "cannot send: %m") &&
	       step_await_data(fixture, CLIENT, text);
}

/*
 * Drops the server's replies and counts them in the filter's state, so the client never gets
 * past its hello.
 */
static enum verdict silence_server(struct fixture *fixture, const struct datagram *datagram)
{
	if (datagram->from == CLIENT)
		return VERDICT_PASS;
	*(int *)fixture->filter_state += datagram->records[0].type == KDTLS_HANDSHAKE &&
					 !datagram->records[0].epoch;
	return VERDICT_DROP;
}

/* Another endpoint's hello reaches the server from the address of the live connection. */
static bool send_stray_hello(struct test_case *test, struct fixture *fixture,
			     struct kdtls_listener *listener)
{
	struct fixture *stray = fixture_new(SERVER, test->peer);
	int answers = 0;

	stray->relay = fixture->relay;
	stray->filter = silence_server;
	stray->filter_state = &answers;
	/* The live connection's records also pass through this relay, which lacks their keys. */
	stray->tap.audited[SERVER] = false;
	if (step_add_end(stray, CLIENT, test->scenario))
		fixture_start_end(stray, CLIENT, false);
	while (!answers && fixture_ok(stray))
		fixture_check(stray,
			      in_process_poll(stray, listener, "an answer to the stray hello") < 0,
			      "a hello was accepted as a connection");
	stray->relay = RELAY_CLOSED;
	return fixture_check(fixture, fixture_end(stray, test->diagnosis),
			     "the stray hello failed");
}

static bool comes_back(struct test_case *test)
{
	struct fixture *fixture = fixture_new(SERVER, test->peer);
	struct kdtls_listener *listener = in_process_listen(fixture->keylog);
	int old = -1, new = -1;

	/* Two connections share the path, and a wire tap can follow only one. */
	fixture->tap.audited[SERVER] = false;
	if (in_process_start(fixture, listener, test->scenario))
		old = in_process_accept(fixture, listener);
	if (exchange_text(fixture, old, "at first") && send_stray_hello(test, fixture, listener) &&
	    exchange_text(fixture, old, "after a stray hello") &&
	    fixture_start_end(fixture, CLIENT, false))
		new = in_process_accept(fixture, listener);
	if (expect_receive(fixture, old, NULL))
		exchange_text(fixture, new, "after the reboot");
	/* Closing the old socket must not unhash the new one, which has the same address. */
	close(old);
	exchange_text(fixture, new, "after closing the old socket");
	close(new);
	kdtls_listener_free(listener);
	return fixture_end(fixture, test->diagnosis);
}

/* Connects @second from the port that the NAT of @first has given up. */
static int take_over(struct test_case *test, struct fixture *second, struct fixture *first,
		     struct kdtls_listener *listener)
{
	second->tap.audited[SERVER] = false;
	second->relay.fd = dup(relay_newest(&first->relay)->fd);
	second->relay.ports[SERVER] = first->relay.ports[SERVER];
	relay_expire(&first->relay);
	if (step_add_end(second, CLIENT, test->scenario))
		fixture_start_end(second, CLIENT, false);
	return in_process_accept(second, listener);
}

static bool loses_its_address(struct test_case *test)
{
	struct fixture *first = fixture_new(SERVER, test->peer),
		       *second = fixture_new(SERVER, test->peer);
	struct kdtls_listener *listener = in_process_listen(NULL);
	int old = -1, new = -1;
	bool passed;

	first->tap.audited[SERVER] = false;
	if (in_process_start(first, listener, test->scenario)) {
		relay_become_nat(&first->relay, CLIENT);
		relay_expire(&first->relay);
		old = in_process_accept(first, listener);
	}
	/* The client is anonymous, and wolfSSL has no path checks. */
	setsockopt(old, SOL_DTLS, DTLS_FOLLOW, &(int){ DTLS_FOLLOW_ALWAYS }, sizeof(int));
	if (exchange_text(first, old, "at first"))
		new = take_over(test, second, first, listener);
	if (new >= 0 && exchange_text(second, new, "from the same address") &&
	    fixture_check(first, write(old, "secret", 6) == 6, "the old socket has ended: %m") &&
	    exchange_text(second, new, "after a record for the other") &&
	    exchange_text(first, old, "from elsewhere") && exchange_text(second, new, "still here"))
		fixture_check(second, second->ends[CLIENT].data_count == 3,
			      "it read the other's data");
	close(old);
	close(new);
	kdtls_listener_free(listener);
	passed = fixture_end(first, test->diagnosis);
	return fixture_end(second, test->diagnosis) && passed;
}

int main(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(shapes_with_ids); i++) {
		for (enum stack peer = PION; peer <= WOLFSSL; peer++)
			cases_add((struct test_case){ loses_its_address, SERVER, peer,
						      .scenario = &shapes_with_ids[i] },
				  "another client takes the address, and both go on");
	}
	for (const struct scenario *scenario = scenarios;
	     scenario < scenarios + ARRAY_SIZE(scenarios); scenario++) {
		for (enum stack peer = 0; peer < KDTLS; peer++) {
			if (step_is_possible(peer, scenario))
				cases_add((struct test_case){ comes_back, SERVER, peer,
							      .scenario = scenario },
					  "a client reboots on the same port");
		}
	}
	cases_run(4);
	return cases_end();
}
