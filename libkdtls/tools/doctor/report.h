/* SPDX-License-Identifier: MIT */
/* The lines that kdtls doctor prints. All that follows a problem belongs to it. */
#ifndef KDTLS_DOCTOR_REPORT_H
#define KDTLS_DOCTOR_REPORT_H

#include "text.h"

/* The last two are commands for root: one mends the problem, and one tells more about it. */
enum line {
	LINE_WELL,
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
