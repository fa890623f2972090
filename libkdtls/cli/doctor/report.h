/* SPDX-License-Identifier: MIT */
/* The output of kdtls doctor. Notes and commands belong to the problem before them. */
#ifndef KDTLS_DOCTOR_REPORT_H
#define KDTLS_DOCTOR_REPORT_H

#include "util/macros.h"

/*
 * LINE_FIX is a command that fixes the problem, and LINE_LOOK one that shows more. Both need root.
 */
enum line {
	LINE_OK,
	LINE_PROBLEM,
	LINE_NOTE,
	LINE_FIX,
	LINE_LOOK,
};

__printf(2, 3) void report(enum line kind, const char *fmt, ...);
unsigned int problem_count(void);

#define problem(...) report(LINE_PROBLEM, __VA_ARGS__)
#define note(...) report(LINE_NOTE, __VA_ARGS__)
#define fix(...) report(LINE_FIX, __VA_ARGS__)
#define look(...) report(LINE_LOOK, __VA_ARGS__)

#endif /* KDTLS_DOCTOR_REPORT_H */
