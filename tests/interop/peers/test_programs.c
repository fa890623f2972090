// SPDX-License-Identifier: MIT
/* The command and the sensor example, against a peer whose port changes between messages. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/cases.h"
#include "support/loopback.h"

#define BUILT PEERS_BUILD "/../../.."
#define KEY "0123456789abcdef"
#define KEY_HEX "30313233343536373839616263646566"
#define SENSOR "version=1.2 suite=TLS_PSK_WITH_AES_128_CCM_8 cid=0 "
#define SLEEPERS 12

static const struct ids ids = { 8, 4, false };
static const struct scenario for_command = { "connection IDs", "1.3", .ids = &ids };
static const struct scenario for_sensors = { "PSK, CCM_8 and IDs", "1.2", .psk = true };

/* @output has both its streams, and @text what was last read of that. */
struct program {
	pid_t pid;
	int input;
	int output;
	char text[8192];
};

static void __attribute__((format(printf, 3, 4)))
launch(struct fixture *fixture, struct program *program, const char *format, ...)
{
	char line[1024], *arguments[] = { "sh", "-c", line, NULL };
	posix_spawn_file_actions_t actions;
	int input[2];
	va_list values;

	va_start(values, format);
	vsnprintf(line, sizeof(line), format, values);
	va_end(values);
	*program = (struct program){ .output = memfd_create("output", MFD_CLOEXEC), .input = -1 };
	if (!fixture_check(fixture, !pipe2(input, O_CLOEXEC), "cannot make a pipe: %m"))
		return;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, program->output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, program->output, STDERR_FILENO);
	fixture_check(fixture,
		      !posix_spawnp(&program->pid, "sh", &actions, NULL, arguments, environ),
		      "cannot start a shell");
	posix_spawn_file_actions_destroy(&actions);
	close(input[0]);
	program->input = input[1];
	/* The program writes no key log, so its records cannot be audited. */
	fixture->tap.audited[fixture->ours] = false;
}

static const char *printed(struct program *program, const char *words)
{
	return pread(program->output, program->text, sizeof(program->text) - 1, 0) < 0 ?
		       NULL :
		       strstr(program->text, words);
}

/* Returns what follows @words. */
static const char *await_words(struct fixture *fixture, struct program *program, const char *words)
{
	const char *found;

	while (!(found = printed(program, words)) && fixture_poll(fixture, words))
		;
	return found ? found + strlen(words) : "";
}

static bool finish(struct test_case *test, struct fixture *fixture, struct program *program)
{
	if (program->pid) {
		fixture_check(fixture, !waitpid(program->pid, NULL, WNOHANG),
			      "the program has ended");
		kill(program->pid, SIGKILL);
		waitpid(program->pid, NULL, 0);
	}
	if (!fixture_ok(fixture) && printed(program, ""))
		fputs(program->text, test->diagnosis);
	close(program->input);
	close(program->output);
	return fixture_end(fixture, test->diagnosis);
}

static bool await_established(struct fixture *fixture)
{
	step_await_established(fixture, !fixture->ours);
	relay_become_nat(&fixture->relay, !fixture->ours);
	return fixture_ok(fixture);
}

/* Returns the new port. */
static int speak_from_new_port(struct fixture *fixture, const char *text)
{
	int before = fixture->relay.mapping_count;

	relay_expire(&fixture->relay);
	fixture_command(fixture, !fixture->ours, "send %s", text);
	while (fixture->relay.mapping_count == before && fixture_poll(fixture, text))
		;
	return loopback_port(relay_newest(&fixture->relay)->fd);
}

static void expect_moves(struct fixture *fixture, struct program *program)
{
	int from = loopback_port(fixture->relay.fd);
	char words[80];

	await_words(fixture, program, "connection IDs of 8 bytes in and 4 out");
	for (int i = 0; i < 2; i++) {
		int to = speak_from_new_port(fixture, "hello");

		sprintf(words, "kdtls: 127.0.0.1:%d: moved to 127.0.0.1:%d\n", from, to);
		await_words(fixture, program, words);
		from = to;
	}
}

static bool server_reports(struct test_case *test)
{
	struct fixture *fixture = fixture_new(SERVER, test->peer);
	struct program server;

	launch(fixture, &server,
	       "exec " BUILT "/bin/kdtls server 127.0.0.1 0 --cid 8 --retransmit 20 --cert %s",
	       FIXTURE_CERTIFICATE("ecdsa"));
	relay_open(&fixture->relay);
	fixture->relay.ports[SERVER] =
		atoi(await_words(fixture, &server, "listening on 127.0.0.1:"));
	if (step_add_end(fixture, CLIENT, test->scenario) &&
	    fixture_start_end(fixture, CLIENT, false) && await_established(fixture))
		expect_moves(fixture, &server);
	return finish(test, fixture, &server);
}

/* The relay has to be told the port that a program has picked. */
static int port_of_first_datagram(struct fixture *fixture)
{
	struct sockaddr_in source = {};
	socklen_t len = sizeof(source);

	fixture->also_wake_on = fixture->relay.fd;
	while (recvfrom(fixture->relay.fd, NULL, 0, MSG_PEEK, (struct sockaddr *)&source, &len) <
		       0 &&
	       fixture_poll(fixture, "a hello"))
		;
	fixture->also_wake_on = -1;
	return ntohs(source.sin_port);
}

