// SPDX-License-Identifier: MIT
/* The server's share of a handshake with the defaults, through kdtls_accept() and kdtlsd. */
#include <errno.h>
#include <kdtls.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../../kdtlsd/keyring.h"
#include "../../support/conn_pool.h"
#include "servers.h"

#define KDTLSD "build/bin/kdtlsd"
#define PSK_LINE PSK_IDENTITY ":30313233343536373839616263646566"
#define PATIENCE_MS 30000
#define RETRY_MS 50

static struct kdtls_config *client_config;
static struct kdtls_listener *listener;
static struct kdtls_session *session, *previous;
static struct kdtls_error error;
static int listening, client;
static const void *ticket;
static size_t ticket_len;
static bool client_done;

static void succeed(bool success)
{
	if (!success)
		errx(1, "%s", error.text);
}

static struct kdtls_config *new_config(const struct flow *flow, enum dtls_role role)
{
	struct kdtls_config *config = kdtls_config_new(&error);

	succeed(config);
	if (admission_of(flow) == BY_PSK)
		succeed(!kdtls_config_add_psk_data(config, "the key", PSK_LINE, strlen(PSK_LINE),
						   &error));
	else if (role == DTLS_ROLE_CLIENT)
		succeed(!kdtls_config_add_ca(config, PKI "ca.pem", &error));
	else
		succeed(!kdtls_config_add_certificate(config, PKI "server.pem", PKI "server.key",
						      &error));
	return config;
}

static void open_sockets(struct flow *flow)
{
	enter_private_loopback();
	client_config = new_config(flow, DTLS_ROLE_CLIENT);
	if (admission_suite(flow)->version == DTLS_PROTOCOL_1_2)
		succeed(!kdtls_config_set_number(client_config, KDTLS_PROTOCOL, DTLS_PROTOCOL_1_2,
						 &error));
	listening = must(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, IPPROTO_DTLS), "socket");
	bind_loopback(listening);
}

static void step_client(struct flow *flow)
{
	int timeout_ms, done;
	short events;

	(void)flow;
	done = kdtls_session_step(session, &events, &timeout_ms, &error);
	succeed(done >= 0);
	client_done = done;
}

static void start_client(struct flow *flow)
{
	client = kdtls_socket(AF_INET, &error);
	succeed(client >= 0);
	connect_loopback(client);
	session = kdtls_session_new(client_config, client, DTLS_ROLE_CLIENT, SERVER_NAME, &error);
	succeed(session && (!ticket || !kdtls_session_resume(session, ticket, ticket_len, &error)));
	step_client(flow);
}

static void check_agreement(const struct flow *flow)
{
	const struct suite *suite = admission_suite(flow);
	const char *group = kdtls_session_fact(session, KDTLS_FACT_GROUP) ?: "none";
	const char *wanted = suite->version == DTLS_PROTOCOL_1_3 ? HYBRID_GROUP :
			     ticket				 ? "none" :
								   "X25519";

	if (strcasecmp(group, wanted))
		errx(1, "the group is %s and not %s", group, wanted);
	if (strcmp(kdtls_session_fact(session, KDTLS_FACT_CIPHER), kdtls_suite_name(suite->number)))
		errx(1, "kdtls chose another suite");
	if (kdtls_session_resumed(session) != !!ticket)
		errx(1, "the session was not resumed");
}

static void greet(struct flow *flow)
{
	check_agreement(flow);
	if (admission_of(flow) == BY_TICKET) {
		ticket = kdtls_session_ticket(session, PATIENCE_MS, &ticket_len, &error);
		succeed(ticket);
	}
	kdtls_session_free(previous);
	previous = session;
	send_all(client, payload, flow->size);
}

static void end_client(struct flow *flow)
{
	(void)flow;
	close(client);
}

static void converse(struct flow *flow, int server)
{
	uint8_t data[MAX_MESSAGE];

	run_as_client(flow, greet);
	check_greeting(flow, data, recv(server, data, sizeof(data), 0));
	close(server);
	run_as_client(flow, end_client);
}

static void open_library(struct flow *flow)
{
	open_sockets(flow);
	set_option(listening, SOL_DTLS, DTLS_LISTEN_VALIDATE, 1);
	must(listen(listening, SOMAXCONN), "listen");
	listener = kdtls_listener_new(new_config(flow, DTLS_ROLE_SERVER), listening, &error);
	succeed(listener);
}

static void library_round(struct flow *flow)
{
	int server = -1;

	run_as_client(flow, start_client);
	for (int step = 0; server < 0 || !client_done; step++) {
		check_steps(step);
		if (server < 0)
			server = kdtls_accept(listener, 0, NULL, &error);
		succeed(server >= 0 || error.kind == KDTLS_ERROR_AGAIN);
		run_as_client(flow, step_client);
	}
	converse(flow, server);
}

static void await_input(int fd)
{
	if (!must(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, PATIENCE_MS), "poll"))
		errx(1, "kdtlsd does not answer");
}

static void start_agent(struct flow *flow)
{
	flow->helper = must(fork(), "fork");
	if (flow->helper)
		return;
	must(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
	must(dup2(STDERR_FILENO, STDOUT_FILENO), "dup2");
	must(execl(KDTLSD, "kdtlsd", "--config", "/dev/null", NULL), KDTLSD);
}

static void open_agent(struct flow *flow)
{
	open_sockets(flow);
	start_agent(flow);
	must(admission_of(flow) == BY_PSK ?
		     key_from_text("bench", PSK_LINE) :
		     key_from_files("bench", PKI "server.pem", PKI "server.key"),
	     "adding the key");
	must(setsockopt(listening, SOL_DTLS, DTLS_IDENTITY, "bench", strlen("bench")),
	     "DTLS_IDENTITY");
	for (int waited = 0; listen(listening, SOMAXCONN); waited += RETRY_MS) {
		if (errno != ESRCH || waited > PATIENCE_MS)
			err(1, "listen");
		poll(NULL, 0, RETRY_MS);
	}
	/* The agent must not run within a client's step, which the profile leaves out. */
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }), "sched_setscheduler");
}

static void agent_round(struct flow *flow)
{
	for (run_as_client(flow, start_client); !client_done; run_as_client(flow, step_client))
		await_input(client);
	await_input(listening);
	converse(flow, must(accept(listening, NULL, NULL), "accept"));
}

static const struct bench_case cases[] = {
	{ "kdtls-server", 1, open_library, library_round },
	{ "kdtlsd-server", 1, open_agent, agent_round },
	{},
};

ADD_CASES(cases);
