/* SPDX-License-Identifier: MIT */
/* Runs test cases side by side, and prints their results as TAP. */
#ifndef PEERS_CASES_H
#define PEERS_CASES_H

#include "steps.h"

/**
 * struct test_case - one test, which gives one line of TAP
 * @run: returns whether it passed, and writes the explanation to @diagnosis
 * @ours: the side that kdtls takes
 * @peer: the stack on the other side
 * @scenario: the kind of handshake
 * @detail: an argument for @run
 * @title: built from the fields above
 * @diagnosis: a stream that is open while the case runs
 */
struct test_case {
	bool (*run)(struct test_case *test);
	enum side ours;
	enum stack peer;
	const struct scenario *scenario;
	void *detail;
	char title[300];
	FILE *diagnosis;
};

void cases_add(struct test_case test, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Like cases_add(), for a case with a fixed title and no detail. */
void case_add(bool (*run)(struct test_case *), enum side ours, enum stack peer,
	      const struct scenario *scenario, const char *title);
/*
 * Starts the peers and runs the cases, @at_once at a time: all, or those whose
 * title matches the pattern $PEERS_ONLY.
 */
void cases_run(int at_once);
/* Ends @fixture, and counts the case as skipped. Returns true. */
bool case_skip(struct test_case *test, struct fixture *fixture, const char *reason);
/* Prints one more result. */
void cases_result(bool passed, const char *title, const char *diagnosis);
/* Prints the plan, and returns an exit status. */
int cases_end(void);

#endif /* PEERS_CASES_H */
