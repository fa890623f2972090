/* SPDX-License-Identifier: MIT */
/* From facts to problems and their remedies. No cause is named without its evidence. */
#ifndef KDTLS_DOCTOR_JUDGE_H
#define KDTLS_DOCTOR_JUDGE_H

#include "facts.h"
#include "report.h"

#define NOT_BUILT "the module is not built for this kernel, %s"

/* Reports each problem that @facts show. */
void judge(const struct facts *facts);

/* Its parts, for a module that did not load. */
void judge_absent_file(const struct facts *facts);
void judge_bans(const struct facts *facts);
void judge_command_line(const struct facts *facts);
/* Comes last, since it voices a suspicion only if nothing else was found. */
void judge_signature(const struct facts *facts);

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

#endif /* KDTLS_DOCTOR_JUDGE_H */
