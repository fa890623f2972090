/* SPDX-License-Identifier: MIT */
/* The listening socket of the command's servers. */
#ifndef KDTLS_COMMON_LISTEN_H
#define KDTLS_COMMON_LISTEN_H

#include <stddef.h>

#include <kdtls.h>

/* Starts a listener that logs failed handshakes, and frees @config. */
struct kdtls_listener *start_listening(struct kdtls_config *config, const char *host,
				       const char *port);
/* Returns a new client's socket, or -1 with *@session NULL if none is ready. */
int accept_next(struct kdtls_listener *listener, struct kdtls_session **session);

/* Tries to raise the soft RLIMIT_NOFILE to the hard limit. start_listening() does so too. */
void raise_file_limit(void);
/* Returns the soft RLIMIT_NOFILE. */
size_t file_limit(void);

#endif /* KDTLS_COMMON_LISTEN_H */
