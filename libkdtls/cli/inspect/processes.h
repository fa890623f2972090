/* SPDX-License-Identifier: MIT */
/* Finds the processes that have a socket open. Their names are untrusted and not escaped. */
#ifndef KDTLS_INSPECT_PROCESSES_H
#define KDTLS_INSPECT_PROCESSES_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A process that has the socket with this inode open. */
struct process {
	uint64_t inode;
	const char *name;
	pid_t pid;
};

/*
 * Points *@first at the processes that hold @inode, in order of pid, and returns their number. The
 * first call scans /proc, as far as this user may read it.
 */
size_t find_processes(uint64_t inode, const struct process **first);

#endif /* KDTLS_INSPECT_PROCESSES_H */
