/* SPDX-License-Identifier: MIT */
/* The lines that kdtls doctor prints. All that follows a problem belongs to it. */
#ifndef KDTLS_DOCTOR_REPORT_H
#define KDTLS_DOCTOR_REPORT_H

#include "facts.h"

__printf(1, 2) void problem(const char *fmt, ...);
__printf(1, 2) void note(const char *fmt, ...);
/* Commands for root: one that mends the problem, and one that tells more about it. */
__printf(1, 2) void fix(const char *fmt, ...);
__printf(1, 2) void look(const char *fmt, ...);
__printf(1, 2) void all_is_well(const char *fmt, ...);
unsigned int problem_count(void);

/* remedy.c: the fixes that take several steps, or differ between distributions. */
void remedy_package(const struct facts *facts, const char *name);
void remedy_headers(const struct facts *facts);
void remedy_kernel(const struct facts *facts);
void remedy_install(const struct facts *facts);
void remedy_build(const struct facts *facts);
void remedy_rebuild(const struct facts *facts);
void remedy_reload(const struct facts *facts);
/* Replaces a word of the kernel's command line. @replacement may be empty. */
void remedy_command_line(const struct facts *facts, const char *word, const char *replacement);

/* judge.c: reports each problem that @facts show. */
void judge(const struct facts *facts);

#endif /* KDTLS_DOCTOR_REPORT_H */
