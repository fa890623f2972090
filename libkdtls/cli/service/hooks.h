/* SPDX-License-Identifier: MIT */
/* The operator's --up and --down commands. A process runs each set once, from its main thread. */
#ifndef KDTLS_SERVICE_HOOKS_H
#define KDTLS_SERVICE_HOOKS_H

#include <stdbool.h>

#include "common/arguments.h"

/*
 * Starts the --up commands in the background, with the NULL-terminated NAME=VALUE @variables in
 * their environment. From then on, an exit runs the --down commands that @args has now, since
 * those are the ones that undo them. Exits on failure.
 */
void hooks_start_up(const struct arguments *args, const char *const *variables);
/* Returns whether the --up commands are still running. Exits if one has failed. */
bool hooks_are_running(void);
/* Runs the --down commands, if they are due, and waits for them. */
void hooks_run_down(bool is_restart);

#endif /* KDTLS_SERVICE_HOOKS_H */
