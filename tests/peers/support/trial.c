// SPDX-License-Identifier: MIT
#include <err.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "loopback.h"
#include "trial.h"

#define PATIENCE_S 100
/* Waking is costly in an emulator, so only a delayed datagram gets a short wait. */
#define TICK_MS (2 * TRIAL_TIMER_MS)
#define SHORT_TICK_MS (TRIAL_TIMER_MS / 2)
#define FIXED_WAITS 4
#define LOG_EXCERPT 6000
#define LAST_WORDS_MS 10000

void trial_renew(struct trial *trial)
{
	const char *seconds = getenv("PEERS_PATIENCE");

	trial->deadline = now_ms() + 1000L * (seconds ? atoi(seconds) : PATIENCE_S);
}

struct trial *trial_new(enum side ours, enum stack peer)
{
	struct trial *trial = calloc(1, sizeof(*trial));

	snprintf(trial->keylog, sizeof(trial->keylog), "%s/keylog.XXXXXX",
		 getenv("TMPDIR") ?: "/tmp");
	if (close(mkstemp(trial->keylog)))
		err(1, "cannot make %s", trial->keylog);
	trial->tap.keylog = trial->keylog;
	for (enum side side = CLIENT; side <= SERVER; side++) {
		trial->ends[side].stack = side == ours ? KDTLS : peer;
		trial->ends[side].control = -1;
		trial->tap.audited[side] = trial->ends[side].stack == KDTLS;
	}
	trial->ours = ours;
	trial->also_wake_on = -1;
	trial->relay = RELAY_CLOSED;
	trial->log = open_memstream(&trial->log_text, &trial->log_len);
	trial->started = now_ms();
	trial_renew(trial);
	return trial;
}

/* A stall repeats itself, and a long trial fails at its end. */
static void print_log(const struct trial *trial, FILE *out)
{
	if (trial->log_len <= 2 * LOG_EXCERPT)
		fwrite(trial->log_text, 1, trial->log_len, out);
	else
		fprintf(out, "%.*s\n...\n%.*s", LOG_EXCERPT, trial->log_text, LOG_EXCERPT / 4,
			trial->log_text + trial->log_len - LOG_EXCERPT / 4);
}

bool trial_end(struct trial *trial, FILE *diagnosis)
{
	bool ok = trial_ok(trial);

	relay_close(&trial->relay);
	for (enum side side = CLIENT; side <= SERVER; side++) {
		if (trial->ends[side].control >= 0)
			close(trial->ends[side].control);
	}
	fclose(trial->log);
	if (diagnosis && (!ok || getenv("PEERS_TRACE"))) {
		print_log(trial, diagnosis);
		fprintf(diagnosis, "%s\n", ok ? "passed" : trial->failure);
	}
	unlink(trial->keylog);
	wiretap_end(&trial->tap);
	free(trial->log_text);
	free(trial);
	return ok;
}

bool trial_check(struct trial *trial, bool holds, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!holds && trial_ok(trial))
		vsnprintf(trial->failure, sizeof(trial->failure), format, arguments);
	va_end(arguments);
	return trial_ok(trial);
}

static void start_log_line(struct trial *trial, enum side side)
{
	fprintf(trial->log, "%6d ms %s %-11s ", (int)(now_ms() - trial->started), side_name(side),
		stack_name(trial->ends[side].stack));
}

bool trial_command(struct trial *trial, enum side side, const char *format, ...)
{
	char command[PEER_MESSAGE_SIZE];
	va_list arguments;

	if (!trial_ok(trial))
		return false;
	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	/* An endpoint that is stuck must not block the trial. What it misses is asked again. */
	if (send(trial->ends[side].control, command, strlen(command), MSG_NOSIGNAL | MSG_DONTWAIT) <
	    0)
		return trial_check(trial, errno == EAGAIN, "the %s is gone", side_name(side));
	return true;
}

static void note_data(struct trial *trial, enum side side, const char *text)
{
	struct end *end = &trial->ends[side];

	strcpy(end->data, text);
	end->data_count++;
	trial_check(trial, end->facts[0], "the %s got data before it was established",
		    side_name(side));
	if (end->echoes)
		trial_command(trial, side, "send %s", text);
}

static void note_event(struct trial *trial, enum side side, const char *event)
{
	struct end *end = &trial->ends[side];

	start_log_line(trial, side);
	fprintf(trial->log, "says %.200s\n", event);
	if (sscanf(event, "port %d", &trial->relay.ports[side]) == 1)
		*end = (struct end){ end->stack, end->control, .ready = true };
	else if (!strncmp(event, "established ", 12))
		strcpy(end->facts, event);
	else if (!strncmp(event, "data ", 5))
		note_data(trial, side, event + 5);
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
		trial_check(trial, false, "%s %s: %s", stack_name(end->stack), side_name(side),
			    event);
	trial->unsupported |= !strcmp(event, "unsupported");
}