static bool client_reports(struct test_case *test)
{
	struct fixture *fixture = fixture_new(CLIENT, test->peer);
	struct program client;

	relay_open(&fixture->relay);
	if (step_add_end(fixture, SERVER, test->scenario))
		fixture_start_end(fixture, SERVER, false);
	launch(fixture, &client,
	       "exec " BUILT
	       "/bin/kdtls client 127.0.0.1 %d --cid 8 --retransmit 20 --timeout 600 %s",
	       loopback_port(fixture->relay.fd),
	       "--groups X25519 --name " PEER_SERVER_NAME " --ca " FIXTURE_CA);
	fixture->relay.ports[CLIENT] = port_of_first_datagram(fixture);
	if (await_established(fixture))
		expect_moves(fixture, &client);
	return finish(test, fixture, &client);
}

/*
 * Starts it with a descriptor limit below the number of devices, which it must raise. Returns
 * its port.
 */
static int launch_sensor_server(struct fixture *fixture, struct program *server)
{
	FILE *keys = fopen(fixture->keylog, "we");

	fputs("a\033[2J\\b:" KEY_HEX "\n", keys);
	for (int i = 0; i < SLEEPERS; i++)
		fprintf(keys, "sensor-%d:" KEY_HEX "\n", i);
	fclose(keys);
	launch(fixture, server, "ulimit -Sn %d && exec " BUILT "/examples/sensor-server 0 %s",
	       SLEEPERS, fixture->keylog);
	return atoi(await_words(fixture, server, "listening on port "));
}

/* A server that has answered is established, and so able to follow. */
static bool connect_sensor(struct fixture *fixture, int port, const char *settings)
{
	fixture->tap.audited[SERVER] = false;
	relay_open(&fixture->relay);
	fixture->relay.ports[SERVER] = port;
	if (!fixture_add_end(fixture, CLIENT, settings) ||
	    !fixture_start_end(fixture, CLIENT, false) || !await_established(fixture))
		return false;
	fixture_command(fixture, CLIENT, "send started");
	return step_await_data(fixture, CLIENT, "ok");
}

/* The answer can only come by the new port. */
static void report_reading(struct fixture *fixture, struct program *server, const char *reading,
			   const char *line)
{
	fixture->ends[CLIENT].data[0] = '\0';
	speak_from_new_port(fixture, reading);
	step_await_data(fixture, CLIENT, "ok");
	fixture_check(fixture, printed(server, line), "no line '%s' came before the answer", line);
}

static bool sensor_roams_and_restarts(struct test_case *test)
{
	struct fixture *old = fixture_new(SERVER, test->peer),
		       *new = fixture_new(SERVER, test->peer);
	struct program server;
	int port = launch_sensor_server(old, &server);

	connect_sensor(old, port, SENSOR "identity=a\033[2J\\b psk=" KEY);
	report_reading(old, &server, "20.5 C\n", "\na\\x1b[2J\\x5cb\t20.5 C\n");
	report_reading(old, &server, "21.0 C", "\na\\x1b[2J\\x5cb\t21.0 C\n");
	report_reading(old, &server, "x\nroot\t0 C", "\na\\x1b[2J\\x5cb\tx\\x0aroot\\x090 C\n");

	connect_sensor(new, port, SENSOR "checks=0 identity=a\033[2J\\b psk=" KEY);
	while (!old->ends[CLIENT].closed && fixture_poll(old, "the old connection to be closed"))
		;
	report_reading(new, &server, "22.0 C", "b\t22.0 C\n");
	report_reading(new, &server, "22.5 C", "b\t22.5 C\n");
	fixture_check(old, fixture_end(new, test->diagnosis), "the new connection failed");
	fixture_check(old, !printed(&server, "\033"), "an identity was printed as it is");
	return finish(test, old, &server);
}

static bool sensors_sleep(struct test_case *test)
{
	struct fixture *fixture = fixture_new(SERVER, test->peer), *sensors[SLEEPERS];
	char settings[PEER_MESSAGE_SIZE], line[32];
	struct program server;
	int port = launch_sensor_server(fixture, &server), count;

	for (count = 0; count < SLEEPERS && fixture_ok(fixture); count++) {
		sensors[count] = fixture_new(SERVER, test->peer);
		sprintf(settings, SENSOR "identity=sensor-%d psk=" KEY, count);
		fixture_check(fixture, connect_sensor(sensors[count], port, settings),
			      "sensor %d cannot connect", count);
	}
	while (count--) {
		sprintf(line, "\nsensor-%d\tawake\n", count);
		fixture_extend_deadline(sensors[count]);
		if (fixture_ok(fixture))
			report_reading(sensors[count], &server, "awake", line);
		fixture_check(fixture, fixture_end(sensors[count], test->diagnosis),
			      "sensor %d failed", count);
	}
	return finish(test, fixture, &server);
}

int main(void)
{
	cases_add((struct test_case){ sensors_sleep, SERVER, PION, .scenario = &for_sensors },
		  "sensor-server knows each of its sleepers at a new port");
	cases_add((struct test_case){ sensor_roams_and_restarts, SERVER, PION,
				      .scenario = &for_sensors },
		  "sensor-server follows a device, and replaces its connection");
	cases_add((struct test_case){ server_reports, SERVER, PION, .scenario = &for_command },
		  "kdtls server reports each move");
	cases_add((struct test_case){ client_reports, CLIENT, PION, .scenario = &for_command },
		  "kdtls client reports each move");
	cases_run(4);
	return cases_end();
}
