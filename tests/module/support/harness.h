/* SPDX-License-Identifier: MIT */
/*
 * Declaring tests and checking system calls. After each test, passed or not,
 * its descriptors, children, namespaces and scratch memory are released.
 */
#ifndef SOCKET_HARNESS_H
#define SOCKET_HARNESS_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../support/clock.h"
#include "matrix.h"

#include <cmocka.h>

/* Without EACH_CIPHER a version runs with its first suite, without EACH_FAMILY on IPv4. */
enum scope {
	ON_1_3 = 1,
	ON_1_2 = 2,
	EACH_CIPHER = 4,
	EACH_FAMILY = 8,

	ONCE = ON_1_3,
	EACH_VERSION = ON_1_3 | ON_1_2,
	EACH_SUITE = EACH_VERSION | EACH_CIPHER,
	EACH_CELL = EACH_SUITE | EACH_FAMILY,
};

void register_test(const char *file, const char *name, void (*body)(void), unsigned int scope);

#define TEST(name, scope)                                              \
	static void test_##name(void);                                 \
	static void __attribute__((constructor)) register_##name(void) \
	{                                                              \
		register_test(__FILE__, #name, test_##name, scope);    \
	}                                                              \
	static void test_##name(void)

long check_success(long result, const char *call, const char *file, int line);
void check_result(long result, long wanted, const char *call, const char *file, int line);

/*
 * These check calls that return -1 and set errno. OK() passes the result on. RETURNS()
 * evaluates @wanted after the call.
 */
#define OK(call) check_success(call, #call, __FILE__, __LINE__)
#define RETURNS(call, wanted)                                             \
	({                                                                \
		long result_ = (call);                                    \
		check_result(result_, wanted, #call, __FILE__, __LINE__); \
	})
#define FAILS(call, error) check_result(call, -(error), #call, __FILE__, __LINE__)

/* The time limit for anything that must happen. It allows for an emulated guest on a busy host. */
#define WAIT_LIMIT_MS 20000

/* A test that hangs ends the run. A long test may call this in a bounded loop to get more time. */
void restart_watchdog(void);

void sleep_or_time_out(long deadline, const char *condition, const char *file, int line);

/* Polls, for changes that no descriptor signals. */
#define WAIT_UNTIL(condition)                                                         \
	do {                                                                          \
		long deadline_ = now_ms() + WAIT_LIMIT_MS;                            \
		while (!(condition))                                                  \
			sleep_or_time_out(deadline_, #condition, __FILE__, __LINE__); \
	} while (0)

#define SKIP(reason)                             \
	({                                       \
		print_message("# %s\n", reason); \
		skip();                          \
	})

/* Zeroed memory that lasts until the test ends. */
void *scratch(size_t size);

/* Fixed pseudo-random bytes. A test names a payload by its offset in here. */
#define PATTERN_LEN (256 * 1024)
extern u8 pattern[PATTERN_LEN];

#endif /* SOCKET_HARNESS_H */
