/* SPDX-License-Identifier: MIT */
/* The child processes of a server, and the confinement of those that parse what strangers send. */
#ifndef KDTLS_OPENCONNECT_SANDBOX_H
#define KDTLS_OPENCONNECT_SANDBOX_H

#include <sys/types.h>

/*
 * As fork(). The child keeps only its standard streams and the descriptors @one and @other, and
 * runs none of the parent's exit handlers.
 */
pid_t fork_child(int one, int other);

/*
 * Takes this process's privilege for good: it becomes that user, loses its capabilities, and can
 * open no file, make no socket and start no process. Exits on failure.
 */
void sandbox_enter(uid_t uid, gid_t gid);

#endif /* KDTLS_OPENCONNECT_SANDBOX_H */
