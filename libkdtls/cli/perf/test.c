// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/batch.h"
#include "common/deadline.h"
#include "common/socket.h"
#include "perf/cpu_usage.h"
#include "perf/latency.h"
#include "perf/options.h"
#include "perf/report.h"
#include "perf/test.h"
#include "perf/traffic.h"
#include "perf/wire.h"
#include "util/clock.h"

#define REPORT_INTERVAL_US USEC_PER_SEC
#define PROBE_US (10 * USEC_PER_MSEC)
/* The shortest sleep of a paced sender, so that batches can form. */
#define PACING_US USEC_PER_MSEC
/* The longest delay that a paced sender makes up for, since catching up is a burst. */
#define CATCH_UP_US (20 * USEC_PER_MSEC)
/* How long to wait for missing records, in addition to the longest round-trip time. */
#define REORDER_WAIT_US (250 * USEC_PER_MSEC)
/* How long to retransmit the final status to a peer that has not confirmed it. */
#define LINGER_US (2 * USEC_PER_SEC)
#define RECORD_BUDGET 256

static bool has_flag(const struct status *status, uint64_t flag)
{
	return status->flags & flag;
}

void test_start(struct test *test, const struct perf_options *options,
		const struct test_params *params, bool pack, int fd, const char *peer)
{
	uint64_t own_end = options->listen ? SERVER_SENDS : CLIENT_SENDS;
	struct cpu_usage usage = cpu_usage_now();
	int64_t now = usage.wall_us;

	*test = (struct test){
		.options = options,
		.params = *params,
		.pack = pack,
		.socket = fd,
		.sends = params->senders & own_end,
		.receives = params->senders & ~own_end,
		.start = now,
		.usage_at_start = usage,
		.reported_until = now,
		.next_report = now + REPORT_INTERVAL_US,
		.next_record = now,
		.last_rx_at = now,
	};
	snprintf(test->peer, sizeof(test->peer), "%s", peer);
	if (!test->sends)
		test->totals.own.flags = STATUS_SENT_ALL;
	report_start(test);
	if (!traffic_prepare(fd, params->batch))
		test_end(test, "cannot set DTLS_GRO: %m");
	if (!pack || !test->sends)
		return;
	if (batch_enable_packing(fd))
		test->totals.own.flags |= STATUS_PACKS;
	else
		test_end(test, "cannot set DTLS_PACK: %m");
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
	if (!test->is_done && !test_has_result(test))
		report_failure(test->options, test->peer, why);
	test->is_done = true;
}

/* Other ICMP errors, and a firewall's refusals, count as loss. */
static void handle_error(struct test *test)
{
	int errnum = errno;

	if (errnum == EAGAIN || errnum == EINTR)
		return;
	if (errnum == ECONNREFUSED)
		test_end(test, "the peer is gone");
	else if (errnum == EKEYEXPIRED || socket_is_dead(test->socket))
		test_end(test, "the connection has failed: %s", strerror(errnum));
}

/* Returns false if the send would block. */
static bool send_control(struct test *test, const struct message *message)
{
	if (wire_send(test->socket, message) >= 0)
		return true;
	if (errno == EAGAIN) {
		test->would_block = true;
		return false;
	}
	handle_error(test);
	return true;
}

static void send_echo(struct test *test, uint64_t number)
{
	struct message echo = { .type = MESSAGE_ECHO, .number = number };

	test->pending_echo = send_control(test, &echo) ? 0 : number + 1;
}

static void handle_data(struct test *test, uint64_t number)
{
	struct status *own = &test->totals.own;

	if (!test->receives || has_flag(own, STATUS_FINAL))
		return;
	if (!own->received++)
		test->first_data = test->now;
	test->last_data = test->now;
	own->receiving_us = test->last_data - test->first_data;
	own->reordered += number < own->expected;
	own->expected = MAX(own->expected, number + 1);
}

static void handle_status(struct test *test, const struct message *message)
{
	if (message->number <= test->peer_status_number)
		return;
	test->peer_status_number = message->number;
	test->totals.peer = message->status;
	if (has_flag(&message->status, STATUS_SENT_ALL) && !test->peer_sent_all_at)
		test->peer_sent_all_at = test->now;
	if (test->pack && test->receives && !has_flag(&message->status, STATUS_PACKS))
		test_end(test, "the peer's kdtls is too old for --pack; upgrade it");
}

/* A probe's number is the time since the start. */
static void handle_echo(struct test *test, uint64_t number)
{
	int64_t time = kdtls_now_us() - test->start - (int64_t)number;

	if (time < 0 || time > UINT32_MAX)
		return;
	latency_add(&test->rtt, time);
	latency_add(&test->interval_rtt, time);
}

