/* SPDX-License-Identifier: MIT */
/* One test on one connection. Once it has started, both ends do the same. */
#ifndef KDTLS_PERF_TEST_H
#define KDTLS_PERF_TEST_H

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/deadline.h"
#include "perf/latency.h"
#include "perf/options.h"
#include "perf/wire.h"
#include "util/macros.h"
#include "util/sockaddr.h"

/* The interval at which requests and status messages are retransmitted. */
#define RETRANSMIT_US (100 * USEC_PER_MSEC)

/*
 * Both ends' totals at one time. @local_drops is the part of @own.sent that never left this host.
 */
struct totals {
	struct status own;
	struct status peer;
	uint64_t local_drops;
};

/**
 * struct test - the state of one test; times are from kdtls_now_us()
 * @options: the command line
 * @params: what the client requested
 * @pack: the client also requested DTLS_PACK
 * @peer: the peer's address, for messages
 * @socket: an established socket, which the caller closes
 * @sends: whether this end sends data
 * @receives: whether the peer sends data
 * @now: when the current test_step() began
 * @start: when the test began
 * @usage_at_start: the CPU times at @start, from which usage is measured
 * @totals: the latest counters known to this end
 * @reported: @totals at the last interval report
 * @reported_until: the end of that interval
 * @next_report: when the next interval report is due
 * @status_number: the number of the last status sent
 * @peer_status_number: the number of the newest status received
 * @flags_sent: the flags in the last status sent
 * @next_status: when the next status is due
 * @next_probe: when the next round-trip probe is due
 * @next_record: when the rate allows the next data record
 * @pending_echo: one more than the number of a probe whose echo would have blocked, or 0
 * @would_block: a send returned EAGAIN in this step
 * @send_failed: the last data was dropped on this host
 * @first_data: when the first data record arrived
 * @last_data: when the last data record arrived
 * @last_rx_at: when any record last arrived
 * @peer_sent_all_at: when the peer's STATUS_SENT_ALL arrived, or 0
 * @result_at: when both ends' final counts were known
 * @rtt: round-trip times of the whole test
 * @interval_rtt: round-trip times since the last interval report
 * @is_done: test_step() need not be called again
 */
struct test {
	const struct perf_options *options;
	struct test_params params;
	bool pack;
	char peer[KDTLS_SOCKADDR_TEXT_SIZE];
	int socket;
	bool sends;
	bool receives;
	int64_t now;
	int64_t start;
	struct cpu_usage usage_at_start;
	struct totals totals;
	struct totals reported;
	int64_t reported_until;
	int64_t next_report;
	uint64_t status_number;
	uint64_t peer_status_number;
	uint64_t flags_sent;
	int64_t next_status;
	int64_t next_probe;
	double next_record;
	uint64_t pending_echo;
	bool would_block;
	bool send_failed;
	int64_t first_data;
	int64_t last_data;
	int64_t last_rx_at;
	int64_t peer_sent_all_at;
	int64_t result_at;
	struct latency rtt;
	struct latency interval_rtt;
	bool is_done;
};

void test_start(struct test *test, const struct perf_options *options,
		const struct test_params *params, bool pack, int fd, const char *peer);
/* Fills @wait, and returns the time by which test_step() is due even without an event. */
int64_t test_prepare_poll(const struct test *test, struct pollfd *wait);
/* Does a bounded amount of work, and prints what is due. */
void test_step(struct test *test, short events);
/* Makes both ends finish early, with a result. */
void test_stop(struct test *test);
/* Ends the test at once, and reports a failure unless the test already has its result. */
__printf(2, 3) void test_end(struct test *test, const char *fmt, ...);

static inline bool test_has_result(const struct test *test)
{
	return test->totals.own.flags & STATUS_PEER_FINAL;
}

#endif /* KDTLS_PERF_TEST_H */
