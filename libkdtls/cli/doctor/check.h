/* SPDX-License-Identifier: MIT */
/* Reports the problems that the probes found. A cause is named only with its evidence. */
#ifndef KDTLS_DOCTOR_CHECK_H
#define KDTLS_DOCTOR_CHECK_H

#include "doctor/probe.h"

/* Reports every problem that @host shows. */
void check_all(const struct host_info *host);

/* The checks for a module that did not load. */
void check_missing_module(const struct host_info *host);
void check_blacklist(const struct host_info *host);
void check_command_line(const struct host_info *host);
/* Call this last, since it reports a mere suspicion only if no other problem was found. */
void check_signature(const struct host_info *host);

/* remedy.c: prints the fixes that take several steps or differ between distributions. */
void remedy_package(const struct host_info *host, const char *name);
void remedy_headers(const struct host_info *host);
void remedy_kernel(const struct host_info *host);
void remedy_install(const struct host_info *host);
void remedy_build(const struct host_info *host);
void remedy_rebuild(const struct host_info *host);
void remedy_reload(const struct host_info *host);
/* Replaces a word of the kernel's command line. @replacement may be empty. */
void remedy_command_line(const struct host_info *host, const char *word, const char *replacement);

#endif /* KDTLS_DOCTOR_CHECK_H */