static void read_event(struct trial *trial, enum side side)
{
	char event[PEER_MESSAGE_SIZE] = "";

	if (recv(trial->ends[side].control, event, sizeof(event) - 1, 0) > 0)
		note_event(trial, side, event);
	else
		trial_check(trial, false, "the %s is gone", side_name(side));
}

bool trial_failed_saying(struct trial *trial, enum side side, const char *words)
{
	struct pollfd control = { .fd = trial->ends[side].control, .events = POLLIN };
	char event[PEER_MESSAGE_SIZE];

	/* Only the first failure is kept, but the log has all that was said. */
	fflush(trial->log);
	if (trial_ok(trial) || strstr(trial->log_text, words))
		return !trial_ok(trial);
	while (poll(&control, 1, LAST_WORDS_MS) > 0) {
		ssize_t len = recv(control.fd, event, sizeof(event) - 1, 0);

		if (len <= 0)
			break;
		event[len] = '\0';
		note_event(trial, side, event);
		if (strstr(event, words))
			return true;
	}
	return false;
}

static void relay_datagram(struct trial *trial, struct datagram *datagram)
{
	static const char *const fates[] = { "sends", "LOSES", "delays", "doubles" };
	const char *fault = wiretap_read(&trial->tap, datagram);
	enum fate fate = trial->judge ? trial->judge(trial, datagram) : FATE_PASS;

	start_log_line(trial, datagram->from);
	fputs(fates[fate], trial->log);
	datagram_print(datagram, trial->log);
	fputc('\n', trial->log);
	trial_check(trial, !fault, "the %s sent %s", side_name(datagram->from), fault);
	relay_forward(&trial->relay, datagram, fate);
}

bool trial_pump(struct trial *trial, const char *awaited)
{
	bool relaying = trial->relay.ports[CLIENT] && trial->relay.ports[SERVER];
	bool delaying = trial->relay.delayed[CLIENT].len || trial->relay.delayed[SERVER].len;
	struct pollfd waits[FIXED_WAITS + RELAY_MAPPINGS] = {
		[CLIENT] = { .fd = trial->ends[CLIENT].control, .events = POLLIN },
		[SERVER] = { .fd = trial->ends[SERVER].control, .events = POLLIN },
		{ .fd = relaying ? trial->relay.fd : -1, .events = POLLIN },
		{ .fd = trial->also_wake_on, .events = POLLIN },
	};
	int mappings = trial->relay.mapping_count;
	struct datagram datagram;

	if (!trial_check(trial, now_ms() < trial->deadline, "waited in vain for %s", awaited))
		return false;
	for (int i = 0; i < mappings; i++)
		waits[FIXED_WAITS + i] = (struct pollfd){ trial->relay.mappings[i].fd, POLLIN, 0 };
	poll(waits, FIXED_WAITS + mappings, delaying ? SHORT_TICK_MS : TICK_MS);
	while ((waits[2].revents || mappings) && trial_ok(trial) &&
	       relay_receive(&trial->relay, &datagram))
		relay_datagram(trial, &datagram);
	relay_tick(&trial->relay);
	for (enum side side = CLIENT; side <= SERVER; side++) {
		if (waits[side].revents)
			read_event(trial, side);
	}
	return trial_ok(trial);
}

bool trial_add_end(struct trial *trial, enum side side, const char *settings)
{
	struct end *end = &trial->ends[side];

	end->control = stack_connect(end->stack);
	trial_command(trial, side, "role=%s keylog=%s timer=%d %s", side_name(side), trial->keylog,
		      TRIAL_TIMER_MS, settings);
	while (!end->ready && trial_pump(trial, "an endpoint to be ready"))
		;
	return trial_ok(trial);
}

bool trial_start_end(struct trial *trial, enum side side, bool resume)
{
	trial->relay.ports[side] = 0;
	trial_command(trial, side, "%s %d", resume ? "resume" : "start",
		      loopback_port(trial->relay.fd));
	while (!trial->relay.ports[side] && trial_pump(trial, "an endpoint's port"))
		;
	return trial_ok(trial);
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

void trial_fact(const struct trial *trial, enum side side, const char *name,
		char value[PEER_MESSAGE_SIZE])
{
	value_in(trial->ends[side].facts, name, value);
}

int trial_status(struct trial *trial, const char *name)
{
	char *status = trial->ends[trial->ours].status, value[PEER_MESSAGE_SIZE];

	*status = '\0';
	trial_command(trial, trial->ours, "status");
	while (!*status && trial_pump(trial, "a status"))
		;
	trial_check(trial, *value_in(status, name, value), "the status has no %s", name);
	return atoi(value);
}
