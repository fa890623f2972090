/* SPDX-License-Identifier: MIT */
/* Who has a socket. The names are raw, and are their owners' choice. */
#ifndef KDTLS_OWNERS_H
#define KDTLS_OWNERS_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A process that has the socket with this inode open. */
struct holder {
	uint64_t inode;
	const char *name;
	pid_t pid;
};

/* Those that /proc showed this user at the first call, by rising pid. Returns how many. */
size_t find_holders(uint64_t inode, const struct holder **first);

/* NULL if @uid has no name. */
const char *user_name(uid_t uid);

#endif /* KDTLS_OWNERS_H */
