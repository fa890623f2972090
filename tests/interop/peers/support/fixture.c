// SPDX-License-Identifier: MIT
#include <err.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "loopback.h"
#include "fixture.h"

#define TIMEOUT_S 100
/* Waking is costly in an emulator, so only a delayed datagram gets a short wait. */
#define TICK_MS (2 * FIXTURE_TIMER_MS)
#define SHORT_TICK_MS (FIXTURE_TIMER_MS / 2)
#define FIXED_WAITS 4
#define LOG_EXCERPT 6000
#define FAILURE_WAIT_MS 10000

void fixture_extend_deadline(struct fixture *fixture)
{
	const char *seconds = getenv("PEERS_PATIENCE");

	fixture->deadline = now_ms() + 1000L * (seconds ? atoi(seconds) : TIMEOUT_S);
}

struct fixture *fixture_new(enum side ours, enum stack peer)
{
	struct fixture *fixture = calloc(1, sizeof(*fixture));

	snprintf(fixture->keylog, sizeof(fixture->keylog), "%s/keylog.XXXXXX",
		 getenv("TMPDIR") ?: "/tmp");
	if (close(mkstemp(fixture->keylog)))
		err(1, "cannot make %s", fixture->keylog);
	fixture->tap.keylog = fixture->keylog;
	for (enum side side = CLIENT; side <= SERVER; side++) {
		fixture->ends[side].stack = side == ours ? KDTLS : peer;
		fixture->ends[side].control = -1;
		fixture->tap.audited[side] = fixture->ends[side].stack == KDTLS;
	}
	fixture->ours = ours;
	fixture->also_wake_on = -1;
	fixture->relay = RELAY_CLOSED;
	fixture->log = open_memstream(&fixture->log_text, &fixture->log_len);
	fixture->started = now_ms();
	fixture_extend_deadline(fixture);
	return fixture;
}

/*
 * Prints the start and the end of a long log: a stall only repeats itself, and other failures
 * are at the end.
 */
static void print_log(const struct fixture *fixture, FILE *out)
{
	if (fixture->log_len <= 2 * LOG_EXCERPT)
		fwrite(fixture->log_text, 1, fixture->log_len, out);
	else
		fprintf(out, "%.*s\n...\n%.*s", LOG_EXCERPT, fixture->log_text, LOG_EXCERPT / 4,
			fixture->log_text + fixture->log_len - LOG_EXCERPT / 4);
}

bool fixture_end(struct fixture *fixture, FILE *diagnosis)
{
	bool ok = fixture_ok(fixture);

	relay_close(&fixture->relay);
	for (enum side side = CLIENT; side <= SERVER; side++) {
		if (fixture->ends[side].control >= 0)
			close(fixture->ends[side].control);
	}
	fclose(fixture->log);
	if (diagnosis && (!ok || getenv("PEERS_TRACE"))) {
		print_log(fixture, diagnosis);
		fprintf(diagnosis, "%s\n", ok ? "passed" : fixture->failure);
	}
	unlink(fixture->keylog);
	wiretap_end(&fixture->tap);
	free(fixture->log_text);
	free(fixture);
	return ok;
}

bool fixture_check(struct fixture *fixture, bool holds, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!holds && fixture_ok(fixture))
		vsnprintf(fixture->failure, sizeof(fixture->failure), format, arguments);
	va_end(arguments);
	return fixture_ok(fixture);
}

static void start_log_line(struct fixture *fixture, enum side side)
{
	fprintf(fixture->log, "%6d ms %s %-11s ", (int)(now_ms() - fixture->started),
		side_name(side), stack_name(fixture->ends[side].stack));
}

