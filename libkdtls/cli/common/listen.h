/* SPDX-License-Identifier: MIT */
/* The listening socket of the command's servers. */
#ifndef KDTLS_COMMON_LISTEN_H
#define KDTLS_COMMON_LISTEN_H

#include <stddef.h>
#include <stdint.h>

#include <kdtls.h>

/* The descriptors that a listener needs besides those of its handshakes */
#define LISTENER_FDS 4

/* Counts by cause */
struct handshake_failures {
	uint64_t untrusted;
	uint64_t refused_by_peer;
	uint64_t timed_out;
	uint64_t other;
};

void count_failure(struct handshake_failures *failures, const struct kdtls_error *error);
/* Logs a failed handshake, at a limited rate, and counts it in any @failures. */
void log_failure(struct handshake_failures *failures, const char *peer,
		 const struct kdtls_error *error);
/* Has @listener do that for its own. */
void report_failures(struct kdtls_listener *listener, struct handshake_failures *failures);

/* Starts a listener that logs failed handshakes, and frees @config. */
struct kdtls_listener *start_listening(struct kdtls_config *config, const char *host,
				       const char *port);
/* Returns a new client's socket, or -1 with *@session NULL if none is ready. */
int accept_next(struct kdtls_listener *listener, struct kdtls_session **session);

/* Tries to raise the soft RLIMIT_NOFILE to the hard limit. start_listening() does so too. */
void raise_file_limit(void);
/* Returns the soft RLIMIT_NOFILE. */
size_t file_limit(void);
/* Returns how many more descriptors that limit allows now. */
long spare_files(void);

#endif /* KDTLS_COMMON_LISTEN_H */
