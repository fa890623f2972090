/* SPDX-License-Identifier: MIT */
/* The worker's connections from their accept() to their CONNECT. Anyone can make one. */
#ifndef KDTLS_OPENCONNECT_VISITOR_H
#define KDTLS_OPENCONNECT_VISITOR_H

#include <stddef.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "common/map.h"
#include "openconnect/call.h"
#include "openconnect/carrier.h"
#include "openconnect/worker.h"

/**
 * struct visitors - all of them
 * @link: to the main process
 * @carriers: where they go after their CONNECT
 * @settings: the current ones
 * @list: of struct visitor, oldest first
 * @origins: maps each network that has a visitor to its struct origin, which it owns
 * @count: the length of @list
 * @max_count: the limit on that
 * @has_free_check: a queued login may be able to start
 */
struct visitors {
	struct worker_link link;
	struct carriers *carriers;
	struct worker_settings settings;

	TAILQ_HEAD(, visitor) list;
	struct map origins;
	size_t count;
	size_t max_count;
	bool has_free_check;
};

void visitors_init(struct visitors *visitors, const struct worker_link *link,
		   struct carriers *carriers, size_t max_count);
/* Takes ownership of the TCP connection @fd. To make room, it may close another. */
void visitor_add(struct visitors *visitors, SSL_CTX *context, int fd, const struct sockaddr *peer,
		 socklen_t len);
/* Call it after each event, so that no newcomer gets ahead of the logins that are queued. */
void visitors_serve_queue(struct visitors *visitors);
void visitors_tick(struct visitors *visitors);

#endif /* KDTLS_OPENCONNECT_VISITOR_H */