bool fixture_command(struct fixture *fixture, enum side side, const char *format, ...)
{
	char command[PEER_MESSAGE_SIZE];
	va_list arguments;

	if (!fixture_ok(fixture))
		return false;
	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	/* A stuck endpoint must not block the test. A command that it misses is sent again. */
	if (send(fixture->ends[side].control, command, strlen(command),
		 MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
		return fixture_check(fixture, errno == EAGAIN, "the %s is gone", side_name(side));
	return true;
}

static void note_data(struct fixture *fixture, enum side side, const char *text)
{
	struct end *end = &fixture->ends[side];

	strcpy(end->data, text);
	end->data_count++;
	fixture_check(fixture, end->conninfo[0], "the %s got data before it was established",
		      side_name(side));
	if (end->echoes)
		fixture_command(fixture, side, "send %s", text);
}

static void note_event(struct fixture *fixture, enum side side, const char *event)
{
	struct end *end = &fixture->ends[side];

	start_log_line(fixture, side);
	fprintf(fixture->log, "says %.200s\n", event);
	if (sscanf(event, "port %d", &fixture->relay.ports[side]) == 1)
		*end = (struct end){ end->stack, end->control, .ready = true };
	else if (!strncmp(event, "established ", 12))
		strcpy(end->conninfo, event);
	else if (!strncmp(event, "data ", 5))
		note_data(fixture, side, event + 5);
	else if (!strncmp(event, "status ", 7))
		strcpy(end->status, event);
	else if (!strcmp(event, "moved"))
		end->moves++;
	else if (!strcmp(event, "ready"))
		end->ready = true;
	else if (!strcmp(event, "ticket"))
		end->ticket = true;
	else if (!strcmp(event, "closed"))
		end->closed = true;
	else
		fixture_check(fixture, false, "%s %s: %s", stack_name(end->stack), side_name(side),
			      event);
	fixture->unsupported |= !strcmp(event, "unsupported");
}

static void read_event(struct fixture *fixture, enum side side)
{
	char event[PEER_MESSAGE_SIZE] = "";

	if (recv(fixture->ends[side].control, event, sizeof(event) - 1, 0) > 0)
		note_event(fixture, side, event);
	else
		fixture_check(fixture, false, "the %s is gone", side_name(side));
}

bool fixture_failed_saying(struct fixture *fixture, enum side side, const char *words)
{
	struct pollfd control = { .fd = fixture->ends[side].control, .events = POLLIN };
	char event[PEER_MESSAGE_SIZE];

	/* Only the first failure is stored, but the log has every event. */
	fflush(fixture->log);
	if (fixture_ok(fixture) || strstr(fixture->log_text, words))
		return !fixture_ok(fixture);
	while (poll(&control, 1, FAILURE_WAIT_MS) > 0) {
		ssize_t len = recv(control.fd, event, sizeof(event) - 1, 0);

		if (len <= 0)
			break;
		event[len] = '\0';
		note_event(fixture, side, event);
		if (strstr(event, words))
			return true;
	}
	return false;
}

static void relay_datagram(struct fixture *fixture, struct datagram *datagram)
{
	static const char *const verdicts[] = { "sends", "LOSES", "delays", "doubles" };
	const char *fault = wiretap_read(&fixture->tap, datagram);
	enum verdict verdict = fixture->filter ? fixture->filter(fixture, datagram) : VERDICT_PASS;

	start_log_line(fixture, datagram->from);
	fputs(verdicts[verdict], fixture->log);
	datagram_print(datagram, fixture->log);
	fputc('\n', fixture->log);
	fixture_check(fixture, !fault, "the %s sent %s", side_name(datagram->from), fault);
	relay_forward(&fixture->relay, datagram, verdict);
}

bool fixture_poll(struct fixture *fixture, const char *awaited)
{
	bool relaying = fixture->relay.ports[CLIENT] && fixture->relay.ports[SERVER];
	bool delaying = fixture->relay.delayed[CLIENT].len || fixture->relay.delayed[SERVER].len;
	struct pollfd waits[FIXED_WAITS + RELAY_MAPPINGS] = {
		[CLIENT] = { .fd = fixture->ends[CLIENT].control, .events = POLLIN },
		[SERVER] = { .fd = fixture->ends[SERVER].control, .events = POLLIN },
		{ .fd = relaying ? fixture->relay.fd : -1, .events = POLLIN },
		{ .fd = fixture->also_wake_on, .events = POLLIN },
	};
	int mappings = fixture->relay.mapping_count;
	struct datagram datagram;

	if (!fixture_check(fixture, now_ms() < fixture->deadline, "waited in vain for %s", awaited))
		return false;
	for (int i = 0; i < mappings; i++)
		waits[FIXED_WAITS + i] = (struct pollfd){ fixture->relay.mappings[i].fd, POLLIN,
							  0 };
	poll(waits, FIXED_WAITS + mappings, delaying ? SHORT_TICK_MS : TICK_MS);
	while ((waits[2].revents || mappings) && fixture_ok(fixture) &&
	       relay_receive(&fixture->relay, &datagram))
		relay_datagram(fixture, &datagram);
	relay_tick(&fixture->relay);
	for (enum side side = CLIENT; side <= SERVER; side++) {
		if (waits[side].revents)
			read_event(fixture, side);
	}
	return fixture_ok(fixture);
}

bool fixture_add_end(struct fixture *fixture, enum side side, const char *settings)
{
	struct end *end = &fixture->ends[side];

	end->control = stack_connect(end->stack);
	fixture_command(fixture, side, "role=%s keylog=%s timer=%d %s", side_name(side),
			fixture->keylog, FIXTURE_TIMER_MS, settings);
	while (!end->ready && fixture_poll(fixture, "an endpoint to be ready"))
		;
	return fixture_ok(fixture);
}

bool fixture_start_end(struct fixture *fixture, enum side side, bool resume)
{
	fixture->relay.ports[side] = 0;
	fixture_command(fixture, side, "%s %d", resume ? "resume" : "start",
			loopback_port(fixture->relay.fd));
	while (!fixture->relay.ports[side] && fixture_poll(fixture, "an endpoint's port"))
		;
	return fixture_ok(fixture);
}

static const char *value_in(const char *event, const char *name, char value[PEER_MESSAGE_SIZE])
{
	const char *word;

	sprintf(value, " %s=", name);
	word = strstr(event, value);
	word = word ? word + strlen(value) : "";
	sprintf(value, "%.*s", (int)strcspn(word, " "), word);
	return value;
}

void fixture_conninfo(const struct fixture *fixture, enum side side, const char *name,
		      char value[PEER_MESSAGE_SIZE])
{
	value_in(fixture->ends[side].conninfo, name, value);
}

int fixture_status(struct fixture *fixture, const char *name)
{
	char *status = fixture->ends[fixture->ours].status, value[PEER_MESSAGE_SIZE];

	*status = '\0';
	fixture_command(fixture, fixture->ours, "status");
	while (!*status && fixture_poll(fixture, "a status"))
		;
	fixture_check(fixture, *value_in(status, name, value), "the status has no %s", name);
	return atoi(value);
}
