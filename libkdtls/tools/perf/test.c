// SPDX-License-Identifier: MIT
#include <stdarg.h>

#include "report.h"
#include "test.h"
#include "traffic.h"
#include "usage.h"

#define LINE_US MICROSECONDS_A_SECOND
#define PROBE_US (10 * MICROSECONDS_A_MS)
/* The shortest sleep of a paced sender, so that batches can form. */
#define PACING_US MICROSECONDS_A_MS
/* The longest delay that a paced sender makes up for, since that is a burst. */
#define CATCH_UP_US (20 * MICROSECONDS_A_MS)
/* How long missing records are waited for, beyond the longest round trip. */
#define STRAGGLER_US (250 * MICROSECONDS_A_MS)
/* How long the result is repeated to a peer that has not confirmed it. */
#define LINGER_US (2 * MICROSECONDS_A_SECOND)
#define RECORDS_A_TURN 256

static bool has(const struct status *status, uint64_t flag)
{
	return status->flags & flag;
}

void test_start(struct test *test, const struct options *options, const struct plan *plan, int fd,
		const char *peer)
{
	uint64_t own_end = options->listen ? SERVER_SENDS : CLIENT_SENDS;
	struct usage usage = usage_now();
	int64_t now = usage.wall_us;

	*test = (struct test){
		.options = options,
		.plan = *plan,
		.socket = fd,
		.sends = plan->senders & own_end,
		.receives = plan->senders & ~own_end,
		.start = now,
		.usage_at_start = usage,
		.reported_until = now,
		.next_line = now + LINE_US,
		.next_record = now,
		.last_heard = now,
	};
	snprintf(test->peer, sizeof(test->peer), "%s", peer);
	if (!test->sends)
		test->totals.own.flags = STATUS_SENT_ALL;
	report_start(test);
	if (!traffic_prepare(fd, plan->batch))
		test_end(test, "cannot set DTLS_GRO: %m");
}

void test_stop(struct test *test)
{
	test->totals.own.flags |= STATUS_STOP;
}

void test_end(struct test *test, const char *fmt, ...)
{
	char why[200];
	va_list args;

	va_start(args, fmt);
	vsnprintf(why, sizeof(why), fmt, args);
	va_end(args);
	if (!test->is_over && !test_has_result(test))
		report_no_result(test, why);
	test->is_over = true;
}

/* Other ICMP errors, and a firewall's refusals, count as loss. */
static void note_error(struct test *test)
{
	int errnum = errno;

	if (errnum == EAGAIN || errnum == EINTR)
		return;
	if (errnum == ECONNREFUSED)
		test_end(test, "the peer is gone");
	else if (errnum == EKEYEXPIRED || link_is_dead(test->socket))
		test_end(test, "the connection has failed: %s", strerror(errnum));
}

/* Returns false if @message must wait for room. */
static bool send_control(struct test *test, const struct message *message)
{
	if (wire_send(test->socket, message) >= 0)
		return true;
	if (errno == EAGAIN) {
		test->is_full = true;
		return false;
	}
	note_error(test);
	return true;
}

static void send_echo(struct test *test, uint64_t number)
{
	struct message echo = { .type = MESSAGE_ECHO, .number = number };

	test->echo_owed = send_control(test, &echo) ? 0 : number + 1;
}

static void take_data(struct test *test, uint64_t number)
{
	struct status *own = &test->totals.own;

	if (!test->receives || has(own, STATUS_SETTLED))
		return;
	if (!own->received++)
		test->first_data = test->now;
	test->last_data = test->now;
	own->receiving_us = test->last_data - test->first_data;
	own->reordered += number < own->expected;
	own->expected = MAX(own->expected, number + 1);
}

static void take_status(struct test *test, const struct message *message)
{
	if (message->number <= test->peer_status_number)
		return;
	test->peer_status_number = message->number;
	test->totals.peer = message->status;
	if (has(&message->status, STATUS_SENT_ALL) && !test->peer_sent_all_at)
		test->peer_sent_all_at = test->now;
}

/* A probe's number is the time since the start. */
static void take_echo(struct test *test, uint64_t number)
{
	int64_t time = now_us() - test->start - (int64_t)number;

	if (time < 0 || time > UINT32_MAX)
		return;
	latency_add(&test->round_trips, time);
	latency_add(&test->recent_round_trips, time);
}