static void handle_record(void *arg, const void *record, size_t len)
{
	struct test *test = arg;
	struct message message;

	if (!wire_parse(&message, record, len) || message.version != WIRE_VERSION)
		return;
	test->last_rx_at = test->now;
	if (message.type == MESSAGE_DATA)
		handle_data(test, message.number);
	else if (message.type == MESSAGE_STATUS)
		handle_status(test, &message);
	else if (message.type == MESSAGE_PROBE)
		send_echo(test, message.number);
	else if (message.type == MESSAGE_ECHO)
		handle_echo(test, message.number);
}

/*
 * Returns the last result of traffic_receive(): positive if more may wait, 0 after close_notify, or
 * -1.
 */
static int receive_records(struct test *test)
{
	int count = 0;

	for (int total = 0; total < RECORD_BUDGET; total += count) {
		count = traffic_receive(test->socket, test->params.batch, handle_record, test);
		if (count <= 0)
			break;
	}
	return count;
}

static bool is_probing(const struct test *test)
{
	return !has_flag(&test->totals.own, STATUS_SENT_ALL) || !test->peer_sent_all_at;
}

static void send_due_controls(struct test *test)
{
	struct message message = { .type = MESSAGE_STATUS, .status = test->totals.own };

	if (test->pending_echo)
		send_echo(test, test->pending_echo - 1);
	if (test->now >= test->next_status || message.status.flags != test->flags_sent) {
		message.number = ++test->status_number;
		if (!send_control(test, &message))
			return;
		test->flags_sent = message.status.flags;
		test->next_status = test->now + RETRANSMIT_US;
	}
	if (is_probing(test) && test->now >= test->next_probe) {
		message = (struct message){ .type = MESSAGE_PROBE,
					    .number = kdtls_now_us() - test->start };
		if (send_control(test, &message))
			test->next_probe = test->now + PROBE_US;
	}
}

static double record_gap_us(const struct test_params *params)
{
	return params->rate ? (double)params->size * USEC_PER_SEC / params->rate : 0;
}

static unsigned int records_due(const struct test *test)
{
	const struct test_params *params = &test->params;
	uint64_t due = BATCH_RECORDS;

	if (has_flag(&test->totals.own, STATUS_SENT_ALL) || test->next_record > test->now)
		return 0;
	if (params->rate)
		due = MIN(due, (test->now - test->next_record) / record_gap_us(params) + 1);
	return params->count ? MIN(due, params->count - test->totals.own.sent) : due;
}

static void count_sent(struct test *test, unsigned int count)
{
	test->totals.own.sent += count;
	test->next_record += count * record_gap_us(&test->params);
}

static void count_local_drops(struct test *test, int errnum)
{
	unsigned int count = traffic_lost(&test->params, records_due(test));

	if (!test->totals.local_drops)
		warnx("%s: cannot send: %s; that counts as loss", test->peer, strerror(errnum));
	test->totals.local_drops += count;
	count_sent(test, count);
	/* The socket stays writable, so without a delay an unpaced sender would spin. */
	if (test->send_failed && !test->params.rate)
		test->next_record = test->now + PACING_US;
	test->send_failed = true;
}

static void send_data(struct test *test)
{
	struct status *own = &test->totals.own;
	int sent;

	test->next_record = MAX(test->next_record, test->now - CATCH_UP_US);
	if (!records_due(test))
		return;
	sent = traffic_send(test->socket, &test->params, own->sent, records_due(test));
	/* The first EMSGSIZE may only report an ICMP message about an earlier record. */
	if (sent < 0 && errno == EMSGSIZE)
		sent = traffic_send(test->socket, &test->params, own->sent, records_due(test));
	if (sent < 0 && errno == EMSGSIZE) {
		test_end(test, "the path or the peer takes no records of this size; lower --size");
	} else if (sent < 0) {
		int errnum = errno;

		handle_error(test);
		if (!test->is_done && traffic_is_loss(errnum))
			count_local_drops(test, errnum);
	} else {
		count_sent(test, sent);
		test->send_failed = false;
	}
}

static void update_usage(struct test *test)
{
	struct status *own = &test->totals.own;
	struct cpu_usage usage = cpu_usage_now();

	if (has_flag(own, STATUS_FINAL))
		return;
	own->overruns = socket_overruns(test->socket);
	own->usage = cpu_usage_between(&test->usage_at_start, &usage);
}

