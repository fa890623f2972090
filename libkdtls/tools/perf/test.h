/* SPDX-License-Identifier: MIT */
/* One test on one connection. Once it has started, both ends do the same. */
#ifndef KDTLS_PERF_TEST_H
#define KDTLS_PERF_TEST_H

#include "../command.h"
#include "latency.h"
#include "wire.h"

/* How often a request or a status is repeated. */
#define REPEAT_US (100 * MICROSECONDS_A_MS)

/* Both ends' totals at one moment. @refused is the part of @own.sent that never left this host. */
struct totals {
	struct status own;
	struct status peer;
	uint64_t refused;
};

/**
 * struct test - times are by now_us()
 * @options: as given
 * @plan: as agreed
 * @peer: its address, for messages
 * @socket: established, and not the test's to close
 * @sends: whether this end sends data
 * @receives: whether the peer does
 * @now: when this turn started
 * @start: when the test did
 * @usage_at_start: see the struct
 * @totals: now, as far as this end knows
 * @reported: at the end of the last line
 * @reported_until: the time of that
 * @next_line: when the next line is due
 * @status_number: of the last status sent
 * @peer_status_number: of the newest that has come
 * @flags_told: those in the last status sent
 * @next_status: when the next is due
 * @next_probe: when the next is due
 * @next_record: when the rate allows the next data record
 * @echo_owed: one more than the number of a probe whose echo found no room, or 0
 * @is_full: a send has found no room in this turn
 * @was_refused: the last data could not be sent
 * @first_data: when the first data record came
 * @last_data: when the last one came
 * @last_heard: when any record last came
 * @peer_sent_all_at: when that became known
 * @informed_at: when the result was complete
 * @round_trips: of the whole test
 * @recent_round_trips: since the last line
 * @is_over: it needs no more turns
 */
struct test {
	const struct options *options;
	struct plan plan;
	char peer[ADDRESS_TEXT_SIZE];
	int socket;
	bool sends;
	bool receives;
	int64_t now;
	int64_t start;
	struct usage usage_at_start;
	struct totals totals;
	struct totals reported;
	int64_t reported_until;
	int64_t next_line;
	uint64_t status_number;
	uint64_t peer_status_number;
	uint64_t flags_told;
	int64_t next_status;
	int64_t next_probe;
	double next_record;
	uint64_t echo_owed;
	bool is_full;
	bool was_refused;
	int64_t first_data;
	int64_t last_data;
	int64_t last_heard;
	int64_t peer_sent_all_at;
	int64_t informed_at;
	struct latency round_trips;
	struct latency recent_round_trips;
	bool is_over;
};

void test_start(struct test *test, const struct options *options, const struct plan *plan, int fd,
		const char *peer);
/* Fills @wait, and returns the time by which test_turn() is due even without an event. */
int64_t test_wait_for(const struct test *test, struct pollfd *wait);
/* Does a bounded amount of work, and prints what is due. */
void test_turn(struct test *test, short events);
/* Has both ends finish early, with a result. */
void test_stop(struct test *test);
/* Ends the test at once. That is a failure, and reported, unless it has its result. */
__printf(2, 3) void test_end(struct test *test, const char *fmt, ...);

static inline bool test_has_result(const struct test *test)
{
	return test->totals.own.flags & STATUS_INFORMED;
}

#endif /* KDTLS_PERF_TEST_H */
