// SPDX-License-Identifier: MIT
/*
 * What this host's kernel charges, with whatever mitigations it has on.
 *
 * poll() skips an entry whose descriptor is negative. For a closed descriptor it calls one short
 * function, fdget(), and nothing else. The difference is the price of a call and its return.
 */
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "model.h"

#define REPEATS 200

static struct pollfd entries[REPEATS];

static void fill_entries(int fd)
{
	for (int i = 0; i < REPEATS; i++)
		entries[i].fd = fd;
}

static void open_skipped(struct flow *flow)
{
	(void)flow;
	fill_entries(-1);
}

static void open_closed(struct flow *flow)
{
	int fd = must(dup(STDERR_FILENO), "dup");

	(void)flow;
	close(fd);
	fill_entries(fd);
}

static void poll_round(struct flow *flow)
{
	(void)flow;
	must(poll(entries, REPEATS, 0), "poll");
}

static void syscall_round(struct flow *flow)
{
	(void)flow;
	for (int i = 0; i < REPEATS; i++)
		syscall(SYS_getuid);
}

static void fpu_round(struct flow *flow)
{
	(void)flow;
	for (int i = 0; i < REPEATS; i++) {
		fpu_save();
		fpu_restore();
	}
}

static const struct bench_case cases[] = {
	{ "price-poll-skipped", REPEATS, open_skipped, poll_round },
	{ "price-poll-closed", REPEATS, open_closed, poll_round },
	{ "price-syscall", REPEATS, NULL, syscall_round },
	{ "price-fpu", REPEATS, NULL, fpu_round },
	{},
};

ADD_CASES(cases);