static void print_interval(struct test *test, int64_t until)
{
	update_usage(test);
	report_interval(test, until);
	test->reported = test->totals;
	test->reported_until = until;
	memset(&test->interval_rtt, 0, sizeof(test->interval_rtt));
}

/*
 * Skips the report that falls due as sending ends. print_result() then covers that whole interval,
 * and needs no tiny extra one.
 */
static void print_due_interval(struct test *test)
{
	int64_t from_end = test->next_report - test->start - (int64_t)test->params.duration_us;

	if (test->now < test->next_report || has_flag(&test->totals.own, STATUS_FINAL))
		return;
	if (llabs(from_end) > REPORT_INTERVAL_US / 10)
		print_interval(test, test->now);
	while (test->next_report <= test->now)
		test->next_report += REPORT_INTERVAL_US;
}

static void print_result(struct test *test)
{
	const struct status *own = &test->totals.own, *before = &test->reported.own;
	int64_t until = MAX(test->start + (int64_t)own->sending_us, test->last_data);

	if (own->sent > before->sent || own->received > before->received)
		print_interval(test, MAX(until, test->reported_until + 1));
	else if (test->totals.peer.received > test->reported.peer.received)
		print_interval(test, test->now);
	report_summary(test);
}

static bool has_sent_all(const struct test *test)
{
	const struct status *own = &test->totals.own;

	return own->sending_us >= test->params.duration_us ||
	       (test->params.count && own->sent == test->params.count) ||
	       has_flag(own, STATUS_STOP) || has_flag(&test->totals.peer, STATUS_STOP);
}

static bool has_received_all(const struct test *test)
{
	int64_t quiet = test->now - MAX(test->peer_sent_all_at, test->last_data);

	return test->peer_sent_all_at && (test->totals.own.received >= test->totals.peer.sent ||
					  quiet > REORDER_WAIT_US + (int64_t)test->rtt.max);
}

/* Sets STATUS_SENT_ALL, STATUS_FINAL and STATUS_PEER_FINAL, in that order, as each is reached. */
static void update_state(struct test *test)
{
	struct status *own = &test->totals.own;

	if (!has_flag(own, STATUS_SENT_ALL)) {
		own->sending_us = kdtls_now_us() - test->start;
		if (!has_sent_all(test))
			return;
		own->flags |= STATUS_SENT_ALL;
	}
	if (!has_flag(own, STATUS_FINAL)) {
		if (!has_received_all(test))
			return;
		update_usage(test);
		own->flags |= STATUS_FINAL;
	}
	if (!has_flag(own, STATUS_PEER_FINAL) && has_flag(&test->totals.peer, STATUS_FINAL)) {
		own->flags |= STATUS_PEER_FINAL;
		test->result_at = test->now;
		print_result(test);
	}
}

static void check_for_end(struct test *test)
{
	int64_t idle = test->options->idle;
	double seconds = (double)idle / USEC_PER_SEC;

	if (test_has_result(test))
		test->is_done |= has_flag(&test->totals.peer, STATUS_PEER_FINAL) ||
				 test->now - test->result_at > LINGER_US;
	else if (idle && test->now - test->last_rx_at > idle)
		test_end(test, "the peer has been silent for %g s; check it and the path", seconds);
	else if (idle && test->now - test->start > (int64_t)test->params.duration_us + idle)
		test_end(test, "the peer has not finished %g s after the test's end", seconds);
}

void test_step(struct test *test, short events)
{
	int received = 1;

	test->now = kdtls_now_us();
	test->would_block = false;
	if (events & ~POLLOUT)
		received = receive_records(test);
	if (received < 0)
		handle_error(test);
	if (test->is_done)
		return;
	update_state(test);
	if (!received)
		test_end(test, "the peer has closed the connection early; see its log");
	else
		send_due_controls(test);
	if (test->is_done)
		return;
	if (!test->would_block && events & POLLOUT)
		send_data(test);
	print_due_interval(test);
	check_for_end(test);
}

int64_t test_prepare_poll(const struct test *test, struct pollfd *wait)
{
	int64_t until = test->next_status;

	*wait = (struct pollfd){ test->socket, POLLIN, 0 };
	if (test->would_block) {
		wait->events |= POLLOUT;
		return test->now + PROBE_US;
	}
	if (is_probing(test))
		until = MIN(until, test->next_probe);
	if (!has_flag(&test->totals.own, STATUS_SENT_ALL) && has_sent_all(test))
		return 0;
	if (records_due(test))
		wait->events |= POLLOUT;
	else if (!has_flag(&test->totals.own, STATUS_SENT_ALL))
		until = MIN(until, MAX(test->next_record, test->now + PACING_US));
	return until;
}
