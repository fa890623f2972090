/* SPDX-License-Identifier: MIT */
/* Starting other programs. kdtlsd uses it too. */
#ifndef KDTLS_COMMON_PROCESS_H
#define KDTLS_COMMON_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

/**
 * struct process - a program to start, with no signal blocked or ignored
 * @argv: its first word is looked up in PATH
 * @input: all of its standard input, or NULL
 * @input_len: of @input
 * @output: the descriptor for its standard output, or 0 to share ours
 * @has_group: it leads a process group, so that its children can be ended with it
 */
struct process {
	const char *const *argv;
	const void *input;
	size_t input_len;
	int output;
	bool has_group;
};

/* Returns its ID, or 0 with errno set. */
pid_t process_start(const struct process *process);

#endif /* KDTLS_COMMON_PROCESS_H */
