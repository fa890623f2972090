/* SPDX-License-Identifier: MIT */
/* Calls on an established DTLS socket, as a client or as a server. */
#ifndef KDTLS_COMMON_SOCKET_H
#define KDTLS_COMMON_SOCKET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <kdtls.h>

#include "util/sockaddr.h"

/*
 * A shorter record costs its receiver about as much as one of this size, so rate limits charge this
 * many bytes for it.
 */
#define MIN_RECORD_COST 256

/* A socket's counters, indexed by enum dtls_stat. */
struct socket_stats {
	uint64_t counters[__DTLS_STAT_COUNT];
};

/* Raises SO_RCVBUF or SO_SNDBUF of any socket, as far as this process may. */
void socket_enlarge_buffer(int fd, int option);
/* Makes @fd non-blocking, enlarges its receive buffer, and enables DTLS_NOTIFY_MOVES. */
void socket_prepare(int fd);
/* Calls socket_prepare(), and prints what @session negotiated with @peer. */
void socket_start(int fd, const char *peer, const struct kdtls_session *session);
/*
 * Handles POLLPRI: logs a migration, after @label, and updates @peer. Returns false if POLLPRI
 * stays set because a key is near its usage limit. The caller must then stop polling for POLLPRI,
 * and call this on all other events instead.
 */
bool socket_check_migration(int fd, const char *label, char peer[KDTLS_SOCKADDR_TEXT_SIZE]);
/* Returns DTLS_MAX_PAYLOAD, or 0 with errno set. */
size_t socket_max_payload(int fd);
/* Returns DTLS_INFO. If that fails, the state is DTLS_STATE_FAILED and all else is 0. */
struct dtls_info socket_info(int fd);
/* Whether the connection has ended. If not, an error was only an ICMP message. */
bool socket_is_dead(int fd);
void socket_report_error(int fd, const char *peer, int errnum);
struct socket_stats socket_stats(int fd);
/* Returns how many packets and records were dropped because the receive buffer was full. */
uint64_t socket_overruns(int fd);

#endif /* KDTLS_COMMON_SOCKET_H */