static void take_record(void *arg, const void *record, size_t len)
{
	struct test *test = arg;
	struct message message;

	if (!wire_parse(&message, record, len) || message.version != WIRE_VERSION)
		return;
	test->last_heard = test->now;
	if (message.type == MESSAGE_DATA)
		take_data(test, message.number);
	else if (message.type == MESSAGE_STATUS)
		take_status(test, &message);
	else if (message.type == MESSAGE_PROBE)
		send_echo(test, message.number);
	else if (message.type == MESSAGE_ECHO)
		take_echo(test, message.number);
}

/* Returns what the last call did: positive if there may be more, and 0 if the peer has closed. */
static int receive_some(struct test *test)
{
	int count = 0;

	for (int total = 0; total < RECORDS_A_TURN; total += count) {
		count = traffic_receive(test->socket, test->plan.batch, take_record, test);
		if (count <= 0)
			break;
	}
	return count;
}

static bool is_probing(const struct test *test)
{
	return !has(&test->totals.own, STATUS_SENT_ALL) || !test->peer_sent_all_at;
}

static void send_due_controls(struct test *test)
{
	struct message message = { .type = MESSAGE_STATUS, .status = test->totals.own };

	if (test->echo_owed)
		send_echo(test, test->echo_owed - 1);
	if (test->now >= test->next_status || message.status.flags != test->flags_told) {
		message.number = ++test->status_number;
		if (!send_control(test, &message))
			return;
		test->flags_told = message.status.flags;
		test->next_status = test->now + REPEAT_US;
	}
	if (is_probing(test) && test->now >= test->next_probe) {
		message = (struct message){ .type = MESSAGE_PROBE,
					    .number = now_us() - test->start };
		if (send_control(test, &message))
			test->next_probe = test->now + PROBE_US;
	}
}

static double record_gap_us(const struct plan *plan)
{
	return plan->rate ? (double)plan->size * MICROSECONDS_A_SECOND / plan->rate : 0;
}

static unsigned int records_due(const struct test *test)
{
	const struct plan *plan = &test->plan;
	uint64_t due = BATCH_RECORDS;

	if (has(&test->totals.own, STATUS_SENT_ALL) || test->next_record > test->now)
		return 0;
	if (plan->rate)
		due = MIN(due, (test->now - test->next_record) / record_gap_us(plan) + 1);
	return plan->count ? MIN(due, plan->count - test->totals.own.sent) : due;
}

static void count_sent(struct test *test, unsigned int count)
{
	test->totals.own.sent += count;
	test->next_record += count * record_gap_us(&test->plan);
}

static void count_refused(struct test *test, int errnum)
{
	unsigned int count = traffic_lost(&test->plan, records_due(test));

	if (!test->totals.refused)
		warnx("%s: cannot send: %s; that counts as loss", test->peer, strerror(errnum));
	test->totals.refused += count;
	count_sent(test, count);
	/* The socket stays writable, so nothing else holds back a sender with no rate. */
	if (test->was_refused && !test->plan.rate)
		test->next_record = test->now + PACING_US;
	test->was_refused = true;
}

static void send_data(struct test *test)
{
	struct status *own = &test->totals.own;
	int sent;

	test->next_record = MAX(test->next_record, test->now - CATCH_UP_US);
	if (!records_due(test))
		return;
	sent = traffic_send(test->socket, &test->plan, own->sent, records_due(test));
	/* The first such error may only report an ICMP message. */
	if (sent < 0 && errno == EMSGSIZE)
		sent = traffic_send(test->socket, &test->plan, own->sent, records_due(test));
	if (sent < 0 && errno == EMSGSIZE) {
		test_end(test, "the path or the peer takes no records of this size; lower --size");
	} else if (sent < 0) {
		int errnum = errno;

		note_error(test);
		if (!test->is_over && traffic_is_loss(errnum))
			count_refused(test, errnum);
	} else {
		count_sent(test, sent);
		test->was_refused = false;
	}
}

static void measure(struct test *test)
{
	struct status *own = &test->totals.own;
	struct usage usage = usage_now();

	if (has(own, STATUS_SETTLED))
		return;
	own->overruns = link_overruns(test->socket);
	own->usage = usage_between(&test->usage_at_start, &usage);
}

static void print_line(struct test *test, int64_t until)
{
	measure(test);
	report_interval(test, until);
	test->reported = test->totals;
	test->reported_until = until;
	memset(&test->recent_round_trips, 0, sizeof(test->recent_round_trips));
}

/* The line that is due as sending ends is left to the result, which then needs no tiny one. */
static void print_due_line(struct test *test)
{
	int64_t from_end = test->next_line - test->start - (int64_t)test->plan.duration_us;

	if (test->now < test->next_line || has(&test->totals.own, STATUS_SETTLED))
		return;
	if (llabs(from_end) > LINE_US / 10)
		print_line(test, test->now);
	while (test->next_line <= test->now)
		test->next_line += LINE_US;
}

static void print_result(struct test *test)
{
	const struct status *own = &test->totals.own, *before = &test->reported.own;
	int64_t until = MAX(test->start + (int64_t)own->sending_us, test->last_data);

	if (own->sent > before->sent || own->received > before->received)
		print_line(test, MAX(until, test->reported_until + 1));
	else if (test->totals.peer.received > test->reported.peer.received)
		print_line(test, test->now);
	report_summary(test);
}

static bool has_sent_all(const struct test *test)
{
	const struct status *own = &test->totals.own;

	return own->sending_us >= test->plan.duration_us ||
	       (test->plan.count && own->sent == test->plan.count) || has(own, STATUS_STOP) ||
	       has(&test->totals.peer, STATUS_STOP);
}

static bool has_received_all(const struct test *test)
{
	int64_t quiet = test->now - MAX(test->peer_sent_all_at, test->last_data);

	return test->peer_sent_all_at && (test->totals.own.received >= test->totals.peer.sent ||
					  quiet > STRAGGLER_US + (int64_t)test->round_trips.most);
}

/* Sets the flags of the status, each of which needs the one before. */
static void advance(struct test *test)
{
	struct status *own = &test->totals.own;

	if (!has(own, STATUS_SENT_ALL)) {
		own->sending_us = now_us() - test->start;
		if (!has_sent_all(test))
			return;
		own->flags |= STATUS_SENT_ALL;
	}
	if (!has(own, STATUS_SETTLED)) {
		if (!has_received_all(test))
			return;
		measure(test);
		own->flags |= STATUS_SETTLED;
	}
	if (!has(own, STATUS_INFORMED) && has(&test->totals.peer, STATUS_SETTLED)) {
		own->flags |= STATUS_INFORMED;
		test->informed_at = test->now;
		print_result(test);
	}
}

static void check_for_end(struct test *test)
{
	int64_t idle = test->options->idle;
	double seconds = (double)idle / MICROSECONDS_A_SECOND;

	if (test_has_result(test))
		test->is_over |= has(&test->totals.peer, STATUS_INFORMED) ||
				 test->now - test->informed_at > LINGER_US;
	else if (idle && test->now - test->last_heard > idle)
		test_end(test, "the peer has been silent for %g s; check it and the path", seconds);
	else if (idle && test->now - test->start > (int64_t)test->plan.duration_us + idle)
		test_end(test, "the peer has not finished %g s after the test's end", seconds);
}

void test_turn(struct test *test, short events)
{
	int received = 1;

	test->now = now_us();
	test->is_full = false;
	if (events & ~POLLOUT)
		received = receive_some(test);
	if (received < 0)
		note_error(test);
	if (test->is_over)
		return;
	advance(test);
	if (!received)
		test_end(test, "the peer has closed the connection early; see its log");
	else
		send_due_controls(test);
	if (test->is_over)
		return;
	if (!test->is_full && events & POLLOUT)
		send_data(test);
	print_due_line(test);
	check_for_end(test);
}

int64_t test_wait_for(const struct test *test, struct pollfd *wait)
{
	int64_t until = test->next_status;

	*wait = (struct pollfd){ test->socket, POLLIN, 0 };
	if (test->is_full) {
		wait->events |= POLLOUT;
		return test->now + PROBE_US;
	}
	if (is_probing(test))
		until = MIN(until, test->next_probe);
	if (!has(&test->totals.own, STATUS_SENT_ALL) && has_sent_all(test))
		return 0;
	if (records_due(test))
		wait->events |= POLLOUT;
	else if (!has(&test->totals.own, STATUS_SENT_ALL))
		until = MIN(until, MAX(test->next_record, test->now + PACING_US));
	return until;
}
